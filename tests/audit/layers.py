"""Layers, whose manuals give a circuit. With 48 run-time weights their loops stay rolled."""

import inspect

import numpy as np
import pennylane as qml
from scipy.linalg import block_diag

from tests.audit.gates import PI, ROTATIONS, X, Z
from tests.audit.oracles import (
    HADAMARD,
    controlled,
    euler,
    excitation,
    in_turn,
    joined,
    kron,
    on,
    pauli,
    rotation,
    unitary,
)

_RNG = np.random.default_rng(12)
CASES = {}


def _each(matrices):
    return kron(*matrices)


def _ring(matrices, width, reach=1):
    pairs = [(i, (i + reach) % width) for i in range(width)]
    return [
        on(matrix, pair, width) for matrix, pair in zip(matrices, pairs, strict=False) if width > 1
    ]


def _bricks(width):
    return [(i, i + 1) for start in (0, 1) for i in range(start, width - 1, 2)]


def _layered(name, steps, width, *params, **keywords):
    label = f"{name}/{width} wires, {sum(map(np.size, params))} weights"
    CASES[label] = unitary(
        lambda w, *p: getattr(qml, name)(*p, wires=w, **keywords), in_turn(steps, width), *params
    )


for width, layers in [(1, 2), (2, 1), (3, 2), (3, 17)]:
    weights = _RNG.uniform(-3, 3, (layers, width, 3))
    steps = [
        [
            _each(euler(*angles) for angles in layer),
            *_ring([controlled(X)] * width, width, k % max(width - 1, 1) + 1),
        ]
        for k, layer in enumerate(weights)
    ]
    _layered("StronglyEntanglingLayers", joined(steps), width, weights)

    weights = _RNG.uniform(-3, 3, (layers, width))
    links = _ring([controlled(X)] * (1 if width == 2 else width), width)
    steps = [[_each(rotation("X", angle) for angle in layer), *links] for layer in weights]
    _layered("BasicEntanglerLayers", joined(steps), width, weights)

    features = _RNG.uniform(-3, 3, width)
    first = _each(rotation("Y", angle) for angle in features)
    _layered("AngleEmbedding", [first], width, features, rotation="Y")

    pairs = [(i, j) for i in range(width) for j in range(i + 1, width)]
    steps = [_each(rotation("Z", angle) @ HADAMARD for angle in features)]
    steps += [on(rotation("ZZ", features[i] * features[j]), (i, j), width) for i, j in pairs]
    _layered("IQPEmbedding", steps * 2, width, features, n_repeats=2)

    weights = _RNG.uniform(-3, 3, (layers, width - 1, 2))
    steps = [
        on(_each(rotation("Y", angle) for angle in angles) @ controlled(Z), pair, width)
        for layer in weights
        for pair, angles in zip(_bricks(width), layer, strict=True)
    ]
    _layered("SimplifiedTwoDesign", [first, *steps], width, features, weights)

    links = {1: 0, 2: 1}.get(width, width)
    weights = _RNG.uniform(-3, 3, (layers, links + width))
    encode = _each([rotation("X", features[0]), *[HADAMARD] * (width - 1)])
    steps = [
        [
            encode,
            *_ring([rotation("ZZ", a) for a in layer[:links]], width),
            _each(rotation("Y", a) for a in layer[links:]),
        ]
        for layer in weights
    ]
    _layered("QAOAEmbedding", [*joined(steps), encode], width, features[:1], weights)

for width, layers in [(2, 1), (3, 13)]:
    weights = _RNG.uniform(-3, 3, (layers, 2 * width - 1))
    steps = [
        [
            _each(rotation("Z", angle) for angle in layer[:width]),
            *(
                on(ROTATIONS["IsingXY"](-2 * a), pair, width)
                for pair, a in zip(_bricks(width), layer[width:], strict=True)
            ),
        ]
        for layer in weights
    ]
    _layered("ParticleConservingU2", joined(steps), width, weights)

    # The manual's matrix has the other sign of the phase than its circuit, which is kept.
    weights = _RNG.uniform(-3, 3, (layers, width - 1, 2))
    steps = [
        on(
            block_diag(
                1,
                [
                    [np.cos(b), np.exp(-1j * a) * np.sin(b)],
                    [np.exp(1j * a) * np.sin(b), -np.cos(b)],
                ],
                1,
            ),
            pair,
            width,
        )
        for layer in weights
        for pair, (a, b) in zip(_bricks(width), layer, strict=True)
    ]
    _layered("ParticleConservingU1", steps, width, weights)

_FILLED, _FILL = np.array([1, 1, 0, 0]), pauli("XXII")
for layers in (1, 24):
    weights = _RNG.uniform(-3, 3, (layers, 1, 2))
    steps = [
        ROTATIONS["OrbitalRotation"](b)
        @ ROTATIONS["DoubleExcitation"](a)
        @ ROTATIONS["OrbitalRotation"](PI)
        for ((a, b),) in weights
    ]
    _layered("GateFabric", [_FILL, *steps], 4, weights, init_state=_FILLED, include_pi=True)
for width in (2, 4):
    CASES[f"FermionicSingleExcitation/{width}"] = unitary(
        lambda w, x: qml.FermionicSingleExcitation(x, w),
        excitation(0.7, [0], [width - 1], width),
        0.7,
    )
CASES["FermionicDoubleExcitation"] = unitary(
    lambda w, x: qml.FermionicDoubleExcitation(x, wires1=w[:3], wires2=w[3:]),
    excitation(0.7, [2, 0], [4, 3], 5),
    0.7,
)
CASES["AllSinglesDoubles"] = unitary(
    lambda w, x: qml.AllSinglesDoubles(x, w, _FILLED, [[w[0], w[2]]], [w]),
    on(ROTATIONS["SingleExcitation"](0.3), (0, 2), 4) @ ROTATIONS["DoubleExcitation"](0.7) @ _FILL,
    np.array([0.3, 0.7]),
)
CASES["UCCSD"] = unitary(
    lambda w, x: qml.UCCSD(x, w, [w[:3]], [[w[:2], w[2:]]], _FILLED),
    excitation(0.3, [0], [2], 4) @ excitation(0.7, [1, 0], [3, 2], 4) @ _FILL,
    np.array([0.3, 0.7]),
)
CASES["ArbitraryUnitary"] = unitary(
    lambda w, x: qml.ArbitraryUnitary(x, w),
    rotation("Z", 3) @ rotation("Y", 2) @ rotation("X", 1),
    np.array([1, 2, 3]),
)
CASES["ArbitraryStatePreparation"] = unitary(
    lambda w, x: qml.ArbitraryStatePreparation(x, w),
    rotation("Y", 2) @ rotation("X", 1),
    np.array([1, 2]),
)


def _iqp(wires, weights):
    size = range(2) if "wires" in inspect.signature(qml.IQP).parameters else 2
    op = qml.IQP(weights, size, [[[0]], [[0, 1]]], True)
    qml.QueuingManager.remove(op)
    moved = op.map_wires(dict(enumerate(wires)))
    qml.QueuingManager.append(moved)
    return moved


CASES["IQP"] = unitary(
    _iqp,
    rotation("XX", 1.4) @ rotation("XI", 0.6) @ rotation("YX", PI / 2),
    np.array([0.3, 0.7]),
)
CASES["AngleEmbedding/bytes"] = unitary(
    lambda w, x: qml.AngleEmbedding(x, w), rotation("X", 200), np.array([200], "uint8")
)
CASES["IQPEmbedding/bytes"] = unitary(
    lambda w, x: qml.IQPEmbedding(x, w),
    rotation("ZZ", 600) @ kron(rotation("Z", 20) @ HADAMARD, rotation("Z", 30) @ HADAMARD),
    np.array([20, 30], "uint8"),
)


_PAIRS = [([1, 0], [3, 2]), ([3, 2], [1, 0])]
_SINGLES = [([0], [2]), ([1], [3]), ([2], [0]), ([3], [1])]
weights = _RNG.uniform(-3, 3, (1, 6))
steps = [
    excitation(a, *move, 4)
    for a, move in zip(np.roll(weights[0], 2), _PAIRS + _SINGLES, strict=True)
]
_layered("kUpCCGSD", [_FILL, *steps], 4, weights, init_state=_FILLED)
