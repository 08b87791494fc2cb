"""Which Paulis a call, a loop or a branch keeps, so that a rotation can cross it unopened.

Narrow code is scanned, which finds relations such as a parity that a loop of swaps keeps (Amy and
Lunderville, arXiv:2410.23493). Other code is known by its footprint.
"""

from collections.abc import Iterable, Sequence
from functools import reduce

from peval.ir.footprints import Footprint, Span
from peval.ir.nodes import Body, Branch, Call, Fanout, Instruction, Loop, While, Wire
from peval.ir.walk import blocks
from peval.optimizer.actions import Actions
from peval.optimizer.frame import Frame, Letters, X, Z, multiply
from peval.optimizer.scan import Scan, Summary

_MOST_WIRES = 64
_MOST_INSTRUCTIONS = 2**12


class Summaries:
    """Works out summaries, once for each body, loop and branch."""

    def __init__(self, actions: Actions) -> None:
        self._actions = actions
        self._footprints = actions.footprints
        self._known: dict[Body | Instruction, Summary] = {}

    def of(self, step: Instruction) -> Summary:
        match step:
            case Call(body, _, wires):
                if body not in self._known:
                    self._known[body] = self._summary([body.code], self._footprints.of_body(body))
                given: dict[object, Wire] = dict(zip(body.wires, wires, strict=True))
                return [[(given.get(w, w), p) for w, p in word] for word in self._known[body]]
            case Loop() | While() | Branch():
                if step not in self._known:
                    codes = [block.code for block in blocks(step)]
                    self._known[step] = self._summary(codes, self._footprints.of(step))
                return self._known[step]
            case _ if blocks(step) and type(step) is not Fanout:  # It runs on another device.
                return _by_wire(Footprint({Span(): False}))
        return _by_wire(self._footprints.of(step))

    def _summary(self, codes: Sequence[Sequence[Instruction]], footprint: Footprint) -> Summary:
        wires = footprint.wires
        is_small = len(wires) <= _MOST_WIRES and sum(map(len, codes)) <= _MOST_INSTRUCTIONS
        if not is_small or any(type(wire) is Span for wire in wires):
            return _by_wire(footprint)
        parts = [self._scanned(code, footprint) for code in codes]
        if any(part is None for part in parts):
            return _by_wire(footprint)
        return [word for part in parts for word in part or ()]

    def _scanned(self, code: Sequence[Instruction], footprint: Footprint) -> Summary | None:
        """`None` if two of the code's wires may be one qubit."""
        scan, found = Scan(code, self._actions, self.of, literal=False), set()

        def note(letters: Letters) -> None:
            found.add(scan.frame.pull(letters)[:2])

        scan.obstruct = note
        for position, step in enumerate(code):
            if candidate := scan.meet(position, step):
                scan.place(candidate)
        if scan.aliases.of:
            return None
        width = len(scan.frame.rows) // 2
        outside = {qubit: wire for wire, qubit in scan.qubits.items() if wire in footprint.wires}
        mask = sum(1 << qubit | 1 << (qubit + width) for qubit in outside)
        vectors = [x | z << width for x, z in sorted(found)] + _moved_by(scan.frame)
        return [
            [
                (wire, letter)
                for qubit, wire in outside.items()
                if (letter := X * (vector >> qubit & 1) + Z * (vector >> (qubit + width) & 1))
            ]
            for vector in _basis(vector & mask for vector in vectors)
        ]


def _by_wire(footprint: Footprint) -> Summary:
    uses = footprint.wires.items()
    return [[(wire, letter)] for wire, is_diagonal in uses for letter in (Z, X)[: 2 - is_diagonal]]


def _basis(vectors: Iterable[int]) -> list[int]:
    pivots: dict[int, int] = {}
    for vector in vectors:
        while vector and (pivot := pivots.setdefault(vector.bit_length(), vector)) != vector:
            vector ^= pivot
    return list(pivots.values())


def _moved_by(frame: Frame) -> list[int]:
    """Paulis, as bits of X and then of Z, whose commutant is what the frame's Clifford fixes.

    The differences between the rows and their generators hold for all but the sign. One more Pauli
    anticommutes with what the Clifford only negates.
    """
    width = len(frame.rows) // 2
    start = Frame()
    for _ in range(width):
        start.add_qubit()
    pivots: dict[int, tuple[int, int]] = {}
    negated = 0
    for row, ((x, z, _), (own_x, own_z, _)) in enumerate(zip(frame.rows, start.rows, strict=True)):
        difference, rows = (x ^ own_x) | (z ^ own_z) << width, 1 << row
        while difference and difference.bit_length() in pivots:
            other_difference, other_rows = pivots[difference.bit_length()]
            difference, rows = difference ^ other_difference, rows ^ other_rows
        if difference:
            pivots[difference.bit_length()] = difference, rows
            continue
        chosen = [i for i in range(row + 1) if rows >> i & 1]
        before, after = (reduce(multiply, [f.rows[i] for i in chosen]) for f in (start, frame))
        if before != after:  # No other product that is kept has this row.
            negated ^= own_z | own_x << width
    return [*(difference for difference, _ in pivots.values()), negated]
