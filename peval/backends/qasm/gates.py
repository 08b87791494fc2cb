"""How the gates of `stdgates.inc` and `qelib1.inc` spell PennyLane's, global phase included.

`U`, `u2`, `u3` and `cu` are never used: the specification and Qiskit give them different phases.
"""

from itertools import groupby
from math import tau
from typing import NamedTuple

from peval.ir.gate_table import meaning_of
from peval.ir.nodes import Kind

_TARGETS = {
    "x": ("PauliX", "CNOT", "Toffoli", "MultiControlledX"),
    "y": ("PauliY", "CY"),
    "z": ("PauliZ", "CZ", "CCZ"),
    "h": ("Hadamard", "CH"),
    "s": ("S",),
    "t": ("T",),
    "sx": ("SX",),
    "swap": ("SWAP", "CSWAP"),
    "rx": ("RX", "CRX"),
    "ry": ("RY", "CRY"),
    "rz": ("RZ", "CRZ"),
    "p": ("PhaseShift", "U1", "ControlledPhaseShift"),
    "gphase": ("GlobalPhase",),
    "id": ("Identity",),
}
_TARGET_OF = {base: target for target, bases in _TARGETS.items() for base in bases}
_INVERSES = {"s": "sdg", "t": "tdg", "sx": "inv @ sx"}
_CONTROLLED = {"cx", "ccx", "cy", "cz", "ch", "cswap", "crx", "cry", "crz", "cp"}
_VERSION_2 = {"p": "u1", "cp": "cu1"} | {
    name: name
    for name in "x y z h s sdg t tdg rx ry rz cx ccx cy cz ch crz gphase id".split()  # noqa: SIM905
}
"""Only the `qelib1.inc` of the version 2 paper, which every reader has. Qiskit's is longer."""


class Spelling(NamedTuple):
    """How a kind of gate is applied."""

    name: str
    """With its modifiers."""
    wires: tuple[int, ...]
    """The positions of the gate's wires that it takes."""
    negates: bool = False
    """Whether the angle is minus the gate's parameter."""
    needs_4_pi: bool = False
    """Whether it is a controlled rotation of version 3, which 2π more turns into another gate."""


def standard_spelling(kind: Kind, version: int) -> Spelling | None:
    """The gate's spelling in a version's standard library, if it has one."""
    if kind.name == "Barrier":
        return Spelling("barrier", tuple(range(kind.num_wires)))
    meaning, name = meaning_of(kind), _TARGET_OF.get(kind.base)
    if meaning is None or name is None or (meaning.controls and name in ("gphase", "id")):
        return None
    negates = not meaning.is_fixed and kind.adjoint != (name == "gphase")
    needs_4_pi = bool(meaning.controls) and name in ("rx", "ry", "rz")
    wires = () if name == "gphase" else tuple(range(kind.num_wires))
    name = _INVERSES.get(name, name) if kind.adjoint else name
    if all(meaning.controls) and (joined := "c" * len(meaning.controls) + name) in _CONTROLLED:
        name = joined
    else:
        for value, run in groupby(reversed(meaning.controls)):
            count = len(list(run))
            name = f"{'ctrl' if value else 'negctrl'}{f'({count})' * (count > 1)} @ {name}"
    if version == 2:
        return Spelling(_VERSION_2[name], wires, negates) if name in _VERSION_2 else None
    return Spelling(name, wires, negates, needs_4_pi)


def within_one_turn(name: str, angle: float) -> tuple[str, float]:
    """A controlled rotation that is right whether or not its reader takes the angle modulo 2π.

    The specification does, and so does Microsoft's reader. Qiskit does not.
    """
    if abs(angle) >= tau:
        return f"pow(2) @ {name}", angle / 2
    return (f"inv @ {name}", -angle) if angle < 0 else (name, angle)


def standard_names(version: int) -> list[str]:
    """PennyLane's names for the gates that have a spelling, for choosing rules that reach them."""
    absent = (
        {"MultiControlledX", "SX", "SWAP", "CSWAP", "CCZ", "CRX", "CRY"} if version == 2 else ()
    )
    names = [name for name in _TARGET_OF if name not in absent]
    names += [f"Adjoint({name})" for name in names]
    if version == 3:
        names += [f"C({name})" for name in names if "GlobalPhase" not in name and "Id" not in name]
    return names
