"""Rules that flip the controls on zero, run once for all the addresses of a `Select`'s entry."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

from peval.arithmetic.emit import gate_kind
from peval.core.evaluator import Evaluator
from peval.decomposition.requests import Request
from peval.decomposition.retrace import Retrace
from peval.decomposition.routes import Route
from peval.decomposition.rule_runs import plain_run
from peval.ir.nodes import Allocate, Gate, Instruction, Release
from peval.operators.control_values import with_control_values

_FLIPPING_RULES = ("flip_zero_ctrl_values(", "controlled(")
"""Each puts an X on the controls on zero, around what it applies for controls on one."""


class ZeroControls:
    """The code of such rules for controls on one, by rule and request."""

    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator = evaluator
        self._on_ones: dict[Hashable, Retrace | None] = {}

    def apply(
        self, route: Route, request: Request, inputs: Sequence[Any]
    ) -> list[Instruction] | None:
        """The rule's code on the wires `inputs`, for an operator with known parameters."""
        values = request.kind.control_values
        if all(values) or not route.rule.name.startswith(_FLIPPING_RULES):
            return None
        ones = with_control_values(request.kind, (True,) * len(values))
        if ones is None or ones.held:
            return None
        request = request._replace(kind=ones)
        key = route.rule, request.key()
        if key not in self._on_ones:
            self._on_ones[key] = self._run(route, request)
        if (run := self._on_ones[key]) is None:
            return None
        wires: dict[Any, Any] = dict(zip(run.block.inputs, inputs, strict=True))
        on_zero = [wire for wire, value in zip(inputs, values, strict=False) if not value]
        flips = [Gate(gate_kind("PauliX", 1), (), (wire,)) for wire in on_zero]
        code = [_moved(step, wires) for step in run.block.code]
        return [*flips, *code, *map(replace, flips)]

    def _run(self, route: Route, request: Request) -> Retrace | None:
        if (run := plain_run(self._evaluator, route, request)) is None:
            return None
        is_flat = all(type(step) in (Gate, Allocate, Release) for step in run.block.code)
        return run if is_flat else None


def _moved(step: Any, wires: dict[Any, Any]) -> Instruction:
    if type(step) is Allocate:  # Lowering gives it new wires.
        return step
    moved = tuple([wires.get(wire, wire) for wire in step.wires])
    return Gate(step.kind, step.params, moved) if type(step) is Gate else Release(moved)
