"""The route that `optimize=True` adds for an operator with a construction in `peval.arithmetic`."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

from peval.arithmetic.circuit import AND, CNOT, TOFFOLI, UNAND, Circuit, Prices
from peval.arithmetic.emit import emit, gate_kind
from peval.arithmetic.modifiers import Modified, peeled
from peval.arithmetic.operators import (
    clean_work_wires,
    construct,
    construction_name,
    is_many_controls,
    is_toffoli_sized,
    may_have_construction,
)
from peval.capture.operator_queue import active
from peval.core.errors import Code, PevalError
from peval.core.values import Known
from peval.decomposition.costs import Cost
from peval.decomposition.requests import Request
from peval.decomposition.routes import Route
from peval.decomposition.special_angles import OwnRule
from peval.operators import _pennylane as private
from peval.operators.kinds import OperatorKind, split
from peval.operators.options import Options, base_name

_RULE_NAME = "peval's arithmetic"
_UNREACHABLE = 1e100
_MOST_RANKED_WIRES = 24
_MOST_UNUSED_ADDRESSES = 2**14


@dataclass(eq=False)
class _ArithmeticRoute(Route):
    """It declares nothing, and allocates what its construction turns out to need."""

    left: int | None = 0

    def wires_left(self, free: int | None) -> int | None:
        return self.left


class ArithmeticRoutes:
    """Makes the routes for one set of options. `cost_of` gives a gate's, if it has a route."""

    def __init__(self, options: Options, cost_of: Callable[[Any], Cost | None]) -> None:
        self._options = options
        self._cost_of = cost_of
        self._fixed = set(map(base_name, options.fixed_decomps))
        self._shapes: dict[OperatorKind, Modified | None] = {}

    def shape(self, kind: OperatorKind) -> Modified | None:
        """An example of the kind, if it has a construction and no rule in `fixed_decomps`."""
        if kind not in self._shapes:
            is_simple = kind.wire_count < 3 and kind.skeleton[0] == "plain"
            may_have = kind.is_pennylanes and may_have_construction(kind.base_class)
            found = peeled(kind.example()) if may_have and not is_simple else None
            name = construction_name(found) if found else None
            is_fixed = not self._fixed.isdisjoint({name, base_name(private.to_name(kind.name))})
            self._shapes[kind] = found if name and not is_fixed else None
        return self._shapes[kind]

    def route(self, request: Request) -> Route | None:
        """The route by the operator's construction, if it has one that may help."""
        kind, params, _, (free, _, _, idle) = request
        shape = self.shape(kind)
        if shape is None or (shape.base.name == "QROM" and not isinstance(params[0], Known)):
            return None
        if is_toffoli_sized(shape) and not (free != 0 or shape.clean):
            return None
        prices = self._prices()
        if is_toffoli_sized(shape) and not prices.and_beats_toffoli:
            return None

        def apply(op: Any) -> None:
            capture, found = active.get(), peeled(op)
            assert capture is not None
            if construction_name(found) is None:
                message = "Its power is not a whole number that is known at compile time."
                raise PevalError(Code.NO_ROUTE, message, "Make the power a constant.")

            def labels_of(part: Any) -> tuple[Hashable, ...]:
                return split(part, capture.tracing.value_of)[2]

            labels = [*labels_of(op), *capture.borrowed]
            numbers = {label: number for number, label in enumerate(labels)}
            clean = [numbers[label] for label in clean_work_wires(found, labels_of)]
            circuit = Circuit(len(labels), clean, free, prices, self._options.limits.unroll)
            if found.base.name == "Select" and idle is None:
                circuit.shared = [numbers[w] for w in found.base.hyperparameters["target_wires"]]
            construct(circuit, found, numbers)
            emit(circuit, capture, labels)
            if circuit.has_foreign:  # Those operators have rules of their own.
                route.left = free and free - circuit.allocated

        route = _ArithmeticRoute(OwnRule(_RULE_NAME, apply), False)
        return route

    def wins(self, ours: Cost, other: Cost) -> bool:
        """Where ANDs are cheap, a construction may spend Clifford gates to save T gates."""
        beats = ours.beats_on_t if self._prices().and_beats_toffoli else ours.beats
        return ours == other or beats(other)

    def has_no_rival(self, kind: OperatorKind) -> bool:
        """Whether PennyLane's rules would be slow to rank, and have no cheaper circuit than ours.

        Ranking takes a minute for 2,000 controls, and for a QROM it goes through every address.
        """
        shape, options = self.shape(kind), self._options
        if shape is not None and shape.base.name == "QROM":
            addresses = 2 ** len(shape.base.hyperparameters["control_wires"])
            return bool(addresses > len(shape.base.data[0]) + _MOST_UNUSED_ADDRESSES)
        if shape is None or kind.num_wires <= _MOST_RANKED_WIRES or not is_many_controls(shape):
            return False
        keeps_controls = any(
            n.startswith(("C(", "MultiControlledX")) for n in options.gate_set or ()
        )
        return not (keeps_controls or options.alt_decomps or options.stopping_condition)

    def _prices(self) -> Prices:
        def price(name: str, wire_count: int) -> float:
            if (cost := self._cost_of(gate_kind(name, wire_count))) is None:
                return _UNREACHABLE
            return cost.weight if self._options.weighted else cost.magic

        toffoli, many = price(TOFFOLI, 3), gate_kind("MultiControlledX", 4)
        is_cheap = self._options.accepts(many) and price(many.name, 4) <= toffoli
        keeps = is_cheap or many.name in self._options.fixed_decomps
        return Prices(price(CNOT, 2), toffoli, price(AND, 3) + price(UNAND, 3), keeps)
