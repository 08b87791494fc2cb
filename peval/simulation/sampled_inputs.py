"""Sampled inputs for an operator that is too wide for a state vector.

Random bits never carry far, nor switch on a hundred controls. So most samples are aimed at one of
the operator's steps: its registers and controls get edge values just before or after it, and the
sample is then run backwards to the start. A sum that ends at zero has carried all the way.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from peval.simulation.base_simulator import Work
from peval.simulation.meanings.steps import (
    Matrix,
    NotSimulated,
    Phase,
    Promise,
    Register,
    Step,
    Update,
    inverse,
    wires_of,
)
from peval.simulation.sampled_simulator import Samples, pack
from peval.simulation.valid_inputs import reversible_start

_UNAIMED = 32
_MIXED = 64
"""Samples whose registers each get a kind of edge value at random, over all steps."""
_MOST_AIMED = 4096
_MANY_CONTROLS = 3


class _Aim(NamedTuple):
    position: int
    is_after: bool
    values: dict[int, int]
    """By the register's place in `_registers`. The others keep their random values."""
    off: int | None = None
    """The one control that is off."""


def sampled_inputs(
    steps: Sequence[Step], wires: Sequence[Hashable], random: np.random.Generator, work: Work
) -> Samples:
    """Basis-state inputs that keep the steps' promises: some random, and most at edge cases."""
    start = reversible_start(steps)
    aims = _aims(start, random)
    samples = Samples(_UNAIMED + len(aims), random, work)
    density = np.full(samples.count, 0.5)
    density[:8] = 0, 1, 0.01, 0.99, 0.1, 0.9, 0.25, 0.75
    for wire in wires:
        samples.set_bits(wire, pack(random.random(samples.count) < density))
    aimed: defaultdict[tuple[int, bool], dict[int, _Aim]] = defaultdict(dict)
    for sample, aim in enumerate(aims, _UNAIMED):
        aimed[aim.position, aim.is_after][sample] = aim
    promises = [i for i, step in enumerate(start) if isinstance(step, Promise)]
    if not (promises or aims):
        return samples
    start = start[: 1 + max([*promises, *(aim.position for aim in aims)])]
    for position, step in enumerate(start):
        _set(samples, step, aimed.get((position, False), {}))
        _force(samples, step)
        _set(samples, step, aimed.get((position, True), {}))
    for step in inverse(start):
        _force(samples, step)
    samples.amplitudes[:] = 1
    trial = samples.taken()
    trial.apply_all(start if promises else ())
    kept = np.flatnonzero(~trial.unpack(trial.breakers)).tolist()
    if len(kept) < _UNAIMED // 2:
        raise NotSimulated("too few inputs were found that its operator is defined for")
    return samples.taken(kept if trial.breakers else None)


def _registers(step: Step) -> tuple[Register, ...]:
    if isinstance(step, Update):
        return step.wires, *step.reads
    return (step.wires,) if isinstance(step, Phase) else ()


def _aims(steps: Sequence[Step], random: np.random.Generator) -> list[_Aim]:
    """Each step's edges, and as many of its other cases as there is room for."""
    edges: list[_Aim] = []
    others: list[_Aim] = []
    arithmetic = [(i, step) for i, step in enumerate(steps) if isinstance(step, Update | Phase)]
    for position, step in arithmetic:
        sizes = [2 ** len(register) for register in _registers(step)]
        for edge in step.edges[:_MOST_AIMED]:
            fits = {place: edge for place, size in enumerate(sizes) if 0 <= edge < size}
            edges.append(_Aim(position, False, fits))
        edges += _carries(position, sizes)
    for _ in range(_MIXED if arithmetic else 0):
        position, step = arithmetic[random.integers(len(arithmetic))]
        values = [_edge_value(len(wires), step.edges, random) for wires in _registers(step)]
        edges.append(_Aim(position, bool(random.integers(2)), dict(enumerate(values))))
    seen = set()
    for position, any_step in enumerate(steps):
        controls = any_step.controls if isinstance(any_step, Matrix | Update | Phase) else ()
        if len(controls) >= _MANY_CONTROLS and controls not in seen:
            seen.add(controls)
            edges += [_Aim(position, False, {})] * 4
            others += (_Aim(position, False, {}, off) for off in range(len(controls)))
    edges = _some(edges, _MOST_AIMED, random)
    return edges + _some(others, _MOST_AIMED - len(edges), random)


def _some(aims: list[_Aim], most: int, random: np.random.Generator) -> list[_Aim]:
    return aims if len(aims) <= most else [aims[i] for i in random.permutation(len(aims))[:most]]


def _carries(position: int, sizes: Sequence[int]) -> Iterator[_Aim]:
    full = {place: size - 1 for place, size in enumerate(sizes)}
    ones = {place: 1 % size for place, size in enumerate(sizes)}
    for is_after in (False, True):
        for values in ({0: 0}, {0: full[0]}, full, {**ones, 0: full[0]}, {**full, 0: ones[0]}):
            yield _Aim(position, is_after, values)


def _edge_value(width: int, edges: Sequence[int], random: np.random.Generator) -> int:
    size, run = 1 << width, 1 << int(random.integers(width + 1))
    bits = int.from_bytes(random.bytes(width // 8 + 1), "little")
    given = edges[int(random.integers(len(edges)))] if edges else 0
    kinds = (bits, bits, given, run, run - 1, size - run, bits * run, bits | run - 1)
    return kinds[int(random.integers(len(kinds)))] % size


def _set(samples: Samples, step: Step, aims: dict[int, _Aim]) -> None:
    if not aims:
        return
    assert isinstance(step, Matrix | Update | Phase)
    wires = tuple(wire for wire, _ in step.controls)
    on = sum(value << place for place, (_, value) in enumerate(reversed(step.controls)))
    controls = {i: on if aim.off is None else on ^ 1 << aim.off for i, aim in aims.items()}
    _overwrite(samples, wires, controls)
    for place, register in enumerate(_registers(step)):
        values = {i: aim.values[place] for i, aim in aims.items() if place in aim.values}
        _overwrite(samples, register, values)


def _overwrite(samples: Samples, register: Register, values: dict[int, int]) -> None:
    samples.scramble(register)
    samples.write(register, [values.get(i, old) for i, old in enumerate(samples.read(register))])


def _force(samples: Samples, step: Step) -> None:
    """Apply a step, after changing the samples so that it can be."""
    if isinstance(step, Promise | Update | Phase):
        samples.scramble(wires_of(step))
    if not isinstance(step, Promise):
        samples.apply_all([step])
        return
    active = samples.unpack(samples.active(step.controls)).tolist()
    values = samples.read(step.wires)
    kept = [value % step.bound if on else value for value, on in zip(values, active, strict=True)]
    samples.write(step.wires, kept)
