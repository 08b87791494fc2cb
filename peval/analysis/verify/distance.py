"""The distance between the final states of two simulations, keyed by measurement outcomes."""

from collections.abc import Hashable, Mapping, Sequence
from typing import TypeVar

import numpy as np

from peval.core.values import Array

Key = TypeVar("Key", bound=Hashable)


def distance(
    wanted: Mapping[Key, Sequence[Array]], found: Mapping[Key, Sequence[Array]], with_phase: bool
) -> float:
    """The norm of the states' difference if `with_phase`, or else the mixtures' trace distance.

    An error in operator norm bounds both.
    """
    if with_phase:
        one, other = (sum(s for group in side.values() for s in group) for side in (wanted, found))
        return float(np.linalg.norm(one - other))
    return sum(_trace_distance(wanted.get(k, ()), found.get(k, ())) for k in {**wanted, **found})


def probability(states: Mapping[Key, Sequence[Array]]) -> float:
    """The total probability of unnormalised states."""
    return sum(float(np.vdot(s, s).real) for group in states.values() for s in group)


def _trace_distance(one: Sequence[Array], other: Sequence[Array]) -> float:
    # The difference of the density matrices lies in the span of the states, which is small.
    columns = np.stack([*one, *other], axis=1)
    if not np.isfinite(columns).all():
        return float("nan")
    coordinates = np.asarray(np.linalg.qr(columns, mode="r"))
    signs = np.repeat([1, -1], [len(one), len(other)])
    return float(np.abs(np.linalg.eigvalsh(coordinates * signs @ coordinates.conj().T)).sum() / 2)
