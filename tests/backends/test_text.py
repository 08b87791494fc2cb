"""Our MLIR text, as Catalyst's own tool reads it and as its runtime runs it."""

import re
import subprocess

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest
from catalyst.utils.runtime_environment import get_cli_path

import peval
from peval.runtime.execute import compile_text
from tests.support import (
    PROGRAMS,
    ROTATIONS,
    assert_close,
    check_everywhere,
    load,
    qnode,
    repeat,
    spread,
)


def catalyst_tool(text, mlir_pass="symbol-dce"):
    """The text after the tool has verified it and run one pass."""
    command = [get_cli_path(), "--tool=opt", f"--catalyst-pipeline=only({mlir_pass})", "-o", "-"]
    done = subprocess.run(command, input=text, text=True, capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("name", PROGRAMS)
def test_catalyst_verifies_the_text(name):
    p = load(name)
    program = peval.specialize(qnode(p.circuit, p.WIRES), *p.ARGS, layout="shared", **p.OPTIONS)
    assert "quantum.alloc" in catalyst_tool(program.mlir())


def rule_resources(text):
    """For each function with `resources`, its counts by name and its allocated qubits."""
    found = {}
    for name, rest in re.findall(r"func\.func \w* ?@(\w+)(.*resources = .*)", text):
        operations = rest.partition("operations = ")[2]
        counts = {}
        for key, count in re.findall(r'("[^"]+"|\w+) = (\d+) : i64', operations):
            counts[key.strip('"')] = int(count)
        found[name] = counts, int(re.search(r"num_alloc_qubits = (\d+)", rest)[1])
    return found


def coarse(named):
    """The coarse spelling, worked out from the text of a named ID."""
    if "{" not in named:
        return named
    name, params, wires = re.match(r"(.*?)\{(.*?)\}\{(.*?)\}", named).groups()
    width = sum(map(int, re.findall(r":(\d+)", wires)))
    return f"{name}({width},{params.count('[')})"


def test_resources_attribute_agrees_with_catalysts_pass():
    @qml.register_resources({qml.CNOT: 2, qml.RZ: 1}, work_wires={"zeroed": 1}, exact=False)
    def through_a_wire(angle, wires, **_):
        with qml.allocate(1, restored=True) as work:
            qml.CNOT([wires[0], work[0]])
            qml.RZ(angle, work[0])
            qml.CNOT([wires[0], work[0]])

    def circuit(x):
        for wire in range(2):
            qml.Toffoli([wire, 2, 3])
            qml.CRot(x, 0.2, 0.3, [wire, 2])
            qml.U1(x, wire)
        return qml.probs(wires=[0])

    options = {
        "gate_set": {"Hadamard", "T", "Adjoint(T)", "CNOT", "RZ", "RY"},
        "fixed_decomps": {qml.U1: through_a_wire},
        "num_work_wires": 1,
    }
    text = peval.specialize(qnode(circuit, 4), 0.1, layout="shared", **options).mlir()
    ours = rule_resources(text)
    bare = re.sub(r", resources = \{.*\}\}\} \{$", "} {", text, flags=re.MULTILINE)
    theirs = rule_resources(catalyst_tool(bare, "register-decomp-rule-resource"))
    assert len(ours) >= 3 and "resources" not in bare
    assert 'target_gate = "Toffoli{}{wires:3}{}"' in text
    for name, (counts, allocated) in ours.items():
        is_named = any("{" in key for key in theirs[name][0])  # Later versions spell them as we do.
        spelled = {key if is_named else coarse(key): count for key, count in counts.items()}
        assert (spelled, allocated) == theirs[name]


@pytest.mark.parametrize("angle", [0.1, -0.0, 1e-310, 1e300, np.pi, np.nextafter(1, 2), np.inf])
def test_floats_are_exact(angle):
    def function(x):
        return jnp.where(x, angle, 1.0), jnp.where(x, jnp.array([angle, 2.0]), 1.0)

    scalar, vector = peval.specialize(function, True, gate_set=ROTATIONS).run(True)
    assert np.float64(angle).tobytes() == scalar.tobytes() == vector[0].tobytes()
    text = peval.specialize(lambda: qml.RX(angle, 0), gate_set=ROTATIONS).mlir()
    (literal,) = re.findall(r"arith.constant (\S+) : f64", catalyst_tool(text))
    assert (np.uint64(int(literal, 16)).view(float) if "x" in literal else float(literal)) == angle


def test_users_names_stay_text():
    name = 'we"ird\\ {name}\n π %0 @x'
    odd = type(
        name, (qml.operation.Operation,), {"decomposition": lambda op: [qml.X(op.wires)] * 3}
    )

    def circuit():
        odd(0), odd(1)
        return qml.probs()

    circuit.__name__ = name
    for gate_set in ({odd}, {"X"}):
        program = peval.specialize(qnode(circuit, 2), gate_set=gate_set, layout="shared")
        assert "we\\22ird" in catalyst_tool(program.mlir())
        assert_close(program.run(), np.eye(4)[3])


def test_classical_arithmetic():
    def circuit(x, n):
        spread(2)
        _, partial_sums = jax.lax.scan(lambda total, a: (total + a, total), 0.0, jnp.tanh(x))
        qml.CRX(jnp.linalg.norm(partial_sums) + jnp.sort(x)[n % 3], [0, 1])
        qml.RY(jax.lax.cond(n > 1, jnp.exp, jnp.cos, x @ x), 1)
        qml.RZ(jax.random.uniform(jax.random.key(n)), 0)
        repeat(n)(lambda i: qml.IsingZZ(jnp.angle(jnp.exp(1j * x[i % 3])), [0, 1]))()
        return qml.state()

    check_everywhere(circuit, 2, np.array([0.3, -0.2, 0.1]), 4)


def test_gates_with_their_own_operations():
    def circuit(x):
        spread(3)
        qml.MultiRZ(x, [0, 2])
        qml.PauliRot(x, "XZY", [1, 0, 2])
        qml.PCPhase(x, 3, [0, 1])
        qml.QubitUnitary(qml.matrix(qml.CRY(0.4, [0, 1])), [2, 0])
        qml.ctrl(qml.adjoint(qml.IsingXX(x, [0, 1])), 2, [0])
        qml.ctrl(qml.GlobalPhase(x), [0, 1], [0, 1])
        qml.MultiControlledX([0, 1, 2], [0, 1])
        return qml.state()

    gate_set = ROTATIONS | {"MultiRZ", "PauliRot", "PCPhase", "QubitUnitary", "MultiControlledX"}
    gate_set |= {"C(Adjoint(IsingXX))", "C(GlobalPhase)"}
    program = check_everywhere(circuit, 3, 0.3, gate_set=gate_set, layouts=("flat", "table"))
    assert "quantum.paulirot" in catalyst_tool(program.mlir())


def test_what_cannot_be_lowered_is_named():
    def circuit(x):
        qml.RX(jax.pure_callback(np.sin, x, x), 0)

    with pytest.raises(peval.PevalError, match="pure_callback has no MLIR"):
        peval.specialize(circuit, 0.3, gate_set=ROTATIONS).mlir()


def test_compiler_failure_carries_the_diagnostic():
    text = peval.specialize(lambda: qml.RX(0.1, 0), gate_set=ROTATIONS).mlir()
    with pytest.raises(peval.PevalError, match=r"(?s)\[compiler\].*quantum\.costum"):
        compile_text(text.replace("custom", "costum"), "jit_lambda", [])


def test_runtime_failure_is_an_error():
    program = peval.specialize(qnode(lambda w: (qml.X(w), qml.state())[1], 2), 0, gate_set={"X"})
    with pytest.raises(peval.PevalError, match="runtime stopped"):
        program.run(7)
