"""Bounds on the work that specialisation may do."""

from dataclasses import dataclass, fields

from peval.core.errors import Code, PevalError


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Bounds on specialisation. Past one, peval emits generic code and warns, or refuses.

    >>> Limits(unroll=1_000_000).unroll
    1000000
    """

    unroll: int = 65_536
    """Iterations of a loop nest that may be unrolled, or run at compile time."""
    variants: int = 64
    """Specialisations of one operator that a run-time branch may choose between."""
    depth: int = 200
    """Rules applied one inside another."""
    constant_size: int = 2**24
    """Elements in an array that is computed at compile time."""
    search: int = 4
    """Rules that `optimize=True` tries for each operator and value."""
    inline: int = 2**16
    """Instructions that `optimize=True` may add by opening calls, so that their gates meet."""
    resynthesis: int = 30_000_000
    """Steps of work, each a fraction of a microsecond, for saving T gates between Hadamards."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if not isinstance(value, int) or value < 0:
                message = f"Limits.{field.name} is {value!r}."
                fix = "Give a whole number, zero or more."
                raise PevalError(Code.BAD_OPTION, message, fix)
