"""Depth of rolled programs, against the longest path of their tapes and against closed forms."""

import random
import warnings
from itertools import pairwise

import jax.numpy as jnp
import pennylane as qml
import pytest
import sympy

import peval
from peval.counting import depth
from peval.counting.depth import depth_bounds
from tests.counting.depth_programs import GATE_SET, loop, random_circuit, tape_depth
from tests.support import CLIFFORD_T, qnode
from tests.tiers import seeds

pytestmark = pytest.mark.filterwarnings("error:The depth is only")
BILLION = 10**9


def program_of(circuit, *args, **options):
    return peval.specialize(circuit, *args, **{"gate_set": GATE_SET, "cache": False, **options})


def depths(circuit, *args, **options):
    found = program_of(circuit, *args, **options).resources()
    return found.depth, found.t_depth


def bounds(program, layers="gates"):
    return depth_bounds(program._compilation.module, layers)


def at(formula, **values):
    return sympy.sympify(formula).xreplace(
        {sympy.Symbol(name): sympy.Integer(value) for name, value in values.items()}
    )


def cnots(*pairs):
    for pair in pairs:
        qml.CNOT(pair)


def t_gates(count, wire):
    loop(count)(lambda _: qml.T(wire))


def test_a_flat_circuit_has_the_depth_that_pennylane_gives():
    def circuit():
        qml.Toffoli([0, 1, 2]), qml.Identity(2), qml.QFT([2, 3])

    program = program_of(circuit, gate_set={"H", "T", "Adjoint(T)", "CNOT", "CPhase", "I"})
    assert program.resources().depth == program.tape().graph.get_depth()


def test_phases_allocation_and_readouts_take_no_layer_and_join_nothing():
    def circuit():
        qml.T(0), qml.T(0), qml.GlobalPhase(0.1, wires=[0, 1]), qml.T(1)
        for _ in range(3):
            with qml.allocate(1, "zero", restored=False) as (spare,):
                qml.T(spare)
        return qml.expval(qml.Z(0) @ qml.Z(1))

    assert depths(circuit) == (2, 2)
    assert depths(lambda: None) == (0, 0)


def test_a_released_wire_still_counts():
    def circuit():
        @loop(BILLION)
        def _(_):
            with qml.allocate(1, "zero", restored=False) as (spare,):
                t_gates(7, spare)

        qml.T(0)

    assert depths(circuit) == (7, 7)


def test_gates_of_another_class_still_join_their_wires():
    program = program_of(lambda: (qml.T(0), cnots([0, 1]), qml.RZ(0.1, 1), qml.adjoint(qml.T)(1)))
    found = [bounds(program, layers) for layers in ("gates", "T", "rotations")]
    assert found == [(4, 4), (2, 2), (1, 1)]


def test_the_circuits_of_a_workflow_add_up():
    first = qnode(lambda: (t_gates(3, 0), qml.expval(qml.Z(0)))[1], 2)
    second = qnode(lambda: (t_gates(4, 1), qml.expval(qml.Z(1)))[1], 2)

    def workflow():
        total = qml.for_loop(BILLION)(lambda _, total: total + first() + second())(0.0)
        return qml.cond(total > 0, first, first)()

    assert depths(workflow) == (7 * BILLION + 3,) * 2


def different_rates(steps):
    loop(steps)(lambda _: (qml.T(0), qml.H(1), qml.H(1), qml.H(1), cnots([2, 3]), qml.T(3)))


def head_start(steps):
    t_gates(steps // 1000, 0)
    loop(steps)(lambda _: (qml.T(0), qml.T(1), qml.T(1), qml.H(2)))
    cnots([0, 2]), t_gates(steps, 2)


def ring(steps):
    loop(steps)(lambda i: (cnots([i % 50, (i + 1) % 50]), qml.T((i + 1) % 50)))


def backward_ladder(steps):
    loop(steps)(lambda _: [(qml.T(w), cnots([w, w + 1])) for w in reversed(range(60))])


def switch(steps):
    loop(steps)(lambda i: qml.cond(i < steps // 4, qml.T, lambda _: qml.T(1) and None)(0) and None)


def staircase(steps):
    loop(steps)(lambda i: qml.T(jnp.array([2, 0, 2, 1])[i // (steps // 4)]))


def sliding_window(steps):
    loop(steps)(lambda i: loop(3)(lambda j: qml.T((j - i) % 10)))


def carried_wire(steps):
    def step(_, wire):
        qml.T(wire)
        return (3 * wire + 1) % 7

    qml.for_loop(steps)(step)(0)


def counted_wire(steps):
    def step(_, count):
        qml.T(count % 5)
        return count + 3

    qml.for_loop(steps)(step)(0)


LONG_LOOPS = {
    different_rates: lambda n: (3 * n, n),
    head_start: lambda n: (2 * n + n // 1000 + 1, 2 * n + n // 1000),
    ring: lambda n: (2 * n, n),
    backward_ladder: lambda n: (3 * n + 58, n),
    switch: lambda n: (n - n // 4,) * 2,
    staircase: lambda n: (n // 2,) * 2,
    sliding_window: lambda n: (3 * n // 10,) * 2,
    carried_wire: lambda n: (-(-n // 6),) * 2,
    counted_wire: lambda n: (n // 5,) * 2,
}


@pytest.mark.parametrize("circuit", LONG_LOOPS, ids=lambda circuit: circuit.__name__)
def test_a_billion_steps(circuit):
    tape = program_of(lambda: circuit(40)).tape()
    assert (tape_depth(tape), tape_depth(tape, "T")) == LONG_LOOPS[circuit](40)
    assert depths(lambda: circuit(BILLION)) == LONG_LOOPS[circuit](BILLION)


@pytest.mark.parametrize("lead", [0, 5, 10**6, 3 * BILLION])
@pytest.mark.parametrize("idle", [0, 800])
def test_a_fast_wire_overtakes_a_slow_one_that_waits_for_it(lead, idle):
    """With many wires there is no matrix, so the change of rate has to be found."""

    def circuit():
        t_gates(lead, 1)

        @loop(BILLION)
        def _(_):
            qml.T(0), qml.T(0)
            qml.cond(qml.measure(0), qml.T)(1)
            cnots(*([1, 2 + wire] for wire in range(idle)))

        t_gates(5, 1)

    assert depths(circuit)[1] == max(lead + BILLION, 2 * BILLION + 1) + 5


@pytest.mark.parametrize("lengths", [(1000,) * 3, (3, BILLION), (BILLION, 3), (2**62,) * 20])
def test_nests(lengths):
    def nest(lengths):
        qml.T(0), cnots([0, 1])
        if lengths:
            loop(lengths[0])(lambda _: nest(lengths[1:]))

    blocks = 1
    for length in reversed(lengths):
        blocks = 1 + length * blocks
    assert depths(lambda: nest(lengths)) == (2 * blocks, blocks)


def test_a_nest_whose_indices_all_pick_the_wire():
    def circuit():
        loop(1000)(lambda i: loop(1000)(lambda j: loop(1000)(lambda k: qml.T((i + j + k) % 8))))

    assert depths(circuit) == (BILLION // 8,) * 2


def test_a_rule_that_picks_among_its_wires_in_a_loop():
    @qml.register_resources({qml.CNOT: 4})
    def rule(wires, **_):
        table = jnp.array(list(wires))
        loop(4)(lambda i: cnots([table[i % 2], table[2]]))

    def circuit():
        qml.T(3), qml.Toffoli([0, 1, 2]), qml.Toffoli([4, 3, 5]), qml.Toffoli([1, 3, 4])

    program = program_of(circuit, fixed_decomps={qml.Toffoli: rule})
    assert program.resources().depth == tape_depth(program.tape())


def test_a_triangular_loop():
    def circuit():
        @loop(40)
        def _(i):
            qml.H(i)
            loop(i + 1, 40)(lambda j: cnots([j, i]))

    assert depths(circuit) == (2 * 40 - 1, 0)


class Doubled(qml.operation.Operation):
    """Two of itself one level down, with a T between them, and at the bottom a ladder."""

    def __init__(self, wires, level):
        super().__init__(wires=wires)
        self.hyperparameters["level"] = level

    @staticmethod
    def compute_decomposition(wires, level):
        if not level:
            return [qml.CNOT(pair) for pair in pairwise(wires)]
        return [Doubled(wires, level - 1), qml.T(wires[0]), Doubled(wires, level - 1)]


@pytest.mark.parametrize("width", [2, 200])
def test_shared_bodies_are_not_expanded(width):
    tape = program_of(lambda: Doubled(range(width), 3)).tape()
    assert tape_depth(tape, "T") == 7
    assert depths(lambda: Doubled(range(width), 3))[0] == tape_depth(tape)
    assert depths(lambda: Doubled(range(width), 70))[1] == 2**70 - 1


def test_a_rule_may_use_one_of_its_own_wires_by_label():
    @qml.register_resources({qml.T: 2})
    def rule(wires, **_):
        qml.T(wires[0]), qml.T(1)

    options = {"fixed_decomps": {qml.S: rule}}
    assert depths(lambda: qml.S(0), **options) == (1, 1)
    assert depths(lambda: qml.S(1), **options) == (2, 2)


@pytest.mark.parametrize("work_wires", [0, None])
def test_arithmetic_with_borrowed_and_allocated_wires(work_wires):
    def circuit():
        qml.MultiControlledX(range(6)), qml.Adder(3, range(2, 7), 29, [7, 8])

    options = {"optimize": True, "num_work_wires": work_wires}
    program = program_of(circuit, gate_set=CLIFFORD_T | {"MidMeasure"}, **options)
    found, tape = program.resources(), program.tape()
    assert (found.depth, found.t_depth) == (tape_depth(tape), tape_depth(tape, "T"))


def test_a_gate_waits_for_an_outcome_that_a_loop_carries():
    def circuit():
        def step(_, parity):
            qml.T(0)
            return parity ^ qml.measure(0)

        qml.cond(qml.for_loop(BILLION)(step)(0) == 1, qml.T)(1)

    found = program_of(circuit).resources()
    assert (found.lower.depth, found.depth) == (2 * BILLION, 2 * BILLION + 1)
    assert (found.lower.t_depth, found.t_depth) == (BILLION, BILLION + 1)


def test_a_gate_waits_for_an_angle_that_an_outcome_decides():
    def circuit(x):
        t_gates(5, 0)
        outcome = qml.measure(0)
        qml.PhaseShift(x * outcome, 1)
        qml.RZ(qml.cond(outcome, lambda: x, lambda: 2 * x)(), 2), qml.T(2)

    assert depths(circuit, 0.3) == (8, 6)


def test_arms_of_equal_depth_are_exact():
    def circuit(x):
        t_gates(5, 0)
        qml.cond(qml.measure(0), lambda: qml.RZ(x, 1) and None, lambda: qml.RZ(-x, 1) and None)()
        qml.cond(x > 0, lambda: t_gates(9, 2), lambda: t_gates(9, 3))()

    assert depths(circuit, 0.3) == (9, 9)


def test_a_loop_until_success_is_unbounded_only_in_the_gates_that_it_has():
    def circuit():
        qml.T(0)
        qml.while_loop(lambda m: m == 0)(lambda _: (cnots([0, 1]), qml.measure(1))[1])(0)
        qml.T(1)

    found = program_of(circuit).resources()
    assert (found.lower.depth, found.depth) == (1, sympy.oo)
    assert (found.lower.t_depth, found.t_depth) == (1, 2)


def test_deferred_tables_give_bounds():
    def circuit():
        qml.Multiplier(5, range(6), 59, range(6, 14))

    options = {"optimize": True, "num_work_wires": None, "limits": peval.Limits(unroll=8)}
    program = program_of(circuit, gate_set=CLIFFORD_T, **options)
    found, tape = program.resources(), program.tape()
    assert found.lower.depth < tape_depth(tape) < found.depth < 2 * found.lower.depth
    assert found.lower.t_depth <= tape_depth(tape, "T") <= found.t_depth


def test_a_wire_that_an_argument_picks_gives_a_bound_and_a_warning():
    def circuit(wire):
        qml.T(0), qml.T(1)
        qml.H(wire)
        return qml.probs(wires=range(3))

    found = program_of(circuit, 2).resources()
    with pytest.warns(peval.PevalWarning, match=r"chosen at run time at .*test_depth.py:\d+"):
        assert found.depth == 2
    assert depths(qnode(lambda wire: (t_gates(9, wire), qml.state())[1], 3), 2) == (9, 9)


def test_steps_that_never_repeat_give_a_bound_and_a_warning():
    def circuit():
        loop(BILLION)(lambda i: qml.T(i * i % 1_000_003 % 2))

    with pytest.warns(peval.PevalWarning, match=r"too many ways at .*depth_programs.py:\d+"):
        assert depths(qnode(lambda: (circuit(), qml.state())[1], 3))[0] == BILLION


def in_turn(n, m):
    t_gates(5, 1), t_gates(n, 0)
    loop(m)(lambda _: (cnots([0, 1]), qml.T(1)))


def nested(n, m):
    loop(n)(lambda _: (qml.T(0), loop(m)(lambda _: (cnots([0, 1]), qml.T(1)))))


def nested_ladder(n, m):
    loop(n)(lambda _: (qml.T(2), qml.T(2), loop(m)(lambda _: cnots([0, 1], [1, 2]))))


def ladder(n, m):
    loop(n)(lambda i: (cnots([i, i + 1]), qml.T(i + 1)))
    loop(1, m, 2)(lambda _: qml.T(3))


def counted_while(n, m):
    qml.while_loop(lambda i: i < n)(lambda i: (qml.T(i % 2), i + 1)[1])(0)


def periodic(n, m):
    loop(n + m)(lambda i: (cnots([i % 3, 3]), qml.cond(i < 4, qml.T)(i % 3)))


@pytest.mark.parametrize(
    "circuit", [in_turn, nested, nested_ladder, ladder, counted_while, periodic]
)
def test_lengths_that_are_arguments(circuit):
    program = program_of(qnode(lambda n, m: (circuit(n, m), qml.state())[1], 10), 1, 1)
    found = program.resources()
    for n, m in [(-1, 2), (0, 0), (0, 1), (1, 0), (1, 1), (2, 7), (3, 0), (9, 1), (8, 9)]:
        tape = program.tape(n, m)
        assert at(found.depth, n=n, m=m) == tape_depth(tape)
        assert at(found.t_depth, n=n, m=m) == tape_depth(tape, "T")


def test_a_formula_is_short_and_holds_past_a_long_start():
    def circuit(n):
        t_gates(10**6, 0)
        loop(n)(lambda _: (qml.T(0), qml.T(1), qml.T(1)))

    n = sympy.Symbol("n")
    assert depths(lambda n: t_gates(n, 0), 1)[0] == sympy.Max(0, n)
    found, _ = depths(circuit, 1)
    assert [at(found, n=k) for k in (0, 10**6, BILLION)] == [10**6, 2 * 10**6, 2 * BILLION]


def test_a_triangle_of_equal_steps_is_exact_at_any_size():
    def circuit(n):
        loop(n)(lambda i: loop(i)(lambda _: (qml.T(0), qml.T(1))))

    assert depths(lambda: circuit(BILLION))[0] == BILLION * (BILLION - 1) // 2
    found, _ = depths(circuit, 1)
    assert [at(found, n=k).doit() for k in (0, 1, 2, 50)] == [0, 0, 1, 1225]


def test_any_other_triangle_of_unknown_size_gives_a_formula_that_bounds_it():
    def circuit(n):
        loop(n)(lambda i: (qml.H(2), loop(i)(lambda _: (qml.T(0), qml.T(1)))))

    program = program_of(circuit, 1)
    with pytest.warns(peval.PevalWarning, match="upper bound"):
        found = program.resources().depth
    assert all(k * (k - 1) // 2 <= at(found, n=k).doit() <= k * k for k in (0, 1, 2, 50))


def small_program(seed, *settings):
    """A random one whose tapes are quick to make."""
    rng = random.Random(seed)
    while True:
        program = program_of(random_circuit(rng, *settings), 1, 1)
        if at(sum(program.resources().gates.values()), n=7, m=5).doit() < 1500:
            return program


LENGTHS = [0, 1, 2, 3, 7, 18, lambda n, m, *indices: indices[-1] % 5 if indices else 30]


@pytest.mark.parametrize("seed", seeds(15, 100, 500))
def test_random_programs(seed, monkeypatch):
    program = small_program(seed, LENGTHS)
    tape = program.tape(1, 1)
    wanted = {layers: tape_depth(tape, layers) for layers in ("gates", "T", "rotations")}
    assert {layers: bounds(program, layers)[1] for layers in wanted} == wanted
    unconditional = [op for op in tape.operations if not isinstance(op, qml.ops.Conditional)]
    least = {layers: tape_depth(qml.tape.QuantumScript(unconditional), layers) for layers in wanted}
    assert {layers: bounds(program, layers)[0] for layers in wanted} == least

    monkeypatch.setattr(depth, "_RUNNING_STEPS", -(10**9))
    with warnings.catch_warnings(action="ignore"):
        for layers, exact in wanted.items():
            lower, upper = bounds(program, layers)
            assert lower <= least[layers] and exact <= upper


@pytest.mark.parametrize("seed", seeds(8, 50, 300))
def test_random_programs_with_lengths_that_are_arguments(seed):
    lengths = [2, 9, lambda n, *_: n, lambda _, m, *__: m]
    program = small_program(seed, lengths, seed % 3 == 0, seed % 2 == 0)
    with warnings.catch_warnings(record=True, action="always") as caught:
        lower, upper = bounds(program)
    assert caught or lower == upper or not program.resources().exact
    for n, m in [(0, 0), (0, 3), (1, 0), (1, 1), (2, 5), (7, 2)]:
        assert at(lower, n=n, m=m) <= tape_depth(program.tape(n, m)) <= at(upper, n=n, m=m).doit()
