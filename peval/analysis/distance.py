"""How far apart two circuits, or the ends of their simulations, are."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import astuple
from typing import TypeVar

import numpy as np

from peval.core.values import Array
from peval.frontend.meanings.steps import Matrix, Promise, Step

Key = TypeVar("Key", bound=Hashable)


def distance(
    wanted: Mapping[Key, Sequence[Array]], found: Mapping[Key, Sequence[Array]], with_phase: bool
) -> float:
    """The norm of two states' difference, or without the phase, the mixtures' trace distance.

    An error in operator norm bounds both.
    """
    if with_phase:
        one, other = (
            sum(s for states in side.values() for s in states) for side in (wanted, found)
        )
        return float(np.linalg.norm(one - other))
    return sum(_trace_distance(wanted.get(k, ()), found.get(k, ())) for k in {**wanted, **found})


def stepwise_distance(wanted: Sequence[Step], found: Sequence[Step]) -> float:
    """A bound in operator norm, which is infinite unless the steps match one for one."""

    def gap(one: Step, other: Step) -> float:
        if isinstance(one, Matrix) and isinstance(other, Matrix):
            if (one.wires, one.controls) == (other.wires, other.controls):
                return float(np.linalg.norm(one.matrix - other.matrix))
        elif isinstance(one, Promise) and isinstance(other, Promise):
            return 0.0 if astuple(one) == astuple(other) else np.inf
        return np.inf

    return sum(map(gap, wanted, found)) if len(wanted) == len(found) else np.inf


def probability(states: Mapping[Key, Sequence[Array]]) -> float:
    return sum(float(np.vdot(s, s).real) for group in states.values() for s in group)


def _trace_distance(one: Sequence[Array], other: Sequence[Array]) -> float:
    # The difference of the density matrices lies in the span of the states, which is small.
    columns = np.stack([*one, *other], axis=1)
    if not np.isfinite(columns).all():
        return float("nan")
    coordinates = np.asarray(np.linalg.qr(columns, mode="r"))
    signs = np.repeat([1, -1], [len(one), len(other)])
    return float(np.abs(np.linalg.eigvalsh(coordinates * signs @ coordinates.conj().T)).sum() / 2)
