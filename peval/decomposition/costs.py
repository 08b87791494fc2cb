"""The cost of a gate or a body by the gate set's weights, counted from the code that it holds."""

from collections.abc import Sequence
from typing import NamedTuple

from peval.core.intervals import size
from peval.ir.classical_code import known_range
from peval.ir.gate_table import GATES
from peval.ir.nodes import Body, Branch, Call, Fanout, Gate, Instruction, Kind, Loop, Measure, While
from peval.operators import _pennylane as private
from peval.operators.options import Options

ROTATION_WEIGHT = 1000.0
"""What `optimize` charges for a gate with an angle when the user gives no weights."""

_MOST_TIMES = 1e150


def times(weight: float, count: int) -> float:
    """The weight of a gate that repeats. It stops growing where a float would overflow."""
    return min(weight, _MOST_TIMES) * min(count, _MOST_TIMES)


class Cost(NamedTuple):
    """The total weight, T count and gate count of some code, compared in that order."""

    weight: float = 0.0
    magic: float = 0.0
    """A rough count of T gates. With default weights, fewer gates must not cost more of them."""
    gates: int = 0

    def beats(self, other: "Cost") -> bool:
        """Whether this is cheaper, and has no more T gates."""
        return self < other and self.magic <= other.magic

    def beats_on_t(self, other: "Cost") -> bool:
        """Whether this has fewer T gates, or as many and is cheaper."""
        return (self.magic, self) < (other.magic, other)

    def plus(self, other: "Cost", count: int = 1) -> "Cost":
        weight, magic, gates = other
        if count != 1:
            weight, magic, gates = times(weight, count), times(magic, count), gates * count
        return Cost(self.weight + weight, self.magic + magic, self.gates + gates)


class Costs:
    """Memoised costs under one set of options. A branch counts as its most expensive arm."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self._known: dict[Kind | Body, Cost] = {}

    def of_name(self, name: str) -> float:
        return (self.options.gate_set or {}).get(name, 1.0)

    def of_gate(self, kind: Kind) -> Cost:
        if kind not in self._known:
            cost = Cost(self.of_name(private.to_name(kind.name)), 0.0, 1)
            if self.options.optimize and not self.options.weighted:
                gate = GATES.get(kind.base)
                if gate and not (gate.is_and and kind.adjoint):  # A measurement uncomputes an AND.
                    cost = cost._replace(magic=gate.t_count)
                if kind.num_params and kind.name != "GlobalPhase":
                    weight = ROTATION_WEIGHT * kind.num_params
                    cost = Cost(weight, weight, 1)
            self._known[kind] = cost
        return self._known[kind]

    def of_body(self, body: Body) -> Cost:
        if body not in self._known:
            self._known[body] = self._of_code(body.code)
        return self._known[body]

    def _of_code(self, code: Sequence[Instruction]) -> Cost:
        total = Cost()
        for instruction in code:
            match instruction:
                case Gate():
                    total = total.plus(self.of_gate(instruction.kind))
                case Call():
                    total = total.plus(self.of_body(instruction.body))
                case Measure():
                    total = total.plus(Cost(self.of_name("MidMeasureMP"), 0.0, 1))
                case Branch():
                    total = total.plus(max(self._of_code(arm.code) for arm in instruction.arms))
                case Loop():
                    steps = known_range(instruction.start, instruction.stop, instruction.step)
                    count = 1 if steps is None else size(steps)
                    total = total.plus(self._of_code(instruction.block.code), count)
                case Fanout():  # About half of a table's bits are set.
                    runs = (instruction.most_runs + 1) // 2
                    total = total.plus(self._of_code(instruction.block.code), runs)
                case While():
                    total = total.plus(self._of_code(instruction.block.code))
        return total
