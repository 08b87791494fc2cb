"""State preparations, with zero and small amplitudes, and with one term."""

from itertools import product

import numpy as np
import pennylane as qml

from tests.audit.gates import PI, random_unitary
from tests.audit.lookups import bit_rows
from tests.audit.oracles import (
    prepares,
)

_RNG = np.random.default_rng(12)
CASES = {}


def normalised(amplitudes):
    return np.asarray(amplitudes) / np.linalg.norm(amplitudes)


_STATES = {
    "one wire": normalised([-1, 1j]),
    "a phase": np.array([1j, 0]),
    "integers": np.array([0, 0, -1, 0]),
    "real": normalised([1, -2, 0, 3]),
    "a small amplitude": normalised([3e-9, 9e-9j, 1, 0, 9e-9, 0, 0, -1]),
    "an empty half": normalised(np.r_[np.zeros(8), np.random.default_rng(7).normal(size=8)]),
    "the other half": normalised(np.r_[np.random.default_rng(7).normal(size=8), np.zeros(8)]),
}
for name, (label, state) in product(
    ("StatePrep", "MottonenStatePreparation", "MultiplexerStatePreparation", "AmplitudeEmbedding"),
    _STATES.items(),
):
    CASES[f"{name}/{label}"] = prepares(lambda w, s, n=name: getattr(qml, n)(s, w), state, state)
for name, state in {
    "StatePrep": normalised([1e-4, 0, 1, 1e-4]),
    "MultiplexerStatePreparation": normalised([1e-4, 0, 1, 1e-4]),
}.items():
    CASES[f"{name}/single precision"] = prepares(
        lambda w, s, n=name: getattr(qml, n)(s, w), state, state.astype("float32"), tolerance=2e-6
    )
CASES["AmplitudeEmbedding/padded"] = prepares(
    lambda w, s: qml.AmplitudeEmbedding(s, w, pad_with=0.5),
    normalised([1, 2, 3, 0.5]),
    np.array([1, 2, 3]),
)
for label, value in {
    "bits": np.array([1, 1, 0]),
    "an integer": 6,
    "floats": np.array([1.0, 1, 0]),
    "truths": np.array([True, True, False]),
}.items():
    CASES[f"BasisState/{label}"] = prepares(lambda w, v: qml.BasisState(v, w), np.eye(8)[6], value)
for width in (1, 2, 3):
    window = np.sqrt(2 ** (1 - width)) * np.sin(PI * np.arange(2**width) / 2**width)
    CASES[f"CosineWindow/{width}"] = prepares(qml.CosineWindow, window)
for indices in ([5], [0], [6, 1], [7, 2, 0], [3, 4, 0, 6, 5]):
    weights = normalised(_RNG.normal(size=len(indices)) + 1j * _RNG.normal(size=len(indices)))
    state = weights @ np.eye(8)[indices]
    CASES[f"Superposition/{indices}"] = prepares(
        lambda w, c, i=indices: qml.Superposition(c, bit_rows(i, 3), w[:3], w[3]),
        state,
        weights,
        zeroed=1,
    )
    CASES[f"SumOfSlatersPrep/{indices}"] = prepares(
        lambda w, c, i=indices: qml.SumOfSlatersPrep(c, w, tuple(i)), state, weights, allocates=12
    )
    if hasattr(qml, "PartialUnaryStatePreparation"):
        CASES[f"PartialUnaryStatePreparation/{indices}"] = prepares(
            lambda w, c=weights, i=indices: qml.PartialUnaryStatePreparation(
                c, w[:3], tuple(i), w[3:]
            ),
            state,
            zeroed=2,
        )

_LEFT, _ISOMETRY = np.diag([0.6, 0.8]), random_unitary(4)[:2].reshape(2, 2, 2)
for label, tensors, rearrange in [
    ("real, then complex", [_LEFT, _ISOMETRY, random_unitary(2)], False),
    ("two sites, not canonical", [np.eye(2), _LEFT @ random_unitary(2)], True),
    ("the last not canonical", [np.eye(2) + 0j, _ISOMETRY, _LEFT + 0j], True),
    ("an unused bond", [np.diag([1.0, 0.0]), np.array([[0.6, 0.8], [0, 0]])], False),
]:
    state = tensors[0]
    for tensor in tensors[1:]:
        state = np.tensordot(state, tensor, 1)
    CASES[f"MPSPrep/{label}"] = prepares(
        lambda w, *t, rearrange=rearrange: qml.MPSPrep(list(t), w[:-1], w[-1:], rearrange),
        normalised(state.ravel()),
        *tensors,
        zeroed=1,
    )
