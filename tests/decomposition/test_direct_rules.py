"""Direct rules give the gates that PennyLane's own rules give when they are run, bit for bit."""

import itertools
from collections import Counter

import numpy as np
import pennylane as qml
import pytest
from pennylane.decomposition import adjoint_resource_rep, resource_rep

import peval
from benchmarks.jobs import qrom_state_preparation, qubitized_qpe
from peval.decomposition.declared_counts import declared_counts
from peval.decomposition.direct import DirectRules
from peval.operators import _pennylane as private
from tests import support
from tests.support import CLIFFORD_T, ROTATIONS, TOFFOLI
from tests.tiers import SWEEP, one_in

WITH_ANDS = CLIFFORD_T | {"RZ", "Toffoli", "TemporaryAND", "Adjoint(TemporaryAND)"}


def described(op):
    base = op.base if op.name.startswith("Adjoint(") else op
    values = [bool(value) for value in base.hyperparameters.get("control_values", ())]
    return op.name, [np.asarray(value).tobytes() for value in op.data], op.wires.labels, values


@pytest.fixture
def compare(monkeypatch):
    """Asserts that both ways give one circuit, and returns the rules that were written directly."""
    write = DirectRules.write

    def gates(circuit, args, options):
        program = peval.specialize(circuit, *args, cache=False, **options)
        return [described(op) for op in program.tape(*args).operations]

    def compared(circuit, *args, **options):
        written = Counter()

        def spy(self, route, request):
            run = write(self, route, request)
            written[route.rule.name] += run is not None
            return run

        monkeypatch.setattr(DirectRules, "write", spy)
        direct = gates(circuit, args, options)
        monkeypatch.setattr(DirectRules, "write", lambda *_: None)
        assert direct == gates(circuit, args, options)
        assert direct
        monkeypatch.undo()
        return +written

    return compared


def modified(function, is_adjoint):
    return lambda: qml.adjoint(function()) if is_adjoint else function()


@pytest.mark.parametrize("is_adjoint", [False, True])
@pytest.mark.parametrize("wires", [[0], [1, 0], ["a", 3, "b"], range(13)], ids=len)
def test_qft(compare, wires, is_adjoint):
    written = compare(modified(lambda: qml.QFT(wires), is_adjoint), gate_set=ROTATIONS | {"H"})
    assert any("_qft_decomposition" in name for name in written)


def test_qft_is_the_discrete_fourier_transform():
    tape = peval.specialize(lambda: qml.QFT(range(6)), gate_set=ROTATIONS).tape()
    support.assert_close(qml.matrix(tape, range(6)), np.fft.ifft(np.eye(64), norm="ortho"))


def lookup(rows, width, address_bits, work_wires, clean=True, dtype=int):
    table = np.random.default_rng(rows).integers(2, size=(rows, width)).astype(dtype)
    wires = iter(itertools.count())
    registers = [list(itertools.islice(wires, n)) for n in (address_bits, width, work_wires)]
    return table, lambda: qml.QROM(table, *registers, clean=clean)


SHAPES = [
    (rows, width, bits, work, clean, is_adjoint)
    for rows, width, bits in [(8, 5, 3), (13, 4, 4), (9, 6, 5), (32, 3, 5), (48, 2, 6), (37, 1, 6)]
    for work in (0, 1, bits - 1, bits - 1 + width, bits + 3 * width)
    for clean, is_adjoint in [(True, False), (False, True), (True, True)]
]


@pytest.mark.parametrize("shape", one_in(11, SHAPES, SWEEP), ids=str)
def test_qrom(compare, shape):
    *sizes, is_adjoint = shape
    compare(modified(lookup(*sizes)[1], is_adjoint), gate_set=WITH_ANDS)


@pytest.mark.parametrize("rows", one_in(9, range(5, 41), SWEEP))
def test_qrom_of_any_length(compare, rows):
    bits = (rows - 1).bit_length()
    written = compare(lookup(rows, 12, bits, bits - 1)[1], gate_set=TOFFOLI)
    assert written["_qrom_decomposition"] == written["_select_decomp_unary"] == 1


def test_qrom_that_swaps_rows(compare):
    written = compare(lookup(64, 4, 6, 8)[1], gate_set=WITH_ANDS)
    assert written["_qrom_decomposition"] == written["_select_decomp_unary"] == 1


@pytest.mark.parametrize("dtype", [bool, np.uint8, float])
def test_qrom_of_other_types(compare, dtype):
    compare(lookup(16, 6, 4, 3, dtype=dtype)[1], gate_set=TOFFOLI)


def test_qrom_loads_each_row():
    table, qrom = lookup(13, 5, 4, 3)

    def circuit():
        for wire in range(4):
            qml.H(wire)
        qrom()
        return qml.state()

    wanted = np.zeros(2**12)
    for address in range(16):
        row = int("".join(map(str, table[address])), 2) if address < len(table) else 0
        wanted[address << 8 | row << 3] = 1 / 4
    support.assert_close(support.compiled(circuit, 12, gate_set=TOFFOLI)(), wanted)


def test_qrom_refuses_a_late_entry_that_is_no_bit():
    table, qrom = lookup(16, 6, 4, 3)
    table[-1, 0] = 2
    with pytest.raises(peval.PevalError, match="0s and 1s"):
        peval.specialize(qrom, gate_set=TOFFOLI)


@qml.register_resources({qml.Y: 1})
def flips_by_y(state, wires, **_):
    for bit, wire in zip(state, wires, strict=True):
        qml.cond(bit == 1, qml.Y)(wire)


@pytest.mark.parametrize(
    "options",
    [
        {"gate_set": {"Select"}},
        {"gate_set": WITH_ANDS | {"C(BasisState)"}},
        {"gate_set": WITH_ANDS, "fixed_decomps": {qml.BasisState: flips_by_y}},
        {"gate_set": WITH_ANDS, "max_expansion": 1},
        {"gate_set": WITH_ANDS, "stopping_condition": lambda op: op.name == "Select"},
        {"gate_set": {"RX"}, "strict": False, "max_expansion": 2},
    ],
    ids=["select", "row", "rule", "depth", "stop", "lax"],
)
def test_qrom_keeps_the_operators_that_options_may_see(compare, options):
    assert "_qrom_decomposition" not in compare(lookup(16, 6, 4, 3)[1], **options)


def test_table_is_stored_and_read_back(tmp_path):
    _, qrom = lookup(32, 6, 5, 4)
    cold, warm = (peval.specialize(qrom, gate_set=TOFFOLI, cache=tmp_path) for _ in range(2))
    assert warm.explain().retraces == 0 < cold.explain().retraces
    assert warm.mlir() == cold.mlir()
    assert warm.verify().passed


def test_state_by_lookups(compare):
    written = compare(qrom_state_preparation.build(5, 10), gate_set=WITH_ANDS, num_work_wires=None)
    assert written["adjoint(_select_decomp_unary)"]


@pytest.mark.parametrize(
    ("sites", "bits", "model", "work_wires"),
    [
        (2, 3, "hubbard", None),
        pytest.param(2, 7, "hubbard", None, marks=SWEEP),
        pytest.param(3, 2, "heisenberg", 0, marks=SWEEP),
        pytest.param(3, 1, "heisenberg", 2, marks=SWEEP),
    ],
)
def test_qubitized_phase_estimation(compare, sites, bits, model, work_wires):
    circuit = qubitized_qpe.build(sites, bits, model)
    written = compare(circuit, gate_set=WITH_ANDS, num_work_wires=work_wires)
    assert written["controlled(_prepselprep_decomp)"]
    assert written["_qpe_decomp"] or written["QuantumPhaseEstimation.decomposition"]


def evolution(time):
    return qml.TrotterProduct(qml.X(0) @ qml.Z(1) + 0.5 * qml.Y(1), time, n=2)


STEPS = {
    "template": evolution,
    "fourier": lambda _: qml.QFT([0, 1]),
    "gate": lambda x: qml.IsingXX(x, [0, 1]),
    "one wire": lambda x: qml.AngleEmbedding([x], [0]),
    "power": lambda x: qml.pow(evolution(x), 2),
}


@pytest.mark.parametrize("name", one_in(5, STEPS, SWEEP))
@pytest.mark.parametrize("is_known", [True, False])
def test_phase_estimation(compare, name, is_known):
    def circuit(x):
        step = STEPS[name](0.3 if is_known else x)
        qml.QuantumPhaseEstimation(step, estimation_wires=range(2, 9))

    compare(circuit, 0.3, gate_set=ROTATIONS)


def test_phase_estimation_finds_the_phase():
    def circuit():
        qml.X(0)
        step = qml.AngleEmbedding([2 * np.pi * 74 / 128, 0.0], [0, 1], rotation="Z")
        qml.QuantumPhaseEstimation(step, estimation_wires=range(2, 9))
        return qml.probs(range(2, 9))

    support.assert_close(support.compiled(circuit, 9, gate_set=ROTATIONS)(), np.eye(128)[37])


ANGLES = [*np.random.default_rng(0).uniform(-7, 7, 10), 0.0, -0.0, np.pi, 1e-320, 1e300]
GATES = [
    "RX",
    "RY",
    "Rot",
    "U2",
    "U3",
    "PhaseShift",
    "CRX",
    "CRY",
    "CRZ",
    "CRot",
    "ControlledPhaseShift",
    "IsingXX",
    "IsingXY",
    "IsingZZ",
    "PSWAP",
    "SingleExcitation",
    "DoubleExcitation",
    "OrbitalRotation",
    "FermionicSWAP",
    "CPhaseShift01",
]


@pytest.mark.parametrize("name", one_in(7, GATES, SWEEP))
@pytest.mark.parametrize("number", [float, np.float64])
def test_many_angles(compare, name, number):
    gate = getattr(qml, name)

    def circuit():
        for angle in ANGLES:
            angles = [number(angle / (i + 1)) for i in range(gate.num_params)]
            gate(*angles, wires=range(gate.num_wires))
            qml.adjoint(gate(*angles, wires=range(gate.num_wires)))

    assert compare(circuit, gate_set={"RZ", "H", "CNOT"})


def test_users_rule_sees_each_angle():
    seen = []

    def circuit():
        for angle in ANGLES[:10]:
            qml.RZ(angle, 0)
            qml.RZ(-angle, 0)

    peval.specialize(circuit, gate_set=ROTATIONS - {"RZ"}, fixed_decomps={qml.RZ: noting(seen)})
    assert seen == [sign * angle for angle in ANGLES[:10] for sign in (1, -1)]


def noting(seen):
    @qml.register_resources({qml.RX: 1})
    def rule(angle, wires, **_):
        seen.append(angle)
        qml.RX(angle, wires)

    return rule


@pytest.mark.parametrize("work_wires", [None, pytest.param(0, marks=SWEEP)])
def test_controls_on_zero(compare, work_wires):
    def circuit():
        for values in itertools.product([0, 1], repeat=3):
            qml.ctrl(qml.X(3) @ qml.Z(4), range(3), values)
            qml.ctrl(qml.IsingXX(0.4, [4, 3]), range(3), values)

    written = compare(circuit, gate_set=WITH_ANDS, num_work_wires=work_wires)
    assert sum(written.values()) >= 14


@pytest.mark.parametrize("is_adjoint", [False, True])
@pytest.mark.parametrize(("entries", "bits"), [(5, 3), (8, 3), (5, 5), (9, 5), (17, 5), (64, 6)])
@pytest.mark.parametrize("entry", [resource_rep(qml.BasisState, num_wires=3), resource_rep(qml.X)])
def test_declared_counts_of_a_table(entry, entries, bits, is_adjoint):
    select = {
        "op_reps": (entry,) * entries,
        "num_control_wires": bits,
        "partial": False,
        "num_work_wires": bits + 1,
    }
    rep = (
        adjoint_resource_rep(qml.Select, select)
        if is_adjoint
        else resource_rep(qml.Select, **select)
    )
    rules = private.rule_lister({}, {})(rep)
    assert len(rules) == 3
    for rule in rules:
        stock = rule.compute_resources(**rep.params).gate_counts
        assert list(declared_counts(rule, rep.params).items()) == list(stock.items())
