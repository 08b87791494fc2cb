"""The gates that need no definition: those of stdgates.inc, and of qelib1.inc as Qiskit has it.

Each is one of PennyLane's operators, perhaps inverted and under controls, or a few such gates.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import pi
from typing import Any, TypeAlias

Step: TypeAlias = tuple[str, Sequence[Any], Sequence[int]]
"""A standard gate's name, its parameters, and the positions of its qubits."""


@dataclass(frozen=True)
class Standard:
    """A gate whose first qubits control `base`: PennyLane's name, or a function giving steps."""

    base: str | Callable[..., list[Step]]
    parameters: int = 0
    targets: int = 1
    controls: int = 0
    is_inverted: bool = False

    @property
    def qubits(self) -> int:
        return self.controls + self.targets


def _phased_u(theta: Any, phi: Any, lam: Any, gamma: Any) -> list[Step]:
    return [("u3", (theta, phi, lam), (0,)), ("gphase", (gamma,), ())]


def _specified_u(theta: Any, phi: Any, lam: Any) -> list[Step]:
    return _phased_u(theta, phi, lam, theta / 2)


def _on_target(target: int, *items: str | int) -> list[Step]:
    """Gates on one qubit, where a number stands for a CNOT from that qubit."""
    return [("cx", (), (i, target)) if isinstance(i, int) else (i, (), (target,)) for i in items]


def _relative_toffoli() -> list[Step]:
    return _on_target(2, "h", "t", 1, "tdg", 0, "t", 1, "tdg", "h")


def _relative_c3x() -> list[Step]:
    outer = ("h", "t", 2, "tdg", "h")
    return _on_target(3, *outer, 0, "t", 1, "tdg", 0, "t", 1, "tdg", *outer)


def _named(gate: Standard, *names: str) -> dict[str, Standard]:
    return dict.fromkeys(names, gate)


STANDARD_GATES = {
    "gphase": Standard("GlobalPhase", 1, targets=0),
    "id": Standard("Identity"),
    "u0": Standard(lambda _: [("id", (), (0,))], 1),
    **{name: Standard(name.upper()) for name in ("x", "y", "z", "h", "s", "t", "sx")},
    **{f"{name}dg": Standard(name.upper(), is_inverted=True) for name in ("s", "t", "sx")},
    **{f"c{name}": Standard(name.upper(), controls=1) for name in ("y", "z", "h", "sx")},
    **{name: Standard(name.upper(), 1) for name in ("rx", "ry", "rz")},
    **{f"c{name}": Standard(name.upper(), 1, controls=1) for name in ("rx", "ry", "rz")},
    **_named(Standard("PhaseShift", 1), "p", "phase", "u1"),
    **_named(Standard("PhaseShift", 1, controls=1), "cp", "cphase", "cu1"),
    **_named(Standard("U3", 3), "U", "u", "u3"),
    "u2": Standard(lambda phi, lam: [("u3", (pi / 2, phi, lam), (0,))], 2),
    "cu3": Standard("U3", 3, controls=1),
    "cu": Standard(_phased_u, 4, controls=1),
    **_named(Standard("X", controls=1), "cx", "CX"),
    "ccx": Standard("X", controls=2),
    "c3x": Standard("X", controls=3),
    "c4x": Standard("X", controls=4),
    "ccz": Standard("Z", controls=2),
    "c3sqrtx": Standard("SX", controls=3),
    "swap": Standard("SWAP", targets=2),
    "cswap": Standard("SWAP", targets=2, controls=1),
    "rxx": Standard("IsingXX", 1, targets=2),
    "rzz": Standard("IsingZZ", 1, targets=2),
    "rccx": Standard(_relative_toffoli, targets=3),
    "rc3x": Standard(_relative_c3x, targets=4),
}


def _phase_on(first: int, second: int) -> Standard:
    """A phase on one state of two qubits."""
    flips: list[Step] = [("x", (), (k,)) for k, bit in enumerate((first, second)) if not bit]
    return Standard(lambda angle: [*flips, ("cp", (angle,), (0, 1)), *flips], 1, targets=2)


def _about(steps: list[Step], *axes: Any) -> list[Step]:
    """These gates, with each qubit's X axis turned by an angle towards its Y axis."""
    before: list[Step] = [("rz", (-axis,), (k,)) for k, axis in enumerate(axes)]
    after: list[Step] = [("rz", (axis,), (k,)) for k, axis in enumerate(axes)]
    return [*before, *steps, *after]


_BOTH = (0, 1)
_ISWAP: list[Step] = [("s", (), (0,)), ("s", (), (1,)), ("cz", (), _BOTH), ("swap", (), _BOTH)]
_ECR: list[Step] = [("s", (), (0,)), ("sx", (), (1,)), ("cx", (), _BOTH), ("x", (), (0,))]
_BRAKET_NAMES = {
    **{"i": "id", "si": "sdg", "ti": "tdg", "v": "sx", "vi": "sxdg", "cv": "csx", "cnot": "cx"},
    **{"ccnot": "ccx", "phaseshift": "p", "cphaseshift": "cp", "xx": "rxx", "zz": "rzz"},
}


def _phased_swap(angle: Any) -> list[Step]:
    cx: Step = ("cx", (), _BOTH)
    return [cx, ("p", (angle,), (1,)), cx, ("swap", (), _BOTH)]


BRAKET_GATES = {
    **{theirs: STANDARD_GATES[ours] for theirs, ours in _BRAKET_NAMES.items()},
    **{f"cphaseshift{a}{b}": _phase_on(a, b) for a, b in ((0, 0), (0, 1), (1, 0))},
    "yy": Standard("IsingYY", 1, targets=2),
    "xy": Standard(lambda t: [("xx", (-t / 2,), _BOTH), ("yy", (-t / 2,), _BOTH)], 1, targets=2),
    "iswap": Standard(lambda: _ISWAP, targets=2),
    "pswap": Standard(_phased_swap, 1, targets=2),
    "ecr": Standard(lambda: [*_ECR, ("gphase", (-pi / 4,), ())], targets=2),
    "prx": Standard(lambda t, axis: _about([("rx", (t,), (0,))], axis), 2),
    "gpi": Standard(lambda axis: _about([("x", (), (0,))], axis), 1),
    "gpi2": Standard(lambda axis: _about([("rx", (pi / 2,), (0,))], axis), 1),
    "ms": Standard(lambda a, b, t: _about([("xx", (t,), _BOTH)], a, b), 3, targets=2),
}
"""Those that Amazon Braket writes with no definition and no `include`."""

STEPS = {**BRAKET_GATES, **STANDARD_GATES}
"""The gates that a `Step` may name."""

SPECIFIED_U = Standard(_specified_u, 3)
"""`U` with the phase that the specification of version 3 gives it, and Qiskit does not."""

DISPUTED = frozenset({"U", "u2", "u3"})
"""The gates whose global phase in the specification of version 3 is not Qiskit's."""
