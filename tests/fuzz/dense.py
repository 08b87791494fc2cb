"""Statements of few kinds of gate on few wires, in which the optimiser finds much to merge."""

from dataclasses import replace

from tests.fuzz import matrices, operators
from tests.fuzz.language import Gate, listed

_CLIFFORDS = ["Hadamard", "S", "SX", "PauliX", "PauliY", "PauliZ", "CNOT", "CZ", "CY", "SWAP"]
_PALETTES = [
    [*_CLIFFORDS, "ISWAP", "T", "T", "T", "RZ", "RX", "RY", "PhaseShift", "IsingZZ", "IsingXX"],
    ["CNOT", "CNOT", "PauliX", "T", "T", "RZ", "S", "CZ", "SWAP", "CCZ", "ControlledPhaseShift"],
    ["Toffoli", "Toffoli", "CCZ", "CCZ", "CNOT", "PauliX", "Hadamard", "T"],
    ["CCZ", "CCZ", "CCZ", "CCZ", "CNOT", "PauliX", "PauliY", "T"],
    ["Toffoli", "CNOT", "PauliX", "CSWAP", "CH", "CRZ", "CRX", "CRY", "SWAP", "T", "CY", "CZ"],
    ["Hadamard", "S", "T", "RZ", "RX", "PauliX"],
]


def gates(scope, fewest=1, most=6):
    """A run of gates, of which some are controlled, inverted, or on wires that an integer picks."""
    palette = [n for n in scope.one_of(*_PALETTES) if matrices.GATES[n][0] <= len(scope.wires)]
    angles = [scope.angle() for _ in range(2)]
    made = []
    for name in scope.random.choices(palette, k=scope.random.randint(fewest, most)):
        width, count, _ = matrices.GATES[name]
        wires = scope.moving_wires(width)
        gate = operators.named(name, wires, [scope.one_of(*angles) for _ in range(count)])
        rest = scope.without(wires)
        if scope.chance(0.04) and width == 2 and count:
            gate = _pauli_rotation(scope, wires, gate.angles)
        if scope.chance(0.25):
            gate = operators.adjoint_of(gate)
        if scope.chance(0.06) and rest.wires and set(wires) <= set(scope.wires):
            controls = rest.some_wires(1, 3)
            gate = operators.control_of(gate, controls, list(map(str, scope.bits(len(controls)))))
        made.append(gate)
    return made


def _pauli_rotation(scope, wires, angles):
    word = "".join(scope.random.choices("IXYZZ", k=len(wires)))
    text = f"qml.PauliRot({{}}, {word!r}, wires={listed(wires)})"
    return Gate(text, wires, lambda angle: matrices.rotation(word, angle), angles)


def around(scope, middle):
    """Some statements between gates and their mirror image, or their inverse."""
    first = gates(scope, 1, 3)
    undoes = scope.chance(0.5)
    last = [operators.adjoint_of(gate) if undoes else replace(gate) for gate in reversed(first)]
    return [*first, *middle, *last]


def product_state(scope):
    """Gates that take each wire from |0> to 0, to 1, or to a superposition."""
    for wire in scope.wires:
        for name in scope.one_of([], ["PauliX"], ["PauliX"], ["Hadamard"], ["Hadamard", "T"]):
            yield operators.named(name, [wire])
