"""Parses the values of `--arg`, `--static`, `--gate-set` and `--after`, and never runs code."""

import ast
import os
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from peval.core.errors import Code, PevalError
from peval.pipeline.order import PASS_NAMES

_TYPE = re.compile(r"(?P<dtype>bool|[a-z]+\d+)(\[(?P<shape>\s*(\d+\s*(,\s*\d+\s*)*,?\s*)?)\])?")
_DTYPES = {
    spelling: dtype
    for dtype in map(np.dtype, "? i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16".split())  # noqa: SIM905
    for spelling in (dtype.name, f"{dtype.kind}{8 * dtype.itemsize}")
}
_NUMERIC_KINDS = "biufc"


@dataclass(frozen=True)
class ArrayType:
    """An argument that is given without a value."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]


def parse_argument(text: str) -> Any:
    """A Python literal with its lists of numbers as arrays, an `ArrayType`, or a file's array."""
    text = text.strip()
    if text.lower().endswith(".npy"):
        return _load_array(text)
    if match := _TYPE.fullmatch(text):
        if match["dtype"] not in _DTYPES:
            fix = "Use one such as f64, f32, i64, u8, c128 or bool."
            raise PevalError(Code.BAD_ARGUMENT, f"There is no type {match['dtype']!r}.", fix)
        shape = tuple(map(int, re.findall(r"\d+", match["shape"] or "")))
        return ArrayType(shape, _DTYPES[match["dtype"]])
    if text.lstrip("+-") in ("inf", "nan"):
        return float(text)
    try:
        return _with_arrays(ast.literal_eval(text))
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        message = f"The argument {text!r} is not a literal, a type or a .npy file."
        fix = """Write one such as 0.5, [1,2], "'text'", f64[3] or angles.npy."""
        raise PevalError(Code.BAD_ARGUMENT, message, fix) from None


def _with_arrays(literal: Any) -> Any:
    match literal:
        case dict():
            return {key: _with_arrays(value) for key, value in literal.items()}
        case tuple():
            return tuple(map(_with_arrays, literal))
        case list():
            try:
                array = np.array(literal)
            except ValueError:  # It is ragged.
                array = np.array(None)
            is_numeric = array.dtype.kind in _NUMERIC_KINDS
            return array if is_numeric else list(map(_with_arrays, literal))
    return literal


def _load_array(path: str) -> Any:
    fix = "Give an array of numbers that numpy.save wrote."
    try:
        with open(os.path.expanduser(path), "rb") as file:
            array = np.lib.format.read_array(file, allow_pickle=False)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise PevalError(Code.BAD_ARGUMENT, f"{path!r} cannot be read: {reason}.", fix) from None
    if array.dtype.kind not in _NUMERIC_KINDS:
        raise PevalError(Code.BAD_ARGUMENT, f"{path!r} holds {array.dtype}.", fix)
    return array.astype(array.dtype.newbyteorder("="))


def parse_gate_set(text: str) -> dict[str, float]:
    """Weights by gate name, from text such as `CNOT, Adjoint(T), T=4`. The default weight is 1."""
    weights = {}
    tight = re.sub(r"\s+(?=[=()])|(?<=[=(])\s+", "", text)
    for entry in re.findall(r"[^,\s]+", tight.strip().removeprefix("{").removesuffix("}")):
        name, has_weight, weight = entry.partition("=")
        try:
            weights[name] = float(weight) if has_weight else 1.0
        except ValueError:
            message = f"The weight of {name} is {weight!r}."
            raise PevalError(Code.BAD_OPTION, message, "Give a number, as in T=4.") from None
    if not weights:
        raise PevalError(Code.BAD_OPTION, "--gate-set is empty.", "List gates, as in RZ,RY,CNOT.")
    return weights


def parse_pass(text: str, has_stage: bool) -> str:
    """The name of a pass, which may be written with hyphens as Catalyst's are."""
    name = text.strip().lower().replace("-", "_")
    if has_stage:
        raise PevalError(Code.BAD_OPTION, "Both --stage and --after are given.", "Give only one.")
    if name not in PASS_NAMES:
        fix = f"Use one of {', '.join(PASS_NAMES)}."
        raise PevalError(Code.BAD_OPTION, f"There is no pass {text!r}.", fix)
    return name
