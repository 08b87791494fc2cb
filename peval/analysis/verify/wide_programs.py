"""Compares a barely entangled program with its original, when too wide for a state vector."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pennylane as qml

from peval.analysis.verify.circuit_steps import Outlines
from peval.analysis.verify.not_simulated import as_not_simulated
from peval.analysis.verify.trials import Outcome, compare_samples, outline_first
from peval.core.values import Known
from peval.ir.nodes import Block
from peval.simulation.base_simulator import MOST_WORK, Work
from peval.simulation.meanings import circuit_meaning
from peval.simulation.meanings.steps import NotSimulated, is_reversible, wires_of
from peval.simulation.sampled_inputs import sampled_inputs
from peval.simulation.sampled_simulator import Samples

_MOST_WORK = MOST_WORK // 4


def compare_wide(
    original: Any,
    block: Block,
    arguments: Sequence[Known],
    outlines: Outlines,
    tolerance: float,
    needs_zero: bool,
) -> Outcome | None:
    """The outcome from the zero state and then from sampled inputs, or `None` if neither runs.

    With `needs_zero` the program is only right from the zero state, so samples are left out.
    """
    random, work, outcome = np.random.default_rng(0), Work(_MOST_WORK), None
    with suppress(NotSimulated), as_not_simulated("it cannot be simulated"):
        steps = circuit_meaning(original.operations)
        if not all(map(is_reversible, steps)):
            return None
        outline = outlines.circuit(block, arguments, work, True)

        def compare(start: Samples) -> Outcome:
            def attempt(is_outline: bool) -> Outcome:
                circuit = outline if is_outline else outlines.circuit(block, arguments, work, False)
                return compare_samples(start, steps, circuit, tolerance, is_program=True)

            return outline_first(attempt)

        outcome = compare(Samples(1, random, work))._replace(is_sampled=False)
        if outcome.is_right and not needs_zero:
            labels = dict.fromkeys(wire for step in steps for wire in wires_of(step))
            wires = [label for label in labels if not isinstance(label, qml.wires.DynamicWire)]
            outcome = compare(sampled_inputs(steps, wires, random, work))
    return outcome
