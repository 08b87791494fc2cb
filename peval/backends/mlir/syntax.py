"""Types, constants and names, as MLIR spells them."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from peval.core._jax import physical_aval
from peval.core.values import Array
from peval.ir.op_id import attribute_text, type_text

BIT = "!quantum.bit"
REGISTER = "!quantum.reg"
OBSERVABLE = "!quantum.obs"

_LONGEST_NAME = 60


def tensor_type(aval: Any) -> str:
    """The MLIR type of an abstract value. A PRNG key has that of its bits."""
    aval = physical_aval(aval)
    return type_text(aval.dtype, aval.shape)


def types_of(values: Iterable[Any]) -> list[str]:
    """The MLIR tensor type of each value."""
    return [tensor_type(value.aval) for value in values]


def listed(items: Iterable[str]) -> str:
    """The items, separated by commas."""
    return ", ".join(items)


def quoted(text: str) -> str:
    """The text as an MLIR string literal."""
    return str(attribute_text(text))


def identifier(name: str) -> str:
    """A symbol that resembles a user's name, and that a linker accepts too."""
    plain = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")[:_LONGEST_NAME]
    return plain if plain[:1].isalpha() else f"f{plain}"


def real_literal(number: float) -> str:
    """An f64 that is read back to the same bits."""
    if not np.isfinite(number):
        return f"0x{int(np.float64(number).view(np.uint64)):016X}"
    mantissa, _, exponent = repr(number).partition("e")
    return f"{mantissa}{'' if '.' in mantissa else '.0'}{'e' if exponent else ''}{exponent}"


def dense_literal(array: Array) -> str:
    """The array as a `dense<...>` attribute that is read back to the same bits."""
    if not array.size:
        return "dense<>"
    if array.dtype == bool or (not array.ndim and array.dtype.kind in "iu"):
        return f"dense<{str(array.tolist()).lower()}>"
    if not array.ndim and array.dtype == np.float64:
        return f"dense<{real_literal(float(array))}>"
    return f'dense<"0x{array.tobytes().hex().upper()}">'
