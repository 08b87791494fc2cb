"""The gates of PennyLane's quantum Fourier transform."""

import math
from collections.abc import Hashable, Sequence

from peval.core.values import Known
from peval.ir.nodes import Gate
from peval.operators.kinds import OperatorKind
from peval.operators.make_gate import make_gate


def transform(_: OperatorKind, __: Sequence[Known], wires: Sequence[Hashable]) -> list[Gate]:
    """A Hadamard on each wire with a phase for each later one, and then the wires reversed."""
    hadamard = make_gate("Hadamard", [0], None).kind
    phase = make_gate("ControlledPhaseShift", [0, 1], None, Known.of(0.0)).kind
    swap = make_gate("SWAP", [0, 1], None).kind
    angles = [(Known.of(2 * math.pi * 2**-i),) for i in range(2, len(wires) + 1)]
    gates = []
    for place, target in enumerate(wires):
        gates.append(Gate(hadamard, (), (target,)))
        later = zip(angles, wires[place + 1 :], strict=False)
        gates += [Gate(phase, angle, (control, target)) for angle, control in later]
    return gates + [Gate(swap, (), (wires[i], wires[-1 - i])) for i in range(len(wires) // 2)]
