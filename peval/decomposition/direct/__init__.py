"""Direct rules: the code of one of PennyLane's rules, written without running the rule.

The route that won an operator's ranking and its request go in. What comes out leads to the gates
that the rule itself would give, with no PennyLane object made for each gate. It is `None` wherever
that is in any doubt, and then the rule runs. An entry of the tables here also passes over any
correction to its rule, so the tests compare the two.
"""

from collections.abc import Callable, Collection, Hashable, Sequence
from functools import cached_property, lru_cache
from typing import Any

import pennylane as qml

from peval.core.evaluator import Evaluator
from peval.core.values import Known
from peval.decomposition.direct import block_encodings, fourier, lookups, phase_estimation
from peval.decomposition.direct.stencils import Stencils
from peval.decomposition.direct.zero_controls import ZeroControls
from peval.decomposition.requests import Request
from peval.decomposition.retrace import Hidden, Retrace, wire_variables
from peval.decomposition.routes import Route
from peval.introspection.placeholders import Comparisons
from peval.ir.nodes import Block, Gate, Instruction, Kind
from peval.operators import _pennylane as private
from peval.operators.kinds import OperatorKind, split
from peval.operators.options import Options

_Gates = Callable[[OperatorKind, Sequence[Known], Sequence[Hashable]], list[Gate] | None]
_Outline = Callable[[Evaluator, Collection[str], Route, Request], Retrace | None]

_KNOWN = frozenset({Known})

GATE_FOR_GATE: dict[str, _Gates] = {
    "_qft_decomposition": fourier.transform,
    "_select_decomp_unary": lookups.unary_iteration,
    "controlled(_basis_state_decomp)": lookups.controlled_row,
}
"""By the name of PennyLane's rule. Each gives that rule's own gates, and serves its adjoint too."""

ABRIDGED: dict[str, _Outline] = {
    "_qrom_decomposition": lookups.qrom,
    "adjoint(_qrom_decomposition)": lookups.qrom,
    "controlled(_prepselprep_decomp)": block_encodings.controlled_parts,
    "_qpe_decomp": phase_estimation.repeated_steps,
    "QuantumPhaseEstimation.decomposition": phase_estimation.repeated_steps,
}
"""These pass over operators that have only one way to be decomposed, and give what those would."""


class DirectRules:
    """Writes the code of rules for one set of options."""

    def __init__(self, options: Options, evaluator: Evaluator) -> None:
        self._options = options
        self._evaluator = evaluator
        self._stencils = Stencils(evaluator)
        self._zero_controls = ZeroControls(evaluator)

    def write(self, route: Route, request: Request) -> Retrace | None:
        """What `run_rule` would capture, or `None` if the rule has to run."""
        kind, params, view, allowance = request
        if route.is_users or view.count(Hidden.SLOT) < len(view):
            return None
        if abridge := ABRIDGED.get(route.rule.name):
            may_abridge = self._hides_operators(request)
            return abridge(self._evaluator, self._chosen, route, request) if may_abridge else None
        if not _KNOWN.issuperset(map(type, params)):
            return None
        inputs, wires = wire_variables(kind, view, allowance.idle or 0)
        code = _gate_for_gate(route.rule.name, request, wires)
        if code is None:
            code = self._zero_controls.apply(route, request, inputs)
        if code is None:
            code = self._stencils.apply(route, request, wires)
        if code is None:
            return None
        return Retrace(Block(tuple(inputs), code), params, None, 0.0, Comparisons(), False)

    @cached_property
    def _chosen(self) -> frozenset[str]:
        """The operators that are in the gate set, or have a rule of the user's."""
        options, registered = self._options, private.registered_rules().items()
        added = [name for name, rules in registered if not all(map(private.is_pennylanes, rules))]
        return frozenset(
            [*(options.gate_set or ()), *options.fixed_decomps, *options.alt_decomps, *added]
        )

    def _hides_operators(self, request: Request) -> bool:
        """Whether nothing looks at the operators between this one and the gate set."""
        options = self._options
        stops = options.stopping_condition or request.allowance.expansions is not None
        return options.strict and not (stops or options.optimize or options.epsilon)


def _gate_for_gate(
    name: str, request: Any, wires: Sequence[Hashable]
) -> Sequence[Instruction] | None:
    is_adjoint = name.startswith("adjoint(")
    write = GATE_FOR_GATE.get(name[len("adjoint(") : -1] if is_adjoint else name)
    gates = write(request.kind, request.params, wires) if write else None
    if gates and is_adjoint:
        return [Gate(_adjoint(gate.kind), gate.params, gate.wires) for gate in reversed(gates)]
    return gates


@lru_cache(maxsize=64)
def _adjoint(kind: OperatorKind) -> Kind:
    with qml.QueuingManager.stop_recording():
        return split(qml.adjoint(kind.example()))[0]
