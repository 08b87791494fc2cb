"""Bounds the number of dynamically allocated wires that code holds at once, without inlining."""

from collections.abc import Sequence

from peval.counting import symbolic
from peval.counting.gates import Count, trip_bounds
from peval.ir.nodes import Allocate, Body, Call, Gate, Instruction, Kernel, Loop, Release, While
from peval.ir.walk import blocks


class Allocations:
    """Finds the peak number of allocated wires, and caches it for each body."""

    def __init__(self) -> None:
        self._bodies: dict[Body, tuple[Count, Count]] = {}

    def peak(self, code: Sequence[Instruction]) -> Count:
        return self._code(code)[0]

    def _code(self, code: Sequence[Instruction]) -> tuple[Count, Count]:
        """The peak number of wires held, and the number still held at the end."""
        peak = held = 0
        for instruction in code:
            if type(instruction) is not Gate:
                most, kept = self._instruction(instruction)
                if most:
                    peak = max(peak, held + most)
                held += kept
        return peak, held

    def _instruction(self, instruction: Instruction) -> tuple[Count, Count]:
        match instruction:
            case Call(body):
                if body not in self._bodies:
                    self._bodies[body] = self._code(body.code)
                return self._bodies[body]
            case Allocate(outputs):
                return len(outputs), len(outputs)
            case Release(wires):
                return 0, -len(wires)
        inner = [self._code(block.code) for block in blocks(instruction)] or [(0, 0)]
        most, kept = (max(column) for column in zip(*inner, strict=True))
        if kept > 0 and isinstance(instruction, Loop):
            times = trip_bounds(instruction.start, instruction.stop, instruction.step)[1]
            return most + kept * max(times - 1, 0), kept * times
        if kept > 0 and isinstance(instruction, While):
            return symbolic.unbounded(), symbolic.unbounded()
        return most, 0 if isinstance(instruction, Kernel) else kept
