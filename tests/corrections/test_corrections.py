"""Each correction to PennyLane: that peval is right, and that PennyLane still needs it.

If a test whose name has `still` fails, the fault is mended upstream. List the version in `MENDED`,
and remove the correction once no supported version has the fault.
"""

from contextlib import suppress

import jax
import numpy as np
import pennylane as qml
import pytest

import peval
from tests.audit.checks import CASES, GATE_SET, NO_RULE, distance, error, modified
from tests.audit.oracles import HADAMARD, controlled, pauli, rotation
from tests.support import ROTATIONS, gate_counts, repeat, tape_mode

WITNESSES = {
    "two-qubit synthesis": "QubitUnitary/two, weak",
    "rounded matrices": "QubitUnitary/two, decimals",
    "controlled synthesis": "ControlledQubitUnitary/[1, 1], nearly minus one",
    "Givens rotations": "BasisRotation/nearly one",
    "adjoint basis change": "ChangeOpBasis/another last part",
    "controlled basis change": "ChangeOpBasis/undone but for a phase",
    "one-term evolution": "Evolution/one term",
    "small weights": "Evolution/a small weight, for long",
    "identity term": "CommutingEvolution/an identity term",
    "full modular register": "PhaseAdder/5 modulo 7",
    "polynomial": "OutPoly/negative, modulo 3",
    "spare work wires": "ModExp/2 modulo 3",
    "wide exponentiation": "ModExp/18446744073709551619 modulo 4",
    "negative comparison": "IntegerComparator/at least -3",
    "three rows": "QROM/3 rows, 2+1+3 wires",
    "unary iteration": "Select/11 of 16 with 3",
    "Möttönen angles": "StatePrep/single precision",
    "multiplexer angles": "MultiplexerStatePreparation/single precision",
    "one Slater determinant": "SumOfSlatersPrep/[5]",
    "tensor types": "MPSPrep/real, then complex",
    "canonical form": "MPSPrep/two sites, not canonical",
    "mapped wires": "IQP",
    "no controls": "FlipSign/[1]",
    "whole float power": "ISWAP/to the 3.0",
    "huge power": "CRY/to a power of 64 bits",
    "short integers": "CRZ/a byte",
}
if hasattr(qml, "Incrementer"):
    WITNESSES |= {
        "top carry": "Incrementer/3 with 0",
        "borrowed carries": "Incrementer/controlled, with borrowed wires",
        "signed product": "SignedOutMultiplier/into 5 zeros",
        "one unary term": "PartialUnaryStatePreparation/[5]",
    }
MENDED = {"0.46": {"unary iteration", "mapped wires", "hyperparameters"}}

FAULTY_FORMS = {"adjoint basis change": "adjoint", "controlled basis change": "controlled"}
FAULTY_RULES = {"controlled synthesis": qml.list_decomps(qml.ControlledQubitUnitary)[0]}
"""For a fault in a rule that is not the cheapest."""


def is_mended(fault):
    return any(qml.__version__ >= version and fault in names for version, names in MENDED.items())


def specialized(function, *args, **options):
    return peval.specialize(lambda *args: function(*args) and None, *args, **options)


@pytest.mark.parametrize("fault", WITNESSES)
def test_peval_is_right(fault):
    case = CASES[WITNESSES[fault]]
    form = FAULTY_FORMS.get(fault, "plain")
    assert error(case, form, rule=FAULTY_RULES.get(fault)) < case.tolerance


@pytest.mark.parametrize("fault", [fault for fault in WITNESSES if fault != "no controls"])
@pytest.mark.filterwarnings("ignore")
def test_tape_mode_is_still_wrong_or_raises(fault):
    case, form = CASES[WITNESSES[fault]], FAULTY_FORMS.get(fault, "plain")
    name = WITNESSES[fault].partition("/")[0]
    fixed = {name: FAULTY_RULES[fault]} if fault in FAULTY_RULES else {}
    options = {"gate_set": GATE_SET, "num_work_wires": case.allocates, "fixed_decomps": fixed}
    found = np.inf
    with suppress(
        ValueError, TypeError, OverflowError, KeyError, qml.exceptions.DecompositionError
    ):
        found = distance(
            case, form, tape_mode(lambda: modified(case, form, *case.params), **options)
        )
    assert (found < case.tolerance) == is_mended(fault)


def test_flip_sign_still_controls_on_no_wires():
    (rule,) = qml.list_decomps(qml.FlipSign)
    (gate,) = qml.tape.make_qscript(rule)(wires=qml.wires.Wires(0), arr_bin=(1,))
    assert gate.name == "C(PauliZ)"


def test_wide_integers_are_still_lost():
    k = 2**56 * 2 // 3 | 1
    first = qml.PhaseAdder(k, range(56)).decomposition()[0]
    assert abs(np.exp(1j * first.data[0]) + 1) > 1e-3
    with pytest.raises(OverflowError):
        qml.BasisState(2**69, range(70))
    with pytest.raises((OverflowError, TypeError)):
        qml.PCPhase(0.3, 2**65 + 1, range(66)).decomposition()
    with pytest.raises((OverflowError, TypeError)):
        qml.Multiplier(3, range(70), None, range(70, 140))
    with pytest.raises(TypeError):
        qml.OutPoly(lambda x: 2**69 * x, [[0]], range(1, 71))
    with pytest.raises(TypeError):
        _ = qml.SumOfSlatersPrep(np.array([0.6, 0.8]), range(64), (2**63 + 1, 5)).resource_params


def test_a_power_of_a_pauli_is_still_multiplied_out():
    assert qml.pow(qml.X(0), 33).pauli_rep is not None


def test_a_product_of_gates_is_still_multiplied_out():
    assert len(qml.prod(*(qml.SWAP([i, i + 5]) for i in range(5))).pauli_rep) == 4**5


def test_a_multiplier_of_many_bits_swaps_its_registers():
    gate_set = {"SWAP", "QFT", "Adjoint(QFT)", "ControlledSequence", "Adjoint(ControlledSequence)"}
    program = specialized(
        lambda: qml.Multiplier(3, range(70), None, range(70, 140)), gate_set=gate_set
    )
    assert program.resources().gates["SWAP"] == 70


def test_special_unitary_still_decomposes_into_itself_when_traced():
    names = []

    def decompose(weights):
        names.extend(op.name for op in qml.SpecialUnitary(weights, 0).decomposition())

    jax.make_jaxpr(decompose)(np.ones(3))
    assert "SpecialUnitary" in names


@pytest.mark.parametrize(
    "name", ["IntegerComparator/below 8", "MultiplexerStatePreparation/a phase", "SpecialUnitary"]
)
def test_operators_whose_matrix_or_decomposition_fails(name):
    case = CASES[name]
    assert error(case, "controlled", optimize=True) < case.tolerance
    assert error(case, "plain", known=False) < case.tolerance


@pytest.mark.parametrize(
    ("transform", "ops"),
    [
        (qml.transforms.merge_rotations, lambda: [qml.RX(1, 0), qml.RX(jax.numpy.array(0.5), 0)]),
        (qml.transforms.single_qubit_fusion, lambda: [qml.H(0)]),
        (qml.transforms.unitary_to_rot, lambda: [qml.QubitUnitary(np.diag([1, 1j]), 0)]),
    ],
)
def test_pennylanes_transforms_still_change_the_matrix(transform, ops):
    tape = qml.tape.QuantumScript(ops())
    (changed,), _ = transform(tape)
    assert not np.allclose(qml.matrix(changed, [0]), qml.matrix(tape, [0]))


def test_global_phase_still_decomposes_to_nothing():
    assert qml.GlobalPhase(0.3).decomposition() == []


def test_a_global_phase_whose_rule_does_not_apply_is_not_dropped():
    with pytest.raises(peval.PevalError, match="No rule takes GlobalPhase"):
        specialized(
            lambda: qml.GlobalPhase(0.3), gate_set={"X"}, fixed_decomps={qml.GlobalPhase: NO_RULE}
        )


def test_entangling_layers_still_use_positions_under_capture():
    (rule,) = qml.list_decomps(qml.StronglyEntanglingLayers)
    qml.capture.enable()
    closed = jax.make_jaxpr(lambda w: rule(w, [5, 6], (1,), qml.CNOT))(np.ones((1, 2, 3)))
    tape = qml.tape.plxpr_to_tape(closed.jaxpr, closed.consts, np.ones((1, 2, 3)))
    assert [int(wire) for wire in tape.operations[-1].wires] == [1, 0]


def test_rolled_entangling_layers_act_on_their_own_wires():
    case = CASES["StronglyEntanglingLayers/3 wires, 153 weights"]
    assert error(case, "plain", known=False) < case.tolerance


@pytest.mark.parametrize(
    "fault", ["two-qubit synthesis", "controlled synthesis", "Givens rotations"]
)
def test_a_run_time_matrix_compiles_to_the_right_state(fault):
    case = CASES[WITNESSES[fault]]
    start = np.exp(1j * np.arange(2**case.width)) / np.sqrt(2**case.width)

    @qml.qnode(qml.device("lightning.qubit", wires=case.width))
    def circuit(matrix):
        qml.StatePrep(start, range(case.width))
        case.make(list(range(case.width)), matrix)
        return qml.state()

    fixed = {"ControlledQubitUnitary": FAULTY_RULES[fault]} if fault in FAULTY_RULES else {}
    program = peval.specialize(circuit, *case.params, gate_set=ROTATIONS, fixed_decomps=fixed)
    np.testing.assert_allclose(program.run(*case.params), case.after @ start, atol=1e-9)


@pytest.mark.parametrize(
    ("label", "cnots"),
    [("nearly a flip", 0), ("weak", 2), ("nearly a CNOT", 2), ("decimals", 2), ("three weak", 3)],
)
def test_a_matrix_that_pennylane_misses_gets_the_fewest_cnots(label, cnots):
    (matrix,) = CASES[f"QubitUnitary/two, {label}"].params
    program = specialized(lambda: qml.QubitUnitary(matrix, [0, 1]), gate_set=ROTATIONS)
    assert program.resources().gates.get("CNOT", 0) == cnots


@pytest.mark.parametrize("matrix", [[[1, 1], [0, 1]], np.eye(4) * 2, np.full((2, 2), np.nan)])
def test_a_matrix_that_is_not_unitary_is_refused(matrix):
    wires = range(len(matrix) // 2)
    with pytest.raises(peval.PevalError, match=r"not unitary|not finite"):
        specialized(lambda: qml.QubitUnitary(np.array(matrix), wires), gate_set=ROTATIONS)


def test_an_exponential_that_is_not_unitary_is_refused():
    with pytest.raises(peval.PevalError, match="not unitary"):
        specialized(lambda: qml.exp(qml.X(0), 0.3 + 1j), gate_set=ROTATIONS)


def _loop(x):
    qml.for_loop(3)(lambda i: qml.RY(x * i, 1) and None)()


CANCELLING = {
    "by default": lambda x: (qml.RY(x, 1), None),
    "a loop": lambda x: (lambda: _loop(x), None),
    "an adjoint": lambda x: (qml.adjoint(qml.RY(x, 1)), qml.RY(x, 1)),
    "its own inverse": lambda x: (qml.H(1) @ qml.CNOT([1, 2]), qml.CNOT([1, 2]) @ qml.H(1)),
    "another order": lambda x: (qml.H(1) @ qml.X(2), qml.H(1) @ qml.X(2)),
    "a negated angle": lambda x: (qml.RY(0.3, 1), qml.RY(-0.3, 1)),
    "other gates": lambda x: (qml.Z(1), qml.S(1) @ qml.S(1)),
}


@pytest.mark.parametrize("parts", CANCELLING.values(), ids=CANCELLING)
def test_outer_parts_that_cancel_are_not_controlled(parts):
    def circuit(x):
        first, last = parts(x)
        qml.ctrl(qml.change_op_basis(first, qml.RX(x, 1), last), 0)

    gate_set = {"RY", "H", "X", "Z", "S", "CNOT", "CRX"}
    tape = peval.specialize(circuit, 0.4, gate_set=gate_set).tape(0.4)
    assert [op.name for op in tape.operations if 0 in op.wires] == ["CRX"]


@pytest.mark.parametrize(
    "wrap", [lambda op: op, lambda op: op @ qml.I(0), lambda op: qml.pow(op, 1)]
)
@pytest.mark.parametrize("steps", [2, None])
def test_outer_parts_need_not_cancel_where_a_loops_wire_meets_another(steps, wrap):
    def step(i):
        first, last = qml.H(i) @ qml.S(1), qml.H(i) @ qml.adjoint(qml.S(1))
        qml.ctrl(wrap(qml.change_op_basis(first, qml.X(1), last)), 2)

    program = specialized(lambda n: repeat(steps or n)(step)(), 2, gate_set=ROTATIONS)
    one, phase, flip = np.eye(2), np.diag([1, 1j]), pauli("X")
    apart = np.kron(one, phase.conj() @ flip @ phase)
    together = np.kron(one, HADAMARD @ phase.conj() @ flip @ HADAMARD @ phase)
    found = qml.matrix(program.tape(2), [2, 0, 1])
    np.testing.assert_allclose(found, controlled(together @ apart), atol=1e-12)


def test_a_change_of_basis_by_controlled_code_takes_wires_that_are_chosen_at_run_time():
    def circuit(a, b):
        def flip():
            qml.ctrl(lambda: qml.X(b), a)()

        qml.ctrl(qml.change_op_basis(flip, qml.ctrl(qml.Z(b), a) @ qml.S(b)), 2)

    tape = specialized(circuit, 0, 1, gate_set=ROTATIONS).tape(0, 1)
    wanted = controlled(np.diag([1, 1j, -1j, 1]))
    np.testing.assert_allclose(qml.matrix(tape, [2, 0, 1]), wanted, atol=1e-12)


def test_a_table_of_odd_length_still_gets_unary_iteration():
    rows = np.random.default_rng(0).integers(0, 2, (31, 2))

    def toffolis(rows):
        make = lambda: qml.QROM(rows, range(5), [5, 6], range(7, 13))  # noqa: E731
        return gate_counts(specialized(make, gate_set=GATE_SET).tape())["Toffoli"]

    assert toffolis(rows) == toffolis(np.vstack([rows, [[0, 0]]]))


class Turn(qml.operation.Operation):
    resource_keys = frozenset()

    def __init__(self, angle, wires, axis="X"):
        super().__init__(angle, wires=wires)
        self.hyperparameters["axis"] = axis

    @property
    def resource_params(self):
        return {}


@qml.register_resources({qml.RX: 1, qml.RY: 1}, exact=False)
def turn(angle, wires, axis="X"):
    getattr(qml, f"R{axis}")(angle, wires)


@pytest.mark.parametrize(
    ("modify", "matrix"),
    [
        (lambda op: op, rotation("Y", 0.3)),
        (qml.adjoint, rotation("Y", -0.3)),
        (lambda op: qml.adjoint(qml.adjoint(op)), rotation("Y", 0.3)),
        (lambda op: qml.pow(op, 3), rotation("Y", 0.9)),
        (lambda op: qml.pow(qml.pow(qml.adjoint(op), 2), 1), rotation("Y", -0.6)),
        (lambda op: qml.pow(qml.pow(op, 2), 3), rotation("Y", 1.8)),
        (lambda op: qml.adjoint(qml.pow(op, 2)), rotation("Y", -0.6)),
        (lambda op: qml.ctrl(qml.pow(op, 2), 0), controlled(rotation("Y", 0.6))),
    ],
)
def test_a_rule_gets_the_hyperparameters_of_an_operator_with_no_resource_keys(modify, matrix):
    options = {"gate_set": ROTATIONS, "fixed_decomps": {Turn: turn}}
    tape = specialized(lambda: modify(Turn(0.3, 1, "Y")), **options).tape()
    np.testing.assert_allclose(qml.matrix(tape, sorted(tape.wires)), matrix, atol=1e-12)


def test_tape_mode_still_leaves_those_hyperparameters_out():
    tape = tape_mode(lambda: Turn(0.3, 1, "Y"), gate_set=ROTATIONS, fixed_decomps={Turn: turn})
    assert (tape.operations[0].name == "RY") == is_mended("hyperparameters")
