"""The lattice of values, whose members are also the operands of a residual program.

`Known` < `Partial` < `Unknown`. An `Unknown` is a variable: it is compared by identity and
remembers where it came from. `OneOf` (in `choices`) is worked out from that history on demand.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, TypeAlias

import numpy as np
from jax.core import ShapedArray
from jax.extend.core import Primitive
from numpy.typing import NDArray

from peval.core.errors import Site

Array: TypeAlias = NDArray[Any]

_PYTHON_NUMBERS = (float, int, complex)


class Known:
    """A constant. Two are equal if dtype, shape, weak type and raw bytes all are."""

    __slots__ = ("_key", "value", "weak")

    def __init__(self, value: Array, weak: bool = False) -> None:
        """Wrap an array that nothing will change. Use `of` for a caller's data."""
        self.value = value
        self.weak = weak
        self._key: tuple[str, tuple[int, ...], bool, bytes] | None = None

    @staticmethod
    def of(data: Any) -> Known:
        """A copy of a Python number, or of a numpy or JAX array."""
        weak = type(data) in _PYTHON_NUMBERS or getattr(data, "weak_type", False)
        return Known(np.array(data), weak)

    @property
    def key(self) -> tuple[str, tuple[int, ...], bool, bytes]:
        if self._key is None:
            value = self.value
            self._key = (_dtype_key(value.dtype), value.shape, self.weak, value.tobytes())
        return self._key

    @property
    def aval(self) -> ShapedArray:
        return ShapedArray(self.value.shape, self.value.dtype, weak_type=self.weak)

    def concrete(self) -> Any:
        """The value as user code expects it: a Python number if weak, and never our own array."""
        if self.value.ndim:
            return self.value.copy()
        return self.value.item() if self.weak else self.value[()]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Known) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    def __repr__(self) -> str:
        return f"Known({self.value!r})"


def _dtype_key(dtype: np.dtype[Any]) -> str:
    # `name` is slow, and `str` is the same for all of JAX's extension types of one size.
    return dtype.str if dtype.isbuiltin == 1 else dtype.name


class Unknown:
    """A value that only the running program has."""

    __slots__ = ("aval", "producer")

    def __init__(self, aval: Any, producer: Compute | Cause) -> None:
        self.aval = aval
        self.producer = producer

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.aval})"


class Partial(Unknown):
    """A run-time array that equals `values` wherever `mask` is set. `values` is 0 elsewhere."""

    __slots__ = ("mask", "values")

    def __init__(self, aval: Any, producer: Compute | Cause, values: Array, mask: Array) -> None:
        super().__init__(aval, producer)
        self.values = values
        self.mask = mask


Value: TypeAlias = Known | Unknown


@dataclass(eq=False, slots=True)
class Compute:
    """One classical JAX equation that is left for run time."""

    primitive: Primitive
    params: Mapping[str, Any]
    inputs: tuple[Value, ...]
    outputs: tuple[Unknown, ...]
    pure: bool
    """Whether the equation may be dropped, repeated or moved."""
    site: Site | None = None


class Source(StrEnum):
    """The ways in which an unknown value enters a program."""

    ARGUMENT = "argument"
    MEASUREMENT = "measurement"
    LOOP_INDEX = "loop index"
    LOOP_CARRY = "loop carry"
    LOOP_RESULT = "loop result"
    BRANCH_RESULT = "branch result"
    DIRECTIVE_RESULT = "directive result"
    RULE_PARAMETER = "rule parameter"
    WIRE = "wire"
    ALLOCATION = "allocated wire"
    LIMIT = "limit"


@dataclass(eq=False, slots=True)
class Cause:
    """Why a value that no `Compute` defines is unknown."""

    source: Source
    name: str = ""
    """The argument's name as the user would write it (`weights['a']`), or the limit's."""
    site: Site | None = None
    inputs: tuple[Value, ...] = ()
    """What it depends on, such as a loop's bounds."""
    domain: range | None = None
    """For a scalar integer, a non-empty range that holds every value it can take."""
    position: int | None = None
    """For an argument, its position in the user's function."""
