"""One or more uses of every PennyLane operator that has a registered rule."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pennylane as qml
from pennylane.ftqc import RotXZX
from scipy.stats import ortho_group, unitary_group

_RNG = np.random.default_rng(3)


@dataclass
class Case:
    """`make(*params)` applies the operator. It may assume that the wires in `zero` start in |0>."""

    wires: int
    make: Callable
    params: tuple = ()
    zero: tuple = ()
    allocates: int = 0
    result: Callable | None = None
    """The state that it prepares, where default.qubit cannot apply the operator."""


def _angles(*shape):
    return _RNG.uniform(-3, 3, shape) if shape else float(_RNG.uniform(-3, 3))


def _state(size):
    amplitudes = _RNG.normal(size=size) + 1j * _RNG.normal(size=size)
    return amplitudes / np.linalg.norm(amplitudes)


def _unitary(size):
    return unitary_group.rvs(size, random_state=_RNG)


def _simple(name, wires, *shapes, zero=False, **keywords):
    def make(*params):
        return getattr(qml, name)(*params, wires=range(wires), **keywords)

    params = tuple(_angles(*shape) if isinstance(shape, tuple) else shape for shape in shapes)
    return Case(wires, make, params, tuple(range(wires)) if zero else ())


def _hamiltonian(a=0.4, b=-0.7):
    return qml.dot([a, b, 0.2], [qml.X(0) @ qml.Z(1), qml.Y(1), qml.Z(0)])


def _lcu():
    return qml.Hamiltonian([0.4, -0.7, 0.2], [qml.X(0) @ qml.Z(1), qml.Y(1), qml.Z(0)])


def _select(entries, controls, partial=False):
    def make(x):
        ops = [qml.RY(x * (k + 1), 0) if k % 2 else qml.RZ(x + k, 0) for k in range(entries)]
        control, work = range(1, controls + 1), range(controls + 1, 2 * controls)
        return qml.Select(ops, control=control, work_wires=work, partial=partial)

    return Case(2 * controls, make, (_angles(),), tuple(range(controls + 1, 2 * controls)))


_FIXED = """CCZ CH CNOT CPhaseShift00 CPhaseShift01 CPhaseShift10 CRX CRY CRZ CRot CSWAP CY CZ
ControlledPhaseShift DoubleExcitation ECR FermionicSWAP
Hadamard ISWAP IsingXX IsingXY IsingYY IsingZZ OrbitalRotation PSWAP PauliX PauliY PauliZ
PhaseShift QubitCarry QubitSum RX RY RZ Rot S SISWAP SWAP SX SingleExcitation
SingleExcitationMinus SingleExcitationPlus T Toffoli U1 U2 U3"""

_BITS = np.array([[0, 1], [1, 1], [1, 0], [0, 0]])
_IQP_WIRES = 2 if qml.__version__ < "0.46" else range(2)
_HF = np.array([1, 1, 0, 0])
_MPS = [np.eye(2)[::-1] * np.array([0.6, 0.8]), np.eye(2)]

CASES = {
    name: _simple(name, getattr(qml, name).num_wires, *[()] * getattr(qml, name).num_params)
    for name in _FIXED.split()
} | {
    "AQFT": _simple("AQFT", 4, order=1),
    "Adder": Case(3, lambda: qml.Adder(3, [0, 1, 2])),
    "AllSinglesDoubles": _simple(
        "AllSinglesDoubles",
        4,
        (3,),
        zero=True,
        hf_state=_HF,
        singles=[[0, 2], [1, 3]],
        doubles=[[0, 1, 2, 3]],
    ),
    "AmplitudeAmplification": Case(
        2, lambda x: qml.AmplitudeAmplification(qml.RY(x, 0) @ qml.H(1), qml.CZ([0, 1]), 2), (0.7,)
    ),
    "AmplitudeAmplification/fixed point": Case(
        3,
        lambda: qml.AmplitudeAmplification(qml.H(0) @ qml.H(1), qml.CZ([0, 1]), 2, True, 2),
        zero=(2,),
    ),
    "AmplitudeEmbedding": _simple("AmplitudeEmbedding", 2, _state(4), zero=True),
    "AngleEmbedding": _simple("AngleEmbedding", 3, (3,), rotation="Y"),
    "ApproxTimeEvolution": Case(2, lambda t: qml.ApproxTimeEvolution(_lcu(), t, 2), (0.6,)),
    "ArbitraryStatePreparation": _simple("ArbitraryStatePreparation", 2, (6,)),
    "ArbitraryUnitary": _simple("ArbitraryUnitary", 2, (15,)),
    "BBQRAM": Case(
        7, lambda d: qml.BBQRAM(d, [0], [1, 2], [3, 4, 5, 6]), (_BITS[:2],), (1, 2, 3, 4, 5, 6)
    ),
    "BasicEntanglerLayers": _simple("BasicEntanglerLayers", 3, (2, 3)),
    "BasicEntanglerLayers/long": _simple("BasicEntanglerLayers", 3, (16, 3)),
    "BasisEmbedding": _simple("BasisEmbedding", 3, np.array([1, 0, 1]), zero=True),
    "BasisRotation": Case(3, lambda u: qml.BasisRotation(range(3), u), (_unitary(3),)),
    "BasisRotation/real": Case(
        3, lambda u: qml.BasisRotation(range(3), u), (ortho_group.rvs(3, random_state=_RNG),)
    ),
    "BasisState": _simple("BasisState", 3, np.array([1, 0, 1]), zero=True),
    "ChangeOpBasis": Case(2, lambda x: qml.change_op_basis(qml.CRX(x, [0, 1]), qml.T(1)), (0.4,)),
    "CommutingEvolution": Case(
        2,
        lambda t: qml.CommutingEvolution(
            qml.Hamiltonian([1.0, -0.5], [qml.X(0) @ qml.Y(1), qml.Y(0) @ qml.X(1)]), t
        ),
        (0.6,),
    ),
    "ControlledQubitUnitary": _simple(
        "ControlledQubitUnitary", 3, _unitary(2), control_values=[0, 1]
    ),
    "ControlledQubitUnitary/two targets": _simple("ControlledQubitUnitary", 3, _unitary(4)),
    "ControlledSequence": Case(3, lambda x: qml.ControlledSequence(qml.RX(x, 2), [0, 1]), (0.4,)),
    "CosineWindow": _simple("CosineWindow", 3, zero=True),
    "DiagonalQubitUnitary": _simple("DiagonalQubitUnitary", 3, np.exp(1j * _angles(8))),
    "Evolution": Case(2, lambda t: qml.evolve(0.3 * qml.X(0) @ qml.Y(1), t), (0.6,)),
    "Exp": Case(2, lambda t: qml.exp(qml.X(0) @ qml.Y(1), 1j * t), (0.6,)),
    "FABLE": _simple("FABLE", 3, _angles(2, 2) / 4),
    "FermionicDoubleExcitation": Case(
        5, lambda x: qml.FermionicDoubleExcitation(x, wires1=[0, 1, 2], wires2=[3, 4]), (0.4,)
    ),
    "FermionicSingleExcitation": _simple("FermionicSingleExcitation", 3, ()),
    "FlipSign": Case(3, lambda: qml.FlipSign([1, 0, 0], range(3))),
    "GQSP": Case(2, lambda a: qml.GQSP(qml.RX(0.3, 1), a, control=0), (_angles(3, 3),)),
    "GateFabric": _simple("GateFabric", 4, (1, 1, 2), zero=True, init_state=_HF, include_pi=True),
    "GlobalPhase": _simple("GlobalPhase", 1, ()),
    "GroverOperator": _simple("GroverOperator", 3),
    "HilbertSchmidt": Case(2, lambda x: qml.HilbertSchmidt([qml.RZ(x, 1)], [qml.H(0)]), (0.4,)),
    "HybridQRAM": Case(
        9, lambda d: qml.HybridQRAM(d, [0, 1], [2, 3], range(4, 9), 1), (_BITS,), tuple(range(2, 9))
    ),
    "IQP": Case(2, lambda w: qml.IQP(w, _IQP_WIRES, [[[0]], [[0, 1]]], True), (_angles(2),)),
    "IQPEmbedding": _simple("IQPEmbedding", 3, (3,), n_repeats=2),
    "Identity": _simple("Identity", 2),
    "IntegerComparator": _simple("IntegerComparator", 4, value=3),
    "IntegerComparator/less": _simple("IntegerComparator", 4, value=5, geq=False),
    "LabelledOp": Case(1, lambda x: qml.drawer.label(qml.RX(x, 0), "a"), (0.4,)),
    "LocalHilbertSchmidt": Case(
        4, lambda x: qml.LocalHilbertSchmidt([qml.CRY(x, [2, 3])], [qml.CZ([0, 1])]), (0.4,)
    ),
    "MPSPrep": Case(3, lambda *m: qml.MPSPrep(list(m), [0, 1], [2]), tuple(_MPS), (0, 1, 2)),
    "MarkedOp": Case(1, lambda x: qml.fourier.mark(qml.RX(x, 0), "a"), (0.4,)),
    "ModExp": Case(6, lambda: qml.ModExp([0, 1], [2, 3], 3, 4, [4, 5]), zero=(4, 5)),
    "MottonenStatePreparation": _simple("MottonenStatePreparation", 3, _state(8), zero=True),
    "MultiControlledX": _simple("MultiControlledX", 4, control_values=[1, 0, 1]),
    "MultiControlledX/borrowed": Case(7, lambda: qml.MultiControlledX(range(5), work_wires=[5, 6])),
    "MultiControlledX/one zeroed": Case(
        7,
        lambda: qml.MultiControlledX(range(6), work_wires=[6], work_wire_type="zeroed"),
        zero=(6,),
    ),
    "MultiRZ": _simple("MultiRZ", 3, ()),
    "MultiplexerStatePreparation": _simple("MultiplexerStatePreparation", 2, _state(4), zero=True),
    "Multiplier": Case(4, lambda: qml.Multiplier(3, [0, 1], 4, [2, 3]), zero=(2, 3)),
    "OutAdder": Case(6, lambda: qml.OutAdder([0, 1], [2, 3], [4, 5])),
    "OutMultiplier": Case(6, lambda: qml.OutMultiplier([0, 1], [2, 3], [4, 5])),
    "OutPoly": Case(5, lambda: qml.OutPoly(lambda x, y: x * y + 1, [[0, 1], [2]], [3, 4])),
    "PCPhase": _simple("PCPhase", 3, (), dim=3),
    "ParticleConservingU1": _simple(
        "ParticleConservingU1", 2, (1, 1, 2), zero=True, init_state=[1, 0]
    ),
    "ParticleConservingU2": _simple(
        "ParticleConservingU2", 2, (1, 3), zero=True, init_state=[1, 0]
    ),
    "PauliRot": _simple("PauliRot", 4, (), pauli_word="XIYZ"),
    "Permute": Case(4, lambda: qml.Permute([2, 0, 3, 1], range(4))),
    "PhaseAdder": Case(3, lambda: qml.PhaseAdder(3, [0, 1, 2])),
    "Pow": Case(2, lambda x: qml.pow(qml.CRX(x, [0, 1]), 3), (0.4,)),
    "Pow/root": Case(1, lambda: qml.pow(qml.X(0), 0.5)),
    "Pow/of a template": Case(2, lambda: qml.pow(qml.QFT([0, 1]), 3)),
    "PrepSelPrep": Case(4, lambda: qml.PrepSelPrep(_hamiltonian(), [2, 3])),
    "Prod": Case(2, lambda x: qml.RX(x, 0) @ qml.CNOT([0, 1]) @ qml.T(1), (0.4,)),
    "QAOAEmbedding": _simple("QAOAEmbedding", 3, (2,), _angles(1, 6)),
    "QFT": _simple("QFT", 3),
    "QROM": Case(5, lambda d: qml.QROM(d, [0, 1], [2, 3], [4]), (_BITS,), (2, 3, 4)),
    "QROM/swaps": Case(6, lambda d: qml.QROM(d, [0, 1], [2, 3], [4, 5]), (_BITS,), (2, 3, 4, 5)),
    "QSVT": Case(
        2,
        lambda x: qml.QSVT(
            qml.CRY(0.3, [1, 0]), [qml.PCPhase(x * k, 2, [0, 1]) for k in (1, 2, 3)]
        ),
        (0.4,),
    ),
    "QuantumMonteCarlo": Case(
        4,
        lambda: qml.QuantumMonteCarlo(np.array([0.3, 0.7]), lambda i: 0.2 + i / 2, [0, 1], [2, 3]),
    ),
    "QuantumPhaseEstimation": Case(
        3, lambda x: qml.QuantumPhaseEstimation(qml.RX(x, 0), estimation_wires=[1, 2]), (0.4,)
    ),
    "QubitUnitary": _simple("QubitUnitary", 1, _unitary(2)),
    "QubitUnitary/two wires": _simple("QubitUnitary", 2, _unitary(4)),
    "QubitUnitary/three wires": _simple("QubitUnitary", 3, _unitary(8)),
    "Qubitization": Case(4, lambda: qml.Qubitization(_hamiltonian(), [2, 3])),
    "Reflection": Case(2, lambda x: qml.Reflection(qml.H(0) @ qml.RY(0.3, 1), x), (0.4,)),
    **{f"Select/{n} of 16": _select(n, 4) for n in (2, 3, 6, 11, 16)},
    "Select/partial": _select(4, 2, partial=True),
    "SelectOnlyQRAM": Case(4, lambda d: qml.SelectOnlyQRAM(d, [0, 1], [2, 3]), (_BITS,), (2, 3)),
    "SelectPauliRot": Case(3, lambda a: qml.SelectPauliRot(a, [0, 1], 2, "Y"), (_angles(4),)),
    "SemiAdder": Case(7, lambda: qml.SemiAdder([0, 1], [2, 3, 4], [5, 6]), zero=(5, 6)),
    "SimplifiedTwoDesign": _simple("SimplifiedTwoDesign", 3, (3,), _angles(2, 2, 2)),
    "SimplifiedTwoDesign/long": _simple("SimplifiedTwoDesign", 3, (3,), _angles(12, 2, 2)),
    "StatePrep": _simple("StatePrep", 2, _state(4), zero=True),
    "StronglyEntanglingLayers": _simple("StronglyEntanglingLayers", 3, (2, 3, 3)),
    "StronglyEntanglingLayers/long": _simple("StronglyEntanglingLayers", 3, (6, 3, 3)),
    "SubroutineOp": Case(2, lambda x: _subroutine.operator(x, wires=[1, 0]), (0.4,)),
    "SumOfSlatersPrep": Case(
        3,
        lambda c: qml.SumOfSlatersPrep(c, range(3), (1, 6)),
        (_state(2),),
        (0, 1, 2),
        allocates=4,
        result=lambda c: c @ np.eye(8)[[1, 6]],
    ),
    "Superposition": Case(
        4,
        lambda c: qml.Superposition(c, [[1, 1, 1], [0, 1, 0], [0, 0, 0]], [0, 1, 2], 3),
        (_state(3),),
        (0, 1, 2, 3),
    ),
    "TemporaryAND": Case(3, lambda: qml.TemporaryAND([0, 1, 2], (0, 1)), zero=(2,)),
    "TmpPauliRot": Case(
        2, lambda x: qml.ops.qubit.special_unitary.TmpPauliRot(x, "XY", [0, 1]), (0.4,)
    ),
    "TrotterProduct": Case(2, lambda t: qml.TrotterProduct(_hamiltonian(), t, 3, 4), (0.6,)),
    "TrotterProduct/coefficients": Case(
        2, lambda a, t: qml.TrotterProduct(_hamiltonian(a), t, 2, 1, False), (0.3, 0.6)
    ),
    "UCCSD": _simple(
        "UCCSD", 4, (2,), zero=True, s_wires=[[0, 1, 2]], d_wires=[[[0, 1], [2, 3]]], init_state=_HF
    ),
    "kUpCCGSD": _simple("kUpCCGSD", 4, (1, 6), zero=True, init_state=_HF),
    "RotXZX": Case(1, lambda *angles: RotXZX(*angles, 0), (0.4, 0.5, 0.6)),
}

_LATER = {
    "FFQRAM": Case(3, lambda a: qml.FFQRAM(a, range(3), ["00", "11"]), (np.array([0.6, 0.8]),)),
    "Incrementer": Case(5, lambda: qml.Incrementer([0, 1, 2], [3, 4]), zero=(3, 4)),
    "OutSquare": Case(8, lambda: qml.OutSquare([0, 1], [2, 3, 4], [5, 6, 7]), zero=(5, 6, 7)),
    "PartialUnaryStatePreparation": Case(
        5,
        lambda: qml.PartialUnaryStatePreparation(np.array([0.6, 0.8j]), range(3), (1, 6), [3, 4]),
        zero=tuple(range(5)),
        result=lambda: np.array([0.6, 0.8j]) @ np.eye(32)[[4, 24]],
    ),
    "SignedOutMultiplier": Case(
        12,
        lambda: qml.SignedOutMultiplier([0, 1], [2, 3], [4, 5, 6, 7], range(8, 12), True),
        zero=(0, 2, *range(4, 12)),  # default.qubit is wrong for negative numbers: see the audit.
    ),
    "SignedOutSquare": Case(
        9, lambda: qml.SignedOutSquare([0, 1], [2, 3, 4], range(5, 9)), zero=(5, 6, 7, 8)
    ),
}
"""Operators that PennyLane 0.46 adds."""
CASES |= {name: case for name, case in _LATER.items() if hasattr(qml, name)}


@qml.templates.Subroutine
def _subroutine(x, wires):
    qml.RX(x, wires[0])
    qml.CNOT(wires)
