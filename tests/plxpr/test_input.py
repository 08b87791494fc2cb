"""A plxpr is specialised as the function that it was captured from."""

import inspect
import re
import warnings
from functools import cache, partial

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest
from catalyst.jax_primitives import decomposition_rule
from catalyst.passes import graph_decomposition

import peval
from tests.fuzz import checking
from tests.fuzz.programs import random_case
from tests.plxpr.circuits import ARGS, CIRCUITS, WIRES
from tests.plxpr.helpers import as_function, captured
from tests.support import ROTATIONS, assert_close, qnode, simulate, spy_rule, undecomposed
from tests.tiers import seeds

every_circuit = pytest.mark.parametrize("name", CIRCUITS)


@cache
def plxpr_of(name, wide=True):
    return captured(qnode(CIRCUITS[name], WIRES), *ARGS, wide=wide)


def gates(program, *args):
    return [op.name for op in program.tape(*args).operations]


@every_circuit
@pytest.mark.parametrize("route", ["given", "evaluated", "static", "32 bits"])
def test_plxpr_gives_the_result_in_no_more_gates_than_the_function(name, route):
    plxpr = plxpr_of(name, route != "32 bits")
    static, args = ((0, 1), ()) if route == "static" else ((), ARGS)
    specialize = partial(peval.specialize, gate_set=ROTATIONS, static_argnums=static)
    program = specialize(as_function(plxpr) if route == "evaluated" else plxpr, *ARGS)
    wanted = undecomposed(CIRCUITS[name], WIRES + 1, *ARGS)
    tolerance = 1e-5 if route == "32 bits" else 1e-9
    assert_close(simulate(program.tape(*args), WIRES + 1), wanted, tolerance)
    assert set(program.resources().gates) <= {*ROTATIONS, "MidCircuitMeasure"}
    direct = specialize(qnode(CIRCUITS[name], WIRES), *ARGS)
    assert len(gates(program, *args)) <= len(gates(direct, *args))


@every_circuit
def test_plxpr_is_verified(name):
    assert peval.specialize(plxpr_of(name), gate_set=ROTATIONS).verify(*ARGS)


def test_verify_finds_a_wrong_rule_in_a_plxpr():
    wrong = qml.register_resources({qml.RZ: 1}, lambda angle, wires, **_: qml.RZ(angle, wires[1]))
    options = {"gate_set": ROTATIONS, "fixed_decomps": {qml.CRZ: wrong}}
    assert peval.specialize(plxpr_of("arithmetic"), **options).verify(*ARGS).failed


def test_rules_see_the_constants_and_loops_stay_rolled():
    def circuit(x):
        qml.PhaseShift(jnp.sqrt(4.0), 0)

        @qml.for_loop(10**9)
        def step(_):
            qml.PhaseShift(x, 0)

        step()
        return qml.state()

    seen = []
    options = {"gate_set": ROTATIONS, "fixed_decomps": {qml.PhaseShift: spy_rule(seen)}}
    program = peval.specialize(captured(qnode(circuit, 1), 0.1), 0.1, **options)
    assert program.resources().gates["RZ"] == 10**9 + 1
    assert seen == [2.0, None]


def doubled(x):
    qml.CRX(x, [0, 1])
    qml.CRX(x, [0, 1])
    return qml.expval(qml.Z(1))


@pytest.mark.parametrize("wrap", [lambda f: f, lambda f: lambda x: 2 * f(x)], ids=["qnode", "flow"])
@pytest.mark.parametrize("route", [lambda p: p, as_function], ids=["given", "evaluated"])
def test_transform_equations_are_carried_out(wrap, route):
    merged = qml.transforms.merge_rotations(qnode(doubled, 2))
    weights = dict.fromkeys(sorted(ROTATIONS), 1.0)
    inside = captured(wrap(qml.transforms.decompose(merged, gate_set=weights)), 0.3)
    assert peval.specialize(route(inside), 0.3).resources().gates["CNOT"] == 2
    outside = peval.specialize(route(captured(wrap(merged), 0.3)), 0.3, gate_set=ROTATIONS)
    assert outside.resources().gates["CNOT"] == 2


def test_pass_after_the_decomposition_is_left_for_catalyst():
    decomposed = qml.transforms.decompose(qnode(doubled, 2), gate_set=sorted(ROTATIONS))
    flow = captured(lambda x: 2 * qml.transforms.cancel_inverses(decomposed)(x), 0.3)
    assert '"cancel-inverses"' in peval.specialize(flow).mlir()


def test_options_replace_those_of_the_plxprs_decorator():
    plxpr = captured(qml.transforms.decompose(qnode(doubled, 2), gate_set=sorted(ROTATIONS)), 0.3)
    assert peval.specialize(plxpr, gate_set={"CRX"}).resources().gates == {"CRX": 2}


def test_catalyst_rule_in_a_plxpr():
    @decomposition_rule(op_type="Hadamard")
    def by_rotations(wire):
        qml.RY(np.pi / 2, wire)
        qml.X(wire)

    def circuit():
        by_rotations(int)
        qml.Hadamard(0)
        return qml.state()

    rules = {qml.Hadamard: by_rotations}
    decorate = graph_decomposition(gate_set=["RY", "PauliX"], fixed_decomps=rules)
    assert gates(peval.specialize(captured(decorate(qnode(circuit, 1))))) == ["RY", "PauliX"]


def tilted(x, y):
    qml.RY(y, 0)
    qml.CRX(x, [0, 1])
    return qml.expval(qml.Z(1))


def tilted_value(x, y):
    return jnp.cos(y / 2) ** 2 + jnp.sin(y / 2) ** 2 * jnp.cos(x)


DERIVATIVES = {
    "grad": lambda lib, f, x, y: lib.grad(f, argnums=1)(x, y),
    "closure": lambda lib, f, x, y: lib.jacobian(lambda a: f(a, y) * y, argnums=0)(x),
    "value_and_grad": lambda lib, f, x, y: lib.value_and_grad(f, argnums=(0, 1))(x, y),
    "second value": lambda lib, f, x, y: lib.value_and_grad(f, argnums=1)(x, y),
    "jvp": lambda lib, f, x, y: lib.jvp(lambda a: f(a, y), [x], [2.0]),
}


@pytest.mark.parametrize("name", DERIVATIVES)
def test_derivative_equations(name):
    plxpr = captured(partial(DERIVATIVES[name], qml, qnode(tilted, 2)), 0.3, 0.8)
    with jax.experimental.enable_x64():
        wanted = DERIVATIVES[name](jax, tilted_value, 0.3, 0.8)
    assert_close(peval.specialize(plxpr, gate_set=ROTATIONS).run(0.3, 0.8), wanted)


def test_shots_samples_and_counts():
    def circuit():
        qml.X(1)
        return qml.sample(wires=[0, 1]), qml.counts(all_outcomes=True), qml.expval(qml.Z(1))

    for function in (qnode(circuit, 2, shots=5), lambda: qnode(circuit, 2, shots=5)()[::-1]):
        program = peval.specialize(captured(function))
        results = {np.shape(r): np.asarray(r).tolist() for r in jax.tree.leaves(program.run())}
        assert results == {(5, 2): [[0, 1]] * 5, (4,): [0, 5, 0, 0], (): -1}


def test_allocated_wires_in_a_subroutine_and_a_loop():
    @qml.templates.Subroutine
    def fan(wires):
        @qml.for_loop(1, 3)
        def link(i):
            qml.CNOT([wires[0], wires[i]])

        link()

    def circuit():
        qml.X(0)
        with qml.allocate(2, restored=True) as spare:
            fan([0, spare[0], spare[1]])
            qml.Toffoli([spare[0], spare[1], 1])
            fan([0, spare[0], spare[1]])
        return qml.probs(wires=[0, 1])

    if qml.__version__.startswith("0.45"):  # Later ones cannot index a list in a loop.
        assert_close(peval.specialize(captured(qnode(circuit, 2))).run(), np.eye(4)[3])
    assert_close(peval.specialize(qnode(circuit, 2)).run(), np.eye(4)[3])


def test_operator_that_is_only_an_operand_is_not_applied():
    def circuit(x):
        base = qml.RX(x, 1)

        @qml.for_loop(2)
        def step(_):
            qml.ctrl(base, 0)

        step()

    assert gates(peval.specialize(captured(circuit, 0.3)), 0.3) == ["CRX", "CRX"]


def test_arguments_may_be_the_pytrees_that_were_traced():
    def circuit(angles):
        qml.RX(angles["a"], 0)
        qml.RY(angles["b"][1], 0)

    angles = {"a": 0.1, "b": np.array([0.2, 0.3])}
    tape = peval.specialize(captured(circuit, angles), angles).tape(angles)
    assert tape.get_parameters() == [0.1, 0.3]


@pytest.mark.parametrize("args", [(0.4,), (0.4, 0.5), (np.zeros(2), 3)])
def test_arguments_that_do_not_fit(args):
    with pytest.raises(peval.PevalError, match="bad-argument"):
        peval.specialize(plxpr_of("arithmetic"), *args)


def line_of(function, text):
    lines, first = inspect.getsourcelines(function)
    return __file__, first + next(k for k, line in enumerate(lines) if text in line)


mystery = qml.capture.QpPrimitive("mystery")
mystery.multiple_results = True
mystery.def_abstract_eval(lambda *_: [])


def unknown_equation(x):
    mystery.bind(x)  # here


def gate_in_scan(x):
    jax.lax.scan(lambda c, _: (c, [None for _ in [qml.X(0)]]), x, length=2)  # here


def no_route(x):
    qml.Hadamard(0)
    qml.RX(x, 0)  # here


def lost_work_wire(x):
    qml.ctrl(qml.X(3), [0, 1, 2], work_wires=[jnp.asarray(x, int)])  # here


def batched(x):
    jax.vmap(qnode(doubled, 2))(jnp.stack([x, x]))  # here


@pytest.mark.parametrize("route", [lambda p: p, as_function], ids=["given", "evaluated"])
@pytest.mark.parametrize(
    ("function", "code"),
    [
        (unknown_equation, "unsupported"),
        (gate_in_scan, "unsupported"),
        (batched, "unsupported"),
        (no_route, "no-route"),
        (lost_work_wire, "capture"),
    ],
)
def test_error_gives_the_line_of_the_equation(function, code, route):
    with pytest.raises(peval.PevalError) as caught:
        peval.specialize(route(captured(function, 0.3)), 0.3, gate_set={"Hadamard", "CRX"})
    assert (caught.value.code, caught.value.site) == (code, line_of(function, "# here"))


def test_line_is_found_through_autograph():
    plxpr = captured(qml.capture.run_autograph(no_route), 0.3)
    with pytest.raises(peval.PevalError) as caught:
        peval.specialize(plxpr, gate_set={"Hadamard"})
    assert caught.value.site == line_of(no_route, "# here")


def test_run_time_shape_is_refused():
    jax.config.update("jax_dynamic_shapes", True)
    try:
        with qml.capture.Patcher(*qml.capture.get_jax_patches()):
            plxpr = jax.make_jaxpr(jnp.ones)(3)
    finally:
        jax.config.update("jax_dynamic_shapes", False)
    with pytest.raises(peval.PevalError, match="shape depends on a run-time value"):
        peval.specialize(plxpr, 3)


def test_operator_that_capture_lost_is_reported():
    plxpr = captured(lambda x: qml.change_op_basis(qml.H(0), qml.RZ(x, 0)), 0.3)
    with pytest.warns(peval.PevalWarning, match="lost the first operator"):
        peval.specialize(plxpr)


def test_operator_from_before_capture_is_not_lost(recwarn):
    outer, inner = qml.H(0), qml.RZ(0.3, 0)
    plxpr = captured(lambda: qml.change_op_basis(outer, inner))
    assert gates(peval.specialize(plxpr)) == ["Hadamard", "RZ", "Hadamard"]
    assert not recwarn


@pytest.mark.parametrize("first", seeds(quick=1, sweep=3, long=40))
def test_random_programs_by_both_paths(first):
    checked = 0
    for seed in range(20 * first, 20 * first + 20):
        case = random_case(seed, "tape")
        names, args = {"jnp": jnp, "np": np, "qml": qml, "__name__": "__main__"}, case.arguments
        with qml.decomposition.local_decomps(), jax.experimental.enable_x64():
            exec(case.source(), names)
            plxpr = faithful_plxpr(names["qnode"], args)
            if plxpr is None:
                continue
            tapes = [
                peval.specialize(subject, *args, **case.options).tape(*args)
                for subject in (plxpr, names["qnode"])
            ]
        oracle, wires = checking.Oracle(case), range(case.width)
        state = checking.simulate(tapes[0], case, oracle.outcomes).vector(wires)
        assert_close(state, oracle.vector(wires), checking.TOLERANCE)
        # Capture drops a control's work_wire_type. It also inlines a Subroutine, whose gates a
        # fusion then turns into dearer ones.
        if not re.search(r"'zeroed'\)\(|single_qubit_fusion", case.source()):
            assert len(tapes[0].operations) <= len(tapes[1].operations)
        checked += 1
    assert checked >= 5


def faithful_plxpr(function, args):
    """The plxpr, unless stock capture refuses the function or peval finds that it lost a part."""
    with warnings.catch_warnings(action="ignore"):
        try:
            plxpr = captured(function, *args)
        except Exception:
            return None
        warnings.filterwarnings("error", "PennyLane's capture lost")
        try:
            peval.specialize(plxpr, max_expansion=0)
        except (peval.PevalError, peval.PevalWarning) as error:
            if not re.search("PennyLane's capture (has )?lost", str(error)):
                raise
            return None
    return plxpr


@pytest.mark.parametrize(("join", "terms"), [(lambda a, b: a + b, 3), (qml.sum, 2)])
def test_trotter_product_has_the_terms_that_the_function_gave_it(join, terms):
    plxpr = captured(lambda: qml.TrotterProduct(join(qml.X(0) + qml.Z(0), qml.Y(0)), 0.5))
    assert gates(peval.specialize(plxpr, gate_set={"Evolution"})) == ["Evolution"] * terms
