"""Giving each run of one-qubit Clifford gates on a wire its cheapest spelling in the gate set."""

import heapq
from collections.abc import Sequence
from functools import cache, reduce
from itertools import count
from typing import NamedTuple

import numpy as np

from peval.core.values import Array, Compute, Known
from peval.decomposition.special_angles import phase_between, up_to_phase
from peval.ir.footprints import Span, may_be_same
from peval.ir.gate_table import GATES, meaning_of
from peval.ir.nodes import Gate, Instruction, Kind, Wire
from peval.optimizer.aliases import Aliases
from peval.optimizer.angles import EIGHTH, Angle
from peval.optimizer.edits import edited
from peval.optimizer.lowering import table_kind
from peval.optimizer.merging import merged
from peval.optimizer.prices import Price
from peval.optimizer.workspace import Workspace

_MOST_ROUNDS = 2
_GATES_PER_SAVING = 200
"""Another round is only worth its time if one in this many gates has just gone."""


class _Letter(NamedTuple):
    kind: Kind
    eighths: int | None
    """Its parameter, in units of π/4."""


_Word = tuple[_Letter, ...]


@cache
def _matrix(letter: _Letter) -> Array:
    meaning = meaning_of(letter.kind)
    assert meaning is not None
    return meaning.matrix((letter.eighths or 0) * EIGHTH)


def _product(word: _Word) -> Array:
    total = np.eye(2, dtype=complex)
    for letter in word:
        total = _matrix(letter) @ total
    return total


@cache
def _alphabet() -> list[_Letter]:
    """PennyLane's one-qubit Clifford gates, in the order that breaks ties."""
    gates = {name: gate for name, gate in GATES.items() if gate.diagonal in ((False,), (True,))}
    fixed = [name for name, gate in gates.items() if gate.tableau and name != "Identity"]
    letters = [_Letter(table_kind(n, adjoint=on), None) for on in (False, True) for n in fixed]
    turned = ("RZ", "RX", "RY", "PhaseShift")
    return letters + [_Letter(table_kind(name), angle) for name in turned for angle in (2, -2, 4)]


@cache
def _cheapest_words(prices: tuple[tuple[_Letter, Price], ...]) -> dict[bytes, _Word]:
    words: dict[bytes, _Word] = {}
    order = count()
    heap: list[tuple[Price, int, _Word]] = [(Price(), next(order), ())]
    while heap:
        price, _, word = heapq.heappop(heap)
        if words.setdefault(up_to_phase(_product(word)), word) is word:
            for letter, own in prices:
                heapq.heappush(heap, (price.plus(own), next(order), (*word, letter)))
    return words


class CliffordRuns:
    """Shortens runs in the gate set of one workspace."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._spellings: dict[_Word, tuple[_Word, float] | None] = {}

    def tidied(self, code: Sequence[Instruction]) -> Sequence[Instruction]:
        """Cancel neighbours and shorten runs in turn, as each makes room for the other."""
        code = self._shortened(code)
        for _ in range(_MOST_ROUNDS):
            cancelled = merged(code, self._workspace, literal=True)
            code = cancelled if cancelled is code else self._shortened(cancelled)
            if code is cancelled or len(cancelled) - len(code) < len(code) // _GATES_PER_SAVING:
                break
        return code

    def _shortened(self, code: Sequence[Instruction]) -> Sequence[Instruction]:
        changes: dict[int, list[Instruction]] = {}
        for run in self._runs(code):
            positions, word = [position for position, _ in run], tuple(letter for _, letter in run)
            if (made := self._respelt(word, code[positions[0]])) is not None:  # type: ignore[arg-type]
                changes.update({position: [] for position in positions})
                changes[positions[0]] = made
        return edited(code, changes)

    def _runs(self, code: Sequence[Instruction]) -> list[list[tuple[int, _Letter]]]:
        actions = self._workspace.actions
        aliases = Aliases(code, actions)
        runs: list[list[tuple[int, _Letter]]] = []
        latest: dict[Wire, list[tuple[int, _Letter]] | None] = {}
        """For each wire that has been met, the run that it is in."""
        wires: Sequence[Wire]
        for position, step in enumerate(code):
            if isinstance(step, Compute) or (
                type(step) is Gate and step.kind.name == "GlobalPhase"
            ):
                continue
            if type(step) is not Gate or actions.traits(step.kind).meaning is None:
                touched = actions.footprints.of(step).wires
                wires, letter = [wire for wire in touched if not isinstance(wire, Span)], None
                for span in (wire for wire in touched if isinstance(wire, Span)):
                    latest.update(
                        {w: None for w, run in latest.items() if run and may_be_same(span, w)}
                    )
            else:
                wires, letter = step.wires, self._letter(step) if len(step.wires) == 1 else None
            for wire in wires:
                if wire not in latest:
                    for retired in aliases.retire():
                        del latest[retired]
                    aliases.add(wire)
                    latest[wire] = None
                if wire in aliases.of:
                    latest.update(dict.fromkeys(aliases.of[wire]))
            if letter is None:
                for wire in wires:
                    if wire in latest:
                        latest[wire] = None
                continue
            if (run := latest[wires[0]]) is None:
                runs.append(run := [])
                latest[wires[0]] = run
            run.append((position, letter))
        return [run for run in runs if len(run) > 1]

    def _letter(self, gate: Gate) -> _Letter | None:
        if not gate.params:
            is_clifford = self._workspace.actions.traits(gate.kind).clifford is not None
            return _Letter(gate.kind, None) if is_clifford else None
        (angle,), actions = gate.params, self._workspace.actions
        is_finite = isinstance(angle, Known) and abs(angle.value) < 1e3
        may_move = is_finite and (action := actions.of(gate)) and actions.angle(action)
        eighths = Angle(float(angle.value)).eighths if may_move else None  # type: ignore[union-attr]
        if eighths is None or eighths % 2 or gate.kind.control_values:
            return None
        return _Letter(gate.kind, eighths)

    def _respelt(self, word: _Word, first: Gate) -> list[Instruction] | None:
        if word not in self._spellings:
            self._spellings[word] = self._cheaper(word)
        if (spelling := self._spellings[word]) is None:
            return None
        letters, angle = spelling
        phase = self._workspace.lowering.phase(Angle(angle), first)
        gates: list[Instruction] = [
            Gate(kind, () if k is None else (Known.of(k * EIGHTH),), first.wires, first.origin)
            for kind, k in letters
        ]
        return None if phase is None else gates + phase

    def _cheaper(self, word: _Word) -> tuple[_Word, float] | None:
        """A cheaper word, and the phase that it lacks."""
        options, price_of = self._workspace.options, self._workspace.prices.of_kind
        usable = [letter for letter in _alphabet() if options.accepts(letter.kind)]
        words = _cheapest_words(tuple((letter, price_of(letter.kind)) for letter in usable))
        matrix = _product(word)
        best = words.get(up_to_phase(matrix))
        if best is None:
            return None
        old, new = (reduce(Price.plus, [price_of(k) for k, _ in w], Price()) for w in (word, best))
        phase = phase_between(matrix, _product(best))
        return (best, phase) if new < old and phase is not None else None
