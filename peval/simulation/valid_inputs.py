"""Makes input states that an operator is defined for. Its rules may do anything to others.

The promises (preconditions) in an operator's meaning may stand anywhere among its steps. So an
input is run forwards, projected to keep each promise, and then run backwards to the start.
"""

import itertools
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from peval.core.values import Array
from peval.operators import _pennylane as private
from peval.simulation.base_simulator import Work
from peval.simulation.meanings import is_composite, meaning
from peval.simulation.meanings.steps import (
    Documented,
    Promise,
    Step,
    flattened,
    inverse,
    is_reversible,
    wires_of,
)
from peval.simulation.state_vector import Simulation


def reference(op: Any) -> list[Step]:
    """An operator's meaning, in which only the preparations at the start require zeros."""
    base, is_adjoint, _ = private.peel_modifiers(op)
    touched: set[Hashable] = set()

    def resolved(steps: Sequence[Step]) -> Iterator[Step]:
        for step in steps:
            if not (isinstance(step, Documented) and step.is_preparation):
                yield step
            elif is_first(step):
                yield step.steps[0]
                touched.update(wires_of(step))
                yield from resolved(step.steps[1:])
            else:
                touched.update(wires_of(step))
                yield from resolved(step.otherwise())
            if not isinstance(step, Promise):
                touched.update(wires_of(step))

    def is_first(preparation: Documented) -> bool:
        first = preparation.steps[0]
        is_fresh = isinstance(first, Promise) and touched.isdisjoint(first.wires)
        return is_fresh and not is_composite(base)

    steps = meaning(op)
    if not any(isinstance(step, Documented) and step.is_preparation for step in steps):
        return steps
    return inverse(list(resolved(inverse(steps)))) if is_adjoint else list(resolved(steps))


def reversible_start(steps: Sequence[Step]) -> list[Step]:
    """The steps before the first that measures or depends on an outcome."""
    return list(itertools.takewhile(is_reversible, flattened(steps)))


def random_state(
    steps: Sequence[Step], wires: Sequence[Hashable], random: np.random.Generator, work: Work
) -> Array:
    """A state of `wires` with a random amplitude for each input that the steps take."""
    shape = (2,) * len(wires)
    state = random.normal(size=shape) + 1j * random.normal(size=shape)
    simulation = Simulation(wires, state / np.linalg.norm(state), work)
    start = reversible_start(steps)
    while start and not isinstance(start[-1], Promise):
        start.pop()
    for step in start:
        if isinstance(step, Promise):
            simulation.keep(step)
        else:
            simulation.apply_all([step])
    simulation.apply_all(inverse([step for step in start if not isinstance(step, Promise)]))
    ((state,),) = simulation.states().values()
    return np.asarray(state.reshape(shape))
