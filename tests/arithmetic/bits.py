"""A simulator of reversible tapes on many basis states at once, and the gates that it knows."""

import pennylane as qml

from benchmarks.arithmetic_operators import REVERSIBLE

GATES = REVERSIBLE


def run(tape, states):
    """Each state maps wires to bits, and others start at 0. Every AND and release is checked."""
    every = (1 << len(states)) - 1
    wires = {}
    for lane, state in enumerate(states):
        for wire, bit in state.items():
            wires[wire] = wires.get(wire, 0) | bit << lane

    def product(labels, values):
        result = every
        for label, value in zip(labels, values, strict=True):
            result &= wires.get(label, 0) ^ (0 if value else every)
        return result

    for op in tape.operations:
        name, labels = op.name, op.wires.labels
        if name in ("Allocate", "Deallocate"):
            assert not any(wires.pop(label, 0) for label in labels), "a released wire is dirty"
            continue
        *controls, target = labels
        if name == "SWAP":
            wires[target], wires[labels[0]] = wires.get(labels[0], 0), wires.get(target, 0)
            continue
        if name in ("PauliX", "CNOT", "Toffoli"):
            values = [1] * len(controls)
        else:
            assert name in (*GATES, "MultiControlledX"), name
            base = op.base if name.startswith("Adjoint") else op
            values = base.hyperparameters["control_values"]
        assert name != "TemporaryAND" or not wires.get(target), "an AND's target is dirty"
        wires[target] = wires.get(target, 0) ^ product(controls, values)
        assert name != "Adjoint(TemporaryAND)" or not wires[target], "an AND is left dirty"
    assert not any(isinstance(wire, qml.wires.DynamicWire) for wire in wires)
    return [{w for w, bits in wires.items() if bits >> lane & 1} for lane in range(len(states))]


def spelled(values):
    """The bits of some registers, each a sequence of wires with the most significant first."""
    return {
        wire: value >> place & 1
        for register, value in values
        for place, wire in enumerate(reversed(register))
    }


def ones(state):
    return {wire for wire, bit in state.items() if bit}


def toffolis(tape):
    return sum(op.name in ("Toffoli", "TemporaryAND") for op in tape.operations)
