"""The function that `from_qasm` gives: what it takes and returns, and where it can be called."""

import inspect
import subprocess
import sys
import warnings

import cloudpickle
import jax
import numpy as np
import pennylane as qml
import pytest

import peval
from peval.cache.fingerprint import Fingerprinter
from tests.qasm.reading_support import V2, as_python, gates, run
from tests.tiers import SWEEP

CLIFFORD_T = {"H", "S", "T", "CNOT", "GlobalPhase"}
TELEPORT = """input float theta; qubit[3] q; bit[2] c;
    for int i in [1:4] ry(theta / 4) q[0];
    h q[1]; cx q[1], q[2]; cx q[0], q[1]; h q[0];
    for int i in [0:1] c[i] = measure q[i];
    if (c[1]) { x q[2]; if (c == 3) z q[2]; } else { rz(pi * c[0]) q[2]; }
    h q[2]; reset q[0];"""


def teleported(device, **keywords):
    function = peval.from_qasm(TELEPORT)

    @qml.qnode(qml.device(device, wires=3 if device != "default.qubit" else None), **keywords)
    def circuit(theta):
        function(theta)
        return qml.expval(qml.Z(2))

    return circuit


@pytest.mark.parametrize("method", ["deferred", "tree-traversal"])
def test_in_a_plain_qnode(method):
    assert teleported("default.qubit", mcm_method=method)(0.7) == pytest.approx(np.sin(0.7))


def test_a_plain_qnode_is_differentiable():
    circuit = teleported("default.qubit")
    assert qml.grad(circuit)(qml.numpy.array(0.7)) == pytest.approx(np.cos(0.7))


@pytest.mark.parametrize(
    "compile_",
    [
        peval.qjit,
        pytest.param(qml.qjit, marks=SWEEP),
        pytest.param(lambda circuit: qml.qjit(circuit, capture=True), marks=SWEEP),
        pytest.param(lambda circuit: qml.qjit(circuit, autograph=True), marks=SWEEP),
        pytest.param(lambda circuit: peval.qjit(circuit, autograph=True), marks=SWEEP),
    ],
)
def test_in_a_compiled_qnode(compile_):
    compiled = compile_(teleported("lightning.qubit"))
    assert [compiled(0.7) for _ in range(12)] == pytest.approx([np.sin(0.7)] * 12)


def test_statistics_of_outputs_on_a_tape():
    text = "qubit[2] q; output int n; x q[1]; h q[0]; bit[2] c = measure q; n = 3 * uint(c);"
    function = peval.from_qasm(text)

    @qml.qnode(qml.device("default.qubit", seed=1), mcm_method="one-shot", shots=40)
    def circuit():
        return qml.sample(function()["n"])

    assert set(np.ravel(circuit())) == {6, 9}


@pytest.mark.parametrize(
    ("code", "cause"),
    [("while (m) m = measure q;", "length of a loop"), ("if (m) reset q;", "A reset depends")],
)
def test_what_a_tape_cannot_hold(code, cause):
    function = peval.from_qasm(f"qubit q; bit m = measure q;\n{code}")
    with pytest.raises(peval.PevalError, match=f"(?s){cause}.*<qasm>:2.*peval.qjit"):
        qml.tape.make_qscript(function)()


def test_it_returns_the_bits_in_order_of_declaration():
    text = f"{V2}qreg q[2]; creg z[3]; creg a[1]; x q[1]; measure q[1] -> z[2]; if (z == 4) x q[0];"
    text += "measure q[0] -> a[0];"
    with qml.queuing.AnnotatedQueue() as queue:
        results = peval.from_qasm(text)()
    _, first, conditional, second = queue.queue
    assert results["z"][:2] == (0, 0) and results["z"][2].measurements == [first]
    assert conditional.meas_val.measurements == [first] and results["a"][0].measurements == [second]
    compiled = peval.specialize(peval.from_qasm(text)).run()
    assert list(compiled) == ["z", "a"] and as_python(compiled) == {"z": (0, 0, 1), "a": (1,)}
    assert peval.from_qasm("qubit q; int k = 1;")() is None


def test_repeat_until_success():
    text = """def flip(qubit q) -> bit { reset q; h q; return measure q; }
        qubit[2] q; output bit last; output bit done; while (!flip(q[0])) { x q[1]; x q[1]; }
        last = measure q[0]; for int i in [1:200] { if (flip(q[1])) break; } done = measure q[1];"""
    assert run(text) == {"last": 1, "done": 1}


def test_inputs_are_its_parameters():
    function = peval.from_qasm("input int n; input float lambda; output float r; r = n * lambda;")
    assert str(inspect.signature(function)) == "(n, lambda_)" and function.__name__ == "qasm"
    assert function(lambda_=0.5, n=3) == {"r": 1.5}
    for args, problem in [((0.5, 1), "'n' is int, and is given 0.5"), ((1,), "missing")]:
        with pytest.raises(peval.PevalError, match=problem):
            function(*args)


def test_the_device_has_idle_qubits_too():
    for text, counts in [("qubit[2] a; qubit[3] b; h a[0];", {"Hadamard": 1}), ("barrier $4;", {})]:
        resources = peval.specialize(peval.from_qasm(text), optimize=True).resources()
        assert (resources.qubits, dict(resources.gates)) == (5, counts)


@pytest.mark.parametrize("wires", [[7, 2, 4], ["a", "b", "c"]])
@pytest.mark.filterwarnings("ignore:The loop .* is unrolled")
def test_wires(wires):
    function = peval.from_qasm("qubit[3] q; for int i in [0:1] cx q[i], q[i + 1];", wires=wires)
    tape = peval.specialize(function).tape()
    assert [list(op.wires) for op in tape.operations] == [wires[:2], wires[1:]]
    with pytest.raises(peval.PevalError, match="3 qubits"):
        peval.from_qasm("qubit[3] q;", wires=wires[:2])


def test_under_pennylanes_modifiers_and_a_decorator():
    function = peval.from_qasm("qubit[3] q; for int i in [0:1] rx(i + 1) q[i];")
    modified = qml.ctrl(qml.adjoint(function), 3)
    wanted = qml.tape.QuantumScript([qml.CRX(-2, [3, 1]), qml.CRX(-1, [3, 0])])
    found = peval.specialize(modified).tape()
    np.testing.assert_allclose(*(qml.matrix(t, wire_order=range(4)) for t in (found, wanted)))
    decorated = peval.decompose(function, gate_set={"RX"})
    assert peval.specialize(decorated).resources().qubits == 3


def test_a_run_time_index_never_reaches_another_register():
    program = peval.specialize(peval.from_qasm("input int k; qubit[2] a; qubit b; x a[k];"), 0)
    assert program.tape(-1).operations == [qml.X(1)]
    with pytest.raises(peval.PevalError):
        program.run(2)


@pytest.mark.parametrize(
    ("code", "counts"),
    [
        ("for int i in [1:10**9] cx q[i % 3], q[3];", {"CNOT": 10**9}),
        ("for int i in [1:1000] for uint j in [0:2:2*10**6 - 1] t q[0];", {"T": 10**9}),
        ("gate g a { h a; t a; } pow(10**9) @ g q[0];", {"Hadamard": 10**9, "T": 10**9}),
        (
            "def f(qubit[4] q, int w) { h q[w]; } for int i in [1:10**9] f(q, i & 3);",
            {"Hadamard": 10**9},
        ),
        ("for int i in [0:10**9] { if (i == 3) break; h q[i]; }", {"Hadamard": 3}),
        ("int k = 0; while (k < 4) { h q[k]; k += 1; }", {"Hadamard": 4}),
        ("for int i in [0:3] h q[0:i];", {"Hadamard": 10}),
    ],
)
def test_loops_stay_rolled(code, counts):
    with warnings.catch_warnings(action="error", category=peval.PevalWarning):
        program = peval.specialize(peval.from_qasm(f"qubit[4] q; {code}"), gate_set=CLIFFORD_T)
    assert dict(program.resources().gates) == counts
    assert len(str(program.jaxpr)) < 4000


def test_a_table_in_a_loop_gives_known_angles():
    text = """qubit q; array[float[64], 3] a; for int i in [0:2] a[i] = pi / 2**(i + 1) * (i < 2);
        for int i in [1:3 * 10**8] { rz(a[i % 3]) q; h q; }"""
    counts = gates(text, gate_set=CLIFFORD_T, optimize=True)
    assert (counts["T"], counts["S"]) == (10**8, 10**8)


def test_a_wide_register_is_measured_in_a_loop():
    text = "qubit[2000] q; bit[2000] c; for int i in [0:1999] c[i] = measure q[i];"
    assert gates(text) == {"MidCircuitMeasure": 2000}


def test_a_loop_that_cannot_stay_rolled_says_why():
    text = "qubit[8] q;\nfor int i in [0:{}]\n cx q[0:i % 4], q[4:4 + i % 4];"
    with pytest.warns(
        peval.PevalWarning, match="loop at <qasm>:2 is unrolled. The length of a slice"
    ):
        assert gates(text.format(3)) == {"CNOT": 10}
    with pytest.raises(peval.PevalError, match=r"(?s)length of a slice.*too long.*<qasm>:3"):
        gates(text.format(10**9))


def test_explain_names_the_file(tmp_path):
    (path := tmp_path / "a.qasm").write_text("qubit[2] q;\ninput float x;\n\ncrz(x) q[0], q[1];")
    text = str(peval.specialize(peval.from_qasm(path), 0.1, gate_set={"RZ", "CNOT"}).explain())
    assert "a.qasm:2" in text and "a.qasm:4" in text and ".py" not in text


def test_fingerprints_tell_programs_apart(tmp_path):
    (path := tmp_path / "a.qasm").write_text('include "b.inc"; qubit q; g q;')
    found = []
    for gate in ("h", "t", "h"):
        (tmp_path / "b.inc").write_text(f"gate g a {{ {gate} a; }}")
        found.append(Fingerprinter().take(peval.from_qasm(path)))
    assert found[0] == found[2] != found[1] and found[0].problem is None


def test_it_can_be_sent_to_a_worker():
    function = peval.from_qasm("qubit[3] q; qubit r; for int i in [-1:0] x q[i];")
    copy = cloudpickle.loads(cloudpickle.dumps(function))
    assert peval.specialize(copy).tape().operations == [qml.X(2), qml.X(0)]


@pytest.mark.sweep
def test_under_jax_jit():
    function = peval.from_qasm(
        "input array[float[64], 2] w; qubit q; for float x in w rx(sin(x)) q;"
    )

    @jax.jit
    @qml.qnode(qml.device("default.qubit"))
    def circuit(w):
        function(w)
        return qml.expval(qml.Z(0))

    assert circuit(np.array([0.1, 0.2])) == pytest.approx(np.cos(np.sin([0.1, 0.2]).sum()))


@pytest.mark.sweep
def test_without_the_parser():
    script = """import sys; sys.modules["openqasm3"] = None
import peval; peval.specialize(lambda: None); peval.from_qasm("qubit q;")"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "[missing-dependency]" in done.stderr and "pip install 'openqasm3[parser]" in done.stderr
