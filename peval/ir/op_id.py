"""Graph op IDs: everything about an operator that decides which rules apply to it."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from jax.dtypes import float0
from jax.interpreters import mlir

from peval.core.errors import Code, PevalError

STYLES = ("named", "positional", "coarse")
CONTROL_WORK_WIRES = "ctrl_work_wires"
"""The group of wires that generic controls may use. The gate does not act on them."""


@dataclass(frozen=True, slots=True)
class OpId:
    """An operator's identity. `str` gives the named spelling.

    >>> print(OpId("S", wires=(("wires", 1),), adjoint=True, controls=2))
    2C(Adjoint(S)){}{wires:1}{}
    """

    name: str
    """The name without adjoint and generic control."""
    params: tuple[tuple[str, str], ...] = ()
    """The name and MLIR type of each parameter, in the operator's order."""
    wires: tuple[tuple[str, int], ...] = ()
    """The name and size of each group of wires, without generic controls."""
    static: tuple[tuple[str, str], ...] = ()
    """Static data, each item as an MLIR attribute."""
    adjoint: bool = False
    controls: int = 0
    uid: int | None = None
    """A digest of the data that cannot be printed."""

    def __str__(self) -> str:
        return self.spell("named")

    def spell(self, style: str) -> str:
        check_style(style)
        name = f"Adjoint({self.name})" if self.adjoint else self.name
        if self.controls:
            name = f"{self.controls if self.controls > 1 else ''}C({name})"
        if style == "coarse":
            width = self.controls + sum(n for key, n in self.wires if key != CONTROL_WORK_WIRES)
            return f"{name}({width},{len(self.params)})"
        static = ", ".join(f"{key} = {text}" for key, text in sorted(self.static))
        data = f"{{{static}}}" + ("" if self.uid is None else f"[{self.uid}]")
        if style == "named":
            params = ",".join(f"{key}:[{text}]" for key, text in sorted(self.params))
            wires = ",".join(f"{key}:{size}" for key, size in sorted(self.wires))
            return f"{name}{{{params}}}{{{wires}}}{data}"
        params = ",".join(text for _, text in self.params)
        wires = ",".join(str(size) for _, size in self.wires)
        modifiers = "[adj]" * self.adjoint + (f"[ctrl:{self.controls}]" if self.controls else "")
        return f"{self.name}[{params}][{wires}]{data}{modifiers}"


def check_style(style: object) -> None:
    """Refuse a spelling of IDs that does not exist."""
    if not isinstance(style, str) or style not in STYLES:
        raise PevalError(
            Code.BAD_OPTION,
            f"id_style is {style!r}.",
            fix=f"Choose one of {', '.join(map(repr, STYLES))}.",
        )


def type_text(dtype: np.dtype[Any], shape: tuple[int, ...] | None = None) -> str:
    """The MLIR type of a number, or of a tensor if there is a shape."""
    element = _element_text(dtype)
    return element if shape is None else f"tensor<{'x'.join([*map(str, shape), element])}>"


@cache
def _element_text(dtype: np.dtype[Any]) -> str:
    if dtype.type.__module__ == "ml_dtypes" or dtype == float0:  # Such as bfloat16 and int4.
        with mlir.make_ir_context():
            return str(mlir.dtype_to_ir_type(dtype))
    bits = 8 * dtype.itemsize
    names = {"b": "i1", "i": f"i{bits}", "u": f"ui{bits}", "c": f"complex<f{bits // 2}>"}
    return names.get(dtype.kind, f"f{bits}")


def attribute_text(value: object, nested: bool = False) -> str | None:
    """Strings, numbers and sequences of them as MLIR prints them. `None` for anything else."""
    match value.item() if isinstance(value, np.generic) else value:
        case bool(flag):
            return "true" if flag else "false"
        case int(number):
            return f"{number}{'' if nested else ' : i64'}"
        case float(real):
            text = f"{real:e}" if float(f"{real:e}") == real else repr(real)
            return f"{text}{'' if nested else ' : f64'}"
        case str(text):
            return '"' + re.sub(r'[^ -~]|["\\]', _escape, text) + '"'
        case [*items]:
            texts = [attribute_text(item, nested=True) for item in items]
            return None if None in texts else f"[{', '.join(map(str, texts))}]"
    return None


def _escape(found: re.Match[str]) -> str:
    encoded = found[0].encode(errors="surrogatepass")
    return "\\\\" if encoded == b"\\" else "".join(f"\\{byte:02X}" for byte in encoded)
