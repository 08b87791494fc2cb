"""Counts a specialised module into `Resources`, which prints as a table, HTML or JSON."""

from __future__ import annotations

import html
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from peval.analysis.wording import table
from peval.counting.gates import Count, Counts, GateCounter, by_id, under_tag
from peval.counting.qubits import Allocations
from peval.counting.symbolic import tidy
from peval.ir.footprints import Footprints
from peval.ir.nodes import Kernel, Module
from peval.ir.op_id import check_style
from peval.ir.walk import nested


@dataclass(frozen=True, repr=False)
class Resources:
    """What one run of a program executes.

        resources = program.resources()
        resources.gates["CNOT"], resources.t_count

    A count is an int, or a sympy expression where it depends on an argument.
    """

    gates: dict[str, Count]
    """Counts by name."""
    detailed: dict[str, Count]
    """Counts by graph op ID."""
    t_count: Count
    """`T` and `Adjoint(T)` gates."""
    toffoli_count: Count
    rotation_count: Count
    """Gates with an angle or a matrix, but for `GlobalPhase`. Each still needs synthesis."""
    qubits: Count
    """The device's wires, and the most that are allocated at once."""
    error_bound: Any
    """The sum of the errors that approximating rules declared, in operator norm."""
    sources: dict[str, dict[str, Count]]
    """Counts by name, split by the user's operator that the gates come from."""
    toffoli_equivalents: Count = field(default=0, kw_only=True)
    """Toffolis, ANDs, CCZs and controlled swaps. The adjoint of an AND takes none."""
    _lower: Resources | None = field(default=None, compare=False)

    @property
    def exact(self) -> bool:
        """If false, the counts are upper bounds."""
        return self._lower is None

    @property
    def lower(self) -> Resources:
        """The lower bounds, which are the counts themselves if those are exact."""
        return self._lower or self

    def to_json(self) -> dict[str, Any]:
        """Data for `json.dumps`. An expression becomes a string that `sympy.sympify` reads."""
        data = {name: _as_json(value) for name, value in vars(self).items() if name != "_lower"}
        return {**data, "exact": self.exact, "lower": self._lower and self._lower.to_json()}

    def __str__(self) -> str:
        rows = [[cell if cell.isprintable() else ascii(cell) for cell in r] for r in self._rows()]
        return "\n".join(table(rows))

    __repr__ = __str__

    def _repr_html_(self) -> str:
        def line(tag: str, cells: Sequence[str]) -> str:
            return f"<tr>{''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in cells)}</tr>"

        head, *rows = self._rows()
        body = "".join(line("td", row) for row in rows if any(row))
        return f"<table><thead>{line('th', head)}</thead><tbody>{body}</tbody></table>"

    def _rows(self) -> list[list[str]]:
        sides = [self] if self.exact else [self.lower, self]
        totals = {"T count": "t_count", "Toffoli count": "toffoli_count"}
        totals |= {"Toffoli equivalents": "toffoli_equivalents"}
        totals |= {"Rotations": "rotation_count", "Qubits": "qubits"}
        rows = [["Gate", *(["Count"] if self.exact else ["At least", "At most"])]]
        rows += [[name, *(_text(s.gates.get(name, 0)) for s in sides)] for name in self.gates]
        rows.append([""] * (1 + len(sides)))
        rows += [[label, *(_text(getattr(s, n)) for s in sides)] for label, n in totals.items()]
        if self.error_bound:
            rows.append(["Error bound", *(_text(side.error_bound) for side in sides)])
        return rows


def _text(count: Count) -> str:
    if isinstance(count, int | float):
        return f"{count:,}" if isinstance(count, int) else f"{count:.3g}"
    return str(count)


def _as_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_json(item) for key, item in value.items()}
    return value if isinstance(value, int | float) else str(value)


def count_resources(module: Module, id_style: str = "named") -> Resources:
    """The resources of a module, with lower bounds too where the counts are not exact."""
    check_style(id_style)
    lower, upper = GateCounter().program(module)
    qubits = _qubits(module)
    most = _resources(upper, id_style, qubits)
    least = most if lower is upper else _resources(lower, id_style, qubits)
    is_exact = (least.gates, least.detailed) == (most.gates, most.detailed)
    return most if is_exact else _resources(upper, id_style, qubits, least)


def _resources(
    counts: Counts, id_style: str, qubits: Count, lower: Resources | None = None
) -> Resources:
    sources: dict[str, dict[str, Count]] = {}
    for (source, name), count in sorted(under_tag("source", counts).items()):
        sources.setdefault(source, {})[name] = count
    return Resources(
        gates={name: count for (name,), count in sorted(under_tag("name", counts).items())},
        detailed=by_id(counts, id_style),
        t_count=tidy(counts.get("T", 0)),
        toffoli_count=tidy(counts.get("Toffoli", 0)),
        rotation_count=tidy(counts.get("rotation", 0)),
        qubits=qubits,
        error_bound=tidy(counts.get("error") or 0.0),
        sources=sources,
        toffoli_equivalents=tidy(counts.get("Toffoli equivalent", 0)),
        _lower=lower,
    )


def _qubits(module: Module) -> Count:
    code, allocations = module.main.code, Allocations()
    kernels = [instruction for instruction in nested(code) if isinstance(instruction, Kernel)]
    if kernels:
        return max(len(kernel.labels) + allocations.peak(kernel.block.code) for kernel in kernels)
    return len(Footprints().of_code(code).labels) + allocations.peak(code)
