"""Formats counts, constants, lists and tables for the text that analyses and commands print."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

from peval.core.values import Known
from peval.counting.symbolic import unbounded

UNBOUNDED = "unbounded"

_MOST_ELEMENTS = 4


def number(count: Any) -> str:
    """A count as text, such as `2,000`, `n + 1` or `unbounded`."""
    if isinstance(count, Integral):
        return f"{int(count):,}"
    return UNBOUNDED if count == unbounded() else str(count)


def counted(count: Any, noun: str) -> str:
    """Such as `1 gate`, `2,000 gates` or `(n + 1) gates`."""
    return f"{factor(count)} {noun}{'' if count == 1 else 's'}"


def factor(count: Any) -> str:
    """A count as text, in parentheses if it is a sum."""
    return f"({count})" if getattr(count, "is_Add", False) else number(count)


def size_of(count: Any) -> float:
    """A sort key for counts, under which symbolic counts are the largest."""
    return abs(int(count)) if isinstance(count, Integral) else float("inf")


def listed(items: Iterable[str], most: int, separator: str = ", ") -> str:
    """The first `most` items joined, and then `and N more` for the rest."""
    words = list(items)
    if len(words) > most:
        words[most:] = [f"and {len(words) - most:,} more"]
    return separator.join(words)


def gate_list(gates: Mapping[str, Any], most: int = 12) -> str:
    """Such as `40 CNOT, 10 Toffoli`, the most numerous first."""
    ranked = sorted(gates.items(), key=lambda pair: (-size_of(pair[1]), pair[0]))
    return listed((f"{factor(count)} {name}" for name, count in ranked), most) or "none"


def constant(known: Known) -> str:
    """A known value as text: its elements if they are few, or else its dtype and shape."""
    array = known.value
    if array.size > _MOST_ELEMENTS or array.ndim > 1:
        return f"{array.dtype}{list(array.shape)}"
    texts = [f"{x:.6g}" if array.dtype.kind in "fc" else str(x) for x in array.reshape(-1)]
    return f"[{', '.join(texts)}]" if array.ndim else texts[0]


def printable(line: str) -> str:
    """The line with control characters spelt out, so that no name can drive a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)


def table(rows: Sequence[Sequence[Any]]) -> list[str]:
    """The lines of a table, with the first column aligned left and the others right."""
    cells = [[cell if isinstance(cell, str) else number(cell) for cell in row] for row in rows]
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    return [
        "  ".join([name.ljust(first), *map(str.rjust, rest, widths)]).rstrip()
        for name, *rest in cells
    ]
