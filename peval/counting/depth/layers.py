"""Which gates take a layer, and the bound on depth that their counts give."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, TypeAlias

from peval.core.errors import Site
from peval.counting import symbolic
from peval.counting.gates import Count, CountBounds, Counts, GateCounter
from peval.counting.loop_cases import Env
from peval.ir.nodes import Body, Gate, Instruction, Kind, Loop, Measure

Layers: TypeAlias = Literal["gates", "T", "rotations"]
"""The gates that take a layer. The others take none, but still order those around them."""

_PHASES = ("GlobalPhase", "Adjoint(GlobalPhase)")


class QuietCounter(GateCounter):
    """Counts with no warnings, as counting the program has given them already."""

    def _warn(self, site: Site | None) -> None:
        pass


class Delays:
    """How many layers each gate takes."""

    def __init__(self, layers: Layers) -> None:
        self._layers = layers
        self._counter = QuietCounter()
        self._kinds: dict[Kind, tuple[int, int]] = {}
        self.of_measurement = int(layers == "gates")

    def of_gate(self, gate: Gate) -> tuple[int, int]:
        """Its layers, and how many of its wires it takes them on."""
        kind = gate.kind
        if kind not in self._kinds:
            is_phase = kind.base == "GlobalPhase" and not kind.control_values
            self._kinds[kind] = self.in_series([gate], {}), 0 if is_phase else kind.num_wires
        return self._kinds[kind]

    def takes_layer(self, instruction: Instruction) -> bool:
        if type(instruction) is Gate:
            return all(self.of_gate(instruction))
        return type(instruction) is Measure and bool(self.of_measurement)

    def in_series(self, code: Sequence[Instruction], env: Env) -> Count:
        """The most layers that the code takes if no two of its gates run at once."""
        return self.of_counts(self._counts(code, env).upper)

    def innermost_steps(self, nest: Sequence[Loop], env: Env) -> Count | None:
        """How many steps the last of some nested loops takes in all, if that is exact."""
        code: list[Instruction] = [Measure((), ())]  # type: ignore[arg-type]
        for loop in reversed(nest):
            code = [replace(loop, block=replace(loop.block, code=code))]
        lower, upper = (
            side.get(("name", "MidCircuitMeasure"), 0) for side in self._counts(code, env)
        )
        return upper if lower == upper else None

    def _counts(self, code: Sequence[Instruction], env: Env) -> CountBounds:
        return self._counter.body(Body("", (), (), code), env)

    def of_counts(self, counts: Counts) -> Count:
        if self._layers != "gates":
            return counts.get("T" if self._layers == "T" else "rotation", 0)
        names = [key for key in counts if isinstance(key, tuple) and key[0] == "name"]
        found = [counts[key] for key in names if key[1] not in _PHASES]
        return sum(found) if all(type(count) is int for count in found) else symbolic.added(found)
