"""Counts a specialised module into `Resources`, which prints as a table, HTML or JSON."""

from __future__ import annotations

import html
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any, get_args

from peval.analysis.cost_tree import CostTree, cost_trees
from peval.analysis.non_clifford import NonClifford, non_clifford_bounds
from peval.analysis.on_demand import OnDemand
from peval.analysis.physical import Machine, PhysicalCost, physical_cost
from peval.analysis.wording import listed, table
from peval.core._jax import quantum_config
from peval.core.errors import Code, PevalError
from peval.core.recursion import deep_recursion
from peval.counting.depth import Layers, depth_bounds
from peval.counting.gates import Count, CountBounds, Counts, GateCounter, by_id, under_tag
from peval.counting.large_errors import warn_of_large_error
from peval.counting.qubits import Allocations
from peval.counting.symbolic import tidy, unbounded
from peval.ir.footprints import Footprints
from peval.ir.nodes import Kernel, Module
from peval.ir.op_id import check_style
from peval.ir.walk import nested
from peval.pipeline.compilation import Compilation
from peval.progress.stages import stage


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
    _on_demand: Mapping[str, OnDemand[Any]] = field(
        default_factory=dict, compare=False, kw_only=True
    )
    """The depths, the tree and the non-Clifford gates, each as a lower and an upper bound."""
    _is_lower: bool = field(default=False, compare=False, kw_only=True)

    @property
    def depth(self) -> Count:
        """The longest chain of gates and measurements, each of which waits for the one before."""
        return self._demand("gates")

    @property
    def t_depth(self) -> Count:
        """The most `T` and `Adjoint(T)` gates on one such chain."""
        return self._demand("T")

    @property
    def tree(self) -> CostTree:
        """The costs by subroutine, with how often each runs."""
        return self._demand("tree")  # type: ignore[no-any-return]

    def logical_counts(self) -> dict[str, int]:
        """The dict that Microsoft's resource estimator takes, as `qdk.estimator.LogicalCounts`.

        It raises if a count is not a number, or if a gate is left whose cost the dict cannot hold.
        """
        left = non_clifford(self)
        if unpriced := left.unpriced():
            raise PevalError(
                Code.UNSUPPORTED,
                f"Logical counts cannot hold the cost of {listed(unpriced, 8)}: they have only T "
                "gates, Toffolis, ANDs and rotations by one angle with no control.",
                "Take those out of the gate set, or give epsilon= in place of a gate set.",
            )
        counts = {
            "numQubits": self.qubits,
            "tCount": self.t_count,
            "cczCount": self.toffoli_equivalents,
            "rotationCount": self.rotation_count,
            "rotationDepth": 0,
            "measurementCount": left.measurements,
        }
        counts = {key: _as_number(key, count) for key, count in counts.items()}
        if rotations := counts["rotationCount"]:
            depth = self._demand("rotations")
            # The estimator skips the rotations at depth 0, and their count always bounds the depth.
            is_useful = isinstance(depth, int) and 0 < depth < rotations
            counts["rotationDepth"] = depth if is_useful else rotations
        return counts

    def physical(
        self,
        *,
        error_budget: float = Machine.error_budget,
        error_rate: float = Machine.error_rate,
        gate_ns: int = Machine.gate_ns,
        measurement_ns: int = Machine.measurement_ns,
    ) -> PhysicalCost:
        """Physical qubits and run time on a surface code, by Microsoft's resource estimator.

        It needs the extra `estimate`, and switches the estimator's telemetry off.

        Args:
            error_budget: the chance that a run may fail.
            error_rate: that of each physical gate and measurement.
            gate_ns: the time of a physical gate, in nanoseconds.
            measurement_ns: the time of a physical measurement.
        """
        machine = Machine(
            error_budget=error_budget,
            error_rate=error_rate,
            gate_ns=gate_ns,
            measurement_ns=measurement_ns,
        )
        with stage("estimating"):
            return physical_cost(self.logical_counts(), machine)

    def _demand(self, name: str) -> Any:
        if name not in self._on_demand:
            message = "These resources were not counted from a program, so they have only counts."
            raise PevalError(Code.UNSUPPORTED, message, "Get them from Program.resources().")
        return self._on_demand[name].get()[not self._is_lower]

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
        names = [f.name for f in fields(self) if not f.name.startswith("_")]
        data = {name: _as_json(getattr(self, name)) for name in names}
        if self._on_demand:
            data |= {"depth": _as_json(self.depth), "t_depth": _as_json(self.t_depth)}
            data |= {"tree": self.tree.to_json()}
        return {**data, "exact": self.exact, "lower": self._lower and self._lower.to_json()}

    def __str__(self) -> str:
        return table_text(self)

    __repr__ = __str__

    def _repr_html_(self) -> str:
        def line(tag: str, cells: Sequence[str]) -> str:
            return f"<tr>{''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in cells)}</tr>"

        head, *rows = self._rows()
        body = "".join(line("td", row) for row in rows if any(row))
        return f"<table><thead>{line('th', head)}</thead><tbody>{body}</tbody></table>"

    def _rows(self, with_depth: bool = False) -> list[list[str]]:
        sides = [self] if self.exact else [self.lower, self]
        totals = {"T count": "t_count", "Toffoli count": "toffoli_count"}
        totals |= {"Toffoli equivalents": "toffoli_equivalents"}
        totals |= {"Rotations": "rotation_count", "Qubits": "qubits"}
        totals |= {"Depth": "depth", "T depth": "t_depth"} if with_depth else {}
        rows = [["Gate", *(["Count"] if self.exact else ["At least", "At most"])]]
        rows += [[name, *(_text(s.gates.get(name, 0)) for s in sides)] for name in self.gates]
        rows.append([""] * (1 + len(sides)))
        rows += [[label, *(_text(getattr(s, n)) for s in sides)] for label, n in totals.items()]
        if self.error_bound:
            rows.append(["Error bound", *(_text(side.error_bound) for side in sides)])
        return rows


def table_text(resources: Resources, with_depth: bool = False) -> str:
    """The printed table. It has the depths only if asked, since they take work."""
    rows = resources._rows(with_depth)
    return "\n".join(table([[c if c.isprintable() else ascii(c) for c in row] for row in rows]))


def non_clifford(resources: Resources) -> NonClifford:
    """The gates that take T gates which `t_count` leaves out."""
    return resources._demand("non-Clifford")  # type: ignore[no-any-return]


def _as_number(key: str, count: Count) -> int:
    if isinstance(count, int) or count.is_Integer:
        return int(count)
    if count.has(unbounded()):
        message = f"{key} has no upper bound, since the length of a loop is not known."
        fix = "Give the loop a fixed number of steps, or make the arguments that set it static."
    else:
        names = ", ".join(sorted(map(str, count.free_symbols)))
        message = f"{key} is {count}, and an estimate needs a number."
        fix = f"Make {names} known with static_argnums, or with --static on the command line."
    raise PevalError(Code.NEEDS_VALUE, message, fix)


def _text(count: Count) -> str:
    if isinstance(count, int | float):
        return f"{count:,}" if isinstance(count, int) else f"{count:.3g}"
    return str(count)


def _as_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_json(item) for key, item in value.items()}
    return value if isinstance(value, int | float) else str(value)


def program_resources(compilation: Compilation, id_style: str = "named") -> Resources:
    """The resources of a program, with its depths and its tree to be worked out on demand."""

    def later(compute: Callable[..., Any], *arguments: Any) -> OnDemand[Any]:
        work = deep_recursion(compilation.options.limits)(quantum_config()(compute))
        return OnDemand(partial(work, *arguments))

    check_style(id_style)
    module = compilation.module
    counts = GateCounter().program(module)
    parts = {layers: later(depth_bounds, module, layers) for layers in get_args(Layers)}
    parts["tree"] = later(cost_trees, compilation)
    parts["non-Clifford"] = later(non_clifford_bounds, module, counts)
    counted = resources_of(module, counts, id_style)
    warn_of_large_error(module, counted.error_bound, stacklevel=3)
    lower = counted._lower and replace(counted._lower, _on_demand=parts, _is_lower=True)
    return replace(counted, _lower=lower, _on_demand=parts)


def count_resources(module: Module, id_style: str = "named") -> Resources:
    """The resources of a module, with lower bounds too where the counts are not exact."""
    check_style(id_style)
    return resources_of(module, GateCounter().program(module), id_style)


def resources_of(module: Module, counts: CountBounds, id_style: str = "named") -> Resources:
    """The resources of a module that has been counted."""
    lower, upper = counts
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
