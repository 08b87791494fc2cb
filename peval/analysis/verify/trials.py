"""Compares a circuit with an operator's meaning, by simulating both on the same valid inputs."""

from collections.abc import Callable, Hashable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pennylane as qml

from peval.analysis.verify.circuit_steps import Circuit
from peval.analysis.verify.distance import distance
from peval.analysis.verify.fixed_wires import FixedWires
from peval.operators import _pennylane as private
from peval.simulation.base_simulator import Stepper, Work
from peval.simulation.entangled_clusters import Cluster
from peval.simulation.meanings.arithmetic import MISUSED_AND
from peval.simulation.meanings.lookups import qrom, scratch_wires
from peval.simulation.meanings.steps import (
    Dynamic,
    NotSimulated,
    Register,
    Step,
    controlled,
    flattened,
    inverse,
    is_reversible,
    stepwise_distance,
    wires_of,
)
from peval.simulation.sampled_inputs import sampled_inputs
from peval.simulation.sampled_simulator import Samples
from peval.simulation.state_vector import MOST_WIRES, Simulation, check_size
from peval.simulation.valid_inputs import random_state, reference

_QUICK_WORK = 2**25
"""Up to this work, a state vector is tried first, as one random state covers every input."""

_RANDOM_STATE_COST = 32
"""What making a random state costs, in gates."""


class Outcome(NamedTuple):
    """How far a circuit is from its reference, and how far it is allowed to be."""

    difference: float
    allowed: float
    is_sampled: bool = False
    note: str = ""
    """The promise that the circuit breaks, if that makes it wrong."""
    is_conclusive: bool = True
    """False if an operator in an outline got an input that its own rule was not checked for."""
    is_all_compared: bool = True
    """False if the operator may leave some wires in any state."""

    @property
    def is_right(self) -> bool:
        return self.difference <= self.allowed  # NaN is not.


def misused_and(simulation: Stepper) -> float:
    """The norm of the worst part of the state in which an AND's target was not clean."""
    return max((n for p, n in simulation.broken.items() if p.text == MISUSED_AND), default=0.0)


class Trial:
    """One operator's reference steps, and the wires and fixed state to compare circuits on."""

    def __init__(
        self,
        op: Any,
        labels: Register,
        fixed: Register,
        fixed_wires: FixedWires,
        random: np.random.Generator,
        work: Work,
    ) -> None:
        self._random = random
        self._work = work
        base, is_adjoint, values = private.peel_modifiers(op)
        self._scratch = scratch_wires(base)
        # The input of such an adjoint is whatever the operator left, so the operator is checked.
        self._inverts = bool(self._scratch) and is_adjoint
        if self._scratch:
            controls = tuple(zip(op.wires, values, strict=False))
            clean = [step for step in reference(op) if getattr(step, "is_work", False)]
            self._steps = [*clean, *controlled(qrom(base), controls)]
        else:
            self._steps = reference(op)
        own = dict.fromkeys([*labels, *(wire for step in self._steps for wire in wires_of(step))])
        self._wires = [wire for wire in own if not isinstance(wire, qml.wires.DynamicWire)]
        self._fixed_state = fixed_wires.state(tuple(wire for wire in fixed if wire not in own))
        self._others = [wire for cluster in self._fixed_state for wire in cluster.wires]
        if not own.keys().isdisjoint(self._others):
            raise NotSimulated("the fixed wires that it uses are entangled with its operator's")

    def run(self, circuit: Circuit, tolerance: float) -> Outcome:
        """Compare step by step if the steps match, or else on a state vector or on samples."""
        if self._inverts:
            circuit = circuit._replace(steps=inverse(circuit.steps))
        if not self._scratch and (gap := stepwise_distance(self._steps, circuit.steps)) < tolerance:
            return Outcome(gap, circuit.error + tolerance)
        width = len(self._wires) + len(self._others) + _most_allocated(circuit.steps)
        methods = [self._on_samples, self._on_state]
        if self._scratch or width > MOST_WIRES:
            methods.pop()
        elif (len(circuit.steps) + len(self._steps) + _RANDOM_STATE_COST) << width <= _QUICK_WORK:
            methods.reverse()
        reasons = {}
        for method in methods:
            try:
                return method(circuit, tolerance)
            except NotSimulated as reason:
                reasons[method] = reason
        raise reasons.get(self._on_state) or reasons[self._on_samples]

    def _on_state(self, circuit: Circuit, tolerance: float) -> Outcome:
        wires = [*self._wires, *self._others]
        check_size(len(wires), len(circuit.steps))
        own = random_state(self._steps, self._wires, self._random, self._work)
        start = reduce(np.multiply.outer, (part.tensor[..., 0] for part in self._fixed_state), own)
        wanted = Simulation(wires, start, self._work).run(self._steps)
        found = Simulation(wires, start, self._work)
        found.falls_back = not circuit.is_outline
        found.run(circuit.steps)
        with_phase = wanted.has_phase and found.has_phase
        difference = distance(wanted.states(), found.states(), with_phase)
        outcome = _judge(difference, wanted, found, circuit, tolerance)
        for promise, norm in wanted.broken.items():
            if norm > outcome.allowed:
                raise NotSimulated(f"in its operator's definition, {promise.text}")
        return outcome

    def _on_samples(self, circuit: Circuit, tolerance: float) -> Outcome:
        if not all(map(is_reversible, flattened(self._steps))):
            raise NotSimulated("it is too wide for a state vector, and its operator measures")
        start = sampled_inputs(self._steps, self._wires, self._random, self._work)
        for cluster in self._fixed_state:
            start.add(Cluster(list(cluster.wires), np.repeat(cluster.tensor, start.count, -1)))
        return compare_samples(start, self._steps, circuit, tolerance, self._scratch)


def outline_first(attempt: Callable[[bool], Outcome]) -> Outcome:
    """The outcome of `attempt(is_outline)` for the outline if conclusive, else for every gate."""
    outcome = attempt(True)
    if outcome.is_conclusive:
        return outcome
    try:
        return attempt(False)
    except NotSimulated:
        if outcome.note:
            return outcome
        raise


def compare_samples(
    start: Samples,
    steps: Sequence[Step],
    circuit: Circuit,
    tolerance: float,
    ignored: Register = (),
    is_program: bool = False,
) -> Outcome:
    """Run the reference `steps` and the circuit from the same samples, and compare the results."""
    wanted = start.taken()
    wanted.apply_all(steps)
    wanted.release_all()
    seed, outcomes = start.random.integers(2**32), []
    for flips in (False, True):  # So that each measurement has each of its outcomes.
        found = start.taken()
        found.falls_back = not circuit.is_outline
        found.choose = _random_bits(seed, flips)
        found.apply_all(circuit.steps)
        found.release_all()
        outcome = _judge(found.distance(wanted, ignored), wanted, found, circuit, tolerance)
        if is_program and wanted.completes and not outcome.is_right:
            raise NotSimulated("the manual of a state preparation in it leaves its result open")
        outcomes.append(outcome._replace(is_sampled=True, is_all_compared=not ignored))
        if not (outcome.is_right and outcome.is_conclusive) or found.has_phase:
            return outcomes[-1]
    return max(outcomes)


def _judge(
    difference: float, wanted: Stepper, found: Stepper, circuit: Circuit, tolerance: float
) -> Outcome:
    allowed = circuit.error + tolerance + 2 * (wanted.slack + found.slack)
    if not difference <= allowed and wanted.undocumented:
        raise NotSimulated(f"in its operator's definition, {wanted.undocumented[0].text}")
    if not difference <= allowed and wanted.has_scratch:
        raise NotSimulated("a part of its operator may leave its work wires in any state")
    is_kept, misuse = all(norm <= allowed for norm in found.broken.values()), misused_and(found)
    return Outcome(
        max(difference, misuse),
        allowed,
        note=MISUSED_AND if misuse > allowed else "",
        is_conclusive=is_kept or not circuit.is_outline,
    )


def _random_bits(seed: Any, flips: bool) -> Callable[[], int]:
    random = np.random.default_rng(seed)
    return lambda: int(random.integers(2)) ^ flips


def _most_allocated(steps: Sequence[Step]) -> int:
    live: set[Hashable] = set()
    most = 0
    for op in (step.op for step in steps if isinstance(step, Dynamic)):
        if isinstance(op, qml.allocation.Allocate):
            live.update(op.wires)
            most = max(most, len(live))
        elif isinstance(op, qml.allocation.Deallocate):
            live.difference_update(op.wires)
    return most
