"""A loop body or branch with Python side effects gives Python's gates, or is refused."""

import array
import itertools
import random
import threading
from collections import deque
from io import StringIO
from types import SimpleNamespace

import jax
import mpmath
import networkx
import numpy as np
import pennylane as qml
import pytest
import scipy.stats
import sympy

import peval
from peval.introspection.snapshots import Snapshot
from tests.support import qnode, repeat

GATES = {"gate_set": {"RX", "RY", "X"}}
ANGLES = (0.1, 0.1, 0.1, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0)
COUNT = 0


class Schedule:
    __slots__ = ("step",)

    def __init__(self):
        self.step = 0

    def advance(self):
        self.step += 1
        return self.step // 3


def counter():
    count = 0

    def draw():
        nonlocal count
        count += 1
        return 0.5 if count == 4 else 0.25

    return draw


def global_counter():
    def draw():
        global COUNT
        COUNT += 1
        return 0.1 * COUNT

    globals()["COUNT"] = 0
    return draw


def growing():
    seen = []
    return lambda: seen.append(None) or 0.1 * (len(seen) > 3)


def in_place():
    total = np.zeros(1)
    return lambda: float(np.add(total, 0.1, out=total)[0])


def popping(size):
    held = SimpleNamespace(angles=[*[0.0] * size, *ANGLES[::-1]])
    return lambda: held.angles.pop()


def in_large_array():
    total = np.zeros(200_000)
    return lambda: float(np.subtract(total, -0.1, out=total)[0])


def one_of_many(item, take):
    items = [None] * 300 + [SimpleNamespace(item=item)]
    return lambda: take(items[300].item)


def frozen_distribution():
    distribution = scipy.stats.unitary_group(2, seed=1)
    return lambda: distribution.rvs()[0, 0].real


def growing_graph():
    graph = networkx.Graph()
    return lambda: graph.add_node(len(graph)) or 0.1 * len(graph)


def random_graph():
    random.seed(1)
    return lambda: 0.1 * sum(next(iter(networkx.gnm_random_graph(9, 1).edges)))


def rebound_operator():
    with qml.QueuingManager.stop_recording():
        op = qml.RX(0.1, 0)

    def draw():
        op.data = (2 * op.data[0],)
        return op.data[0]

    return draw


def by_name():
    schedule = Schedule()
    return lambda: getattr(schedule, "".join(["ad", "vance"]))()


class Late:
    def draw(self):
        self.last = self.last + 0.1 if hasattr(self, "last") else 0.1
        return self.last


def advancing(iterator):
    return lambda: next(iterator)


def seeded(module):
    module.seed(1)
    return lambda: module.random()


SOURCES = {
    "list": lambda: popping(0),
    "long list": lambda: popping(1000),
    "deque": lambda: deque(ANGLES).popleft,
    "dict": lambda: (lambda table: lambda: table.popitem()[1])(dict(enumerate(ANGLES))),
    "iterator": lambda: advancing(iter(ANGLES)),
    "generator": lambda: advancing(angle for angle in ANGLES),
    "cycle": lambda: itertools.cycle(ANGLES).__next__,
    "nonlocal": counter,
    "global": global_counter,
    "method": lambda: Schedule().advance,
    "length": growing,
    "array": in_place,
    "Generator": lambda: np.random.default_rng(0).random,
    "numpy.random": lambda: seeded(np.random),
    "random": lambda: seeded(random),
    "large array": in_large_array,
    "far Generator": lambda: one_of_many(np.random.default_rng(0), lambda rng: rng.normal()),
    "far iterator": lambda: one_of_many(iter(ANGLES), next),
    "scipy.stats": frozen_distribution,
    "package": growing_graph,
    "package's random": random_graph,
    "operator": rebound_operator,
    "getattr": by_name,
    "new attribute": lambda: Late().draw,
    "array.array": lambda: array.array("d", ANGLES).pop,
    "text": lambda: (lambda f: lambda: float(f.readline()))(StringIO("\n".join(map(str, ANGLES)))),
}


def plain_for(draw, n):
    repeat(n)(lambda i: qml.RX(draw(), i))()


def with_list(draw, n):
    repeat(n)(lambda i: qml.RX(draw(), [2, 0, 1, 0, 1][i]))()


def with_sum(draw, n):
    qml.RY(qml.for_loop(n)(lambda i, total: total + draw())(0), 0)


def plain_while(draw, n):
    qml.while_loop(lambda i: i < n)(lambda i: qml.RX(draw(), 0) and i + 1)(0)


def in_condition(draw, n):
    qml.while_loop(lambda i: i + 0 * draw() < n)(lambda i: qml.X(0) and i + 1)(0)


def nested(draw, n):
    repeat(n - 3)(lambda i: repeat(3)(lambda j: qml.RX(draw(), j))())()


def inverted(draw, n):
    qml.adjoint(repeat(n)(lambda i: qml.RX(draw(), i)), lazy=False)()


def some_steps(draw, n):
    repeat(n)(lambda i: qml.cond(i % 2 == 0, lambda: qml.RX(draw(), 0))())()


def one_arm(draw, n):
    qml.cond(n < 0, lambda: qml.RY(draw(), 1), lambda: qml.RX(draw(), 0))()


def skipped_arm(draw, n):
    qml.cond(n < 0, lambda: qml.RY(draw(), 1))()


def jitted(draw, n):
    qml.RX(draw(), 0)
    jax.jit(lambda x: qml.RY(x, 0) and None)(0.5)


LOOPS = [plain_for, with_list, with_sum, plain_while, in_condition, nested, inverted, some_steps]


def circuit_of(part, source):
    draw = SOURCES[source]()

    def circuit(n=5):
        part(draw, n)
        qml.RY(draw(), 0)

    return circuit


def listed(tape):
    return [(op.name, op.wires.tolist(), round(float(sum(op.data)), 6)) for op in tape]


def in_python(part, source):
    return listed(qml.tape.make_qscript(circuit_of(part, source))())


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("part", LOOPS)
def test_loop_of_known_length_gives_pythons_gates(part, source):
    found = peval.specialize(circuit_of(part, source), **GATES).tape()
    assert listed(found) == in_python(part, source)


def test_run_time_loop_whose_gates_follow_a_packages_state_is_refused():
    with pytest.raises(peval.PevalError, match="gives other gates each time"):
        peval.specialize(circuit_of(plain_for, "package"), 5, **GATES)


@pytest.mark.parametrize("source", [source for source in SOURCES if source != "package"])
@pytest.mark.parametrize("part", [*LOOPS, one_arm, skipped_arm])
def test_run_time_control_flow_is_right_or_refused(part, source):
    try:
        found = peval.specialize(circuit_of(part, source), 5, **GATES).tape(5)
    except peval.PevalError as error:
        assert error.code in ("capture", "needs-value")
    else:
        assert listed(found) == in_python(part, source)


@pytest.mark.parametrize("source", ["list", "nonlocal", "Generator"])
def test_function_with_gates_under_jit_runs_as_if_once(source):
    found = peval.specialize(circuit_of(jitted, source), **GATES).tape()
    with jax.disable_jit():
        assert listed(found) == in_python(jitted, source)


def test_fresh_random_numbers_differ_for_each_step():
    circuit = repeat(4)(lambda i: qml.RX(np.random.default_rng().random(), 0))
    assert len(set(peval.specialize(circuit, **GATES).tape().get_parameters())) == 4


@pytest.mark.parametrize("steps", [50, 10**6, None])
def test_loop_that_only_logs_stays_a_loop(steps, capsys):
    spy, cache, calls = [], {}, 0

    def step(i):
        nonlocal calls
        calls += 1
        spy.append(i)
        print(f"call {calls:2}")
        qml.cond(i > 0, lambda: spy.append(0.5) or qml.X(0))()
        qml.RX(cache.setdefault("angle", 0.5), 0)

    def circuit(n):
        repeat(steps or n)(step)()
        qml.RY(cache["angle"], 0)

    program = peval.specialize(circuit, 3, **GATES)
    assert str(program.jaxpr).count("RX") == 1
    assert calls == (50 if steps == 50 else 1)
    assert [type(item) for item in spy[1::2]] == [float] * calls
    assert "call  1" in capsys.readouterr().out


@pytest.mark.parametrize("steps", [50, None])
def test_loop_that_uses_other_packages_stays_a_loop(steps):
    graph = networkx.cycle_graph(3)

    def step(i):
        for a, b in graph.edges:
            qml.RX(float(sympy.pi / 4) + float(mpmath.pi / 4), a + b)

    program = peval.specialize(lambda n: repeat(steps or n)(step)(), 2, **GATES)
    assert str(program.jaxpr).count("RX") == 3
    layer = [("RX", [wire], round(np.pi / 2, 6)) for wire in (1, 2, 3)]
    assert listed(program.tape(2)) == layer * (steps or 2)


class Experiment:
    def __init__(self):
        self.results, self.angles, self.serials = [], [0.1, 0.2], itertools.count()

    def record(self):
        self.results.append(next(self.serials))

    def layer(self, i):
        qml.RX(0.1 * i, 0)


def test_attributes_that_a_body_does_not_name_are_not_watched():
    experiment = Experiment()
    before = Snapshot(experiment.layer)
    experiment.record()
    assert before.changes() == []
    program = peval.specialize(lambda n: repeat(n)(experiment.layer)(), 2, **GATES)
    assert listed(program.tape(2)) == [("RX", [0], 0.0), ("RX", [0], 0.1)]


def test_unrolling_keeps_what_another_thread_has_recorded():
    experiment, is_over = Experiment(), threading.Event()
    asked, done = threading.Semaphore(0), threading.Semaphore(0)

    def serve():
        while asked.acquire(timeout=60) and not is_over.is_set():
            experiment.record()
            done.release()

    def step(i):
        asked.release()
        assert done.acquire(timeout=60)
        qml.RX(experiment.angles[i], 0)

    threading.Thread(target=serve, daemon=True).start()
    peval.specialize(repeat(2)(step), **GATES)
    is_over.set()
    asked.release()
    assert experiment.results == [0, 1, 2]  # One for the trace that was given up.


def test_variable_that_a_run_time_branch_sets_is_not_used():
    def circuit(x):
        angle = 0.1

        def change():
            nonlocal angle
            angle = 0.2

        qml.cond(x > 0, change)()
        qml.RX(angle, 0)

    with pytest.raises(peval.PevalError, match="run-time loop or branch has changed"):
        peval.specialize(circuit, 1.0, **GATES)


def test_arms_on_a_measurement_run_in_tape_modes_order():
    def circuit():
        angles = [0.2, 0.1]
        arms = (lambda g=gate: g(angles.pop(), 1) for gate in (qml.RX, qml.RY))
        qml.cond(qml.measure(0), *arms)()

    ops = peval.specialize(circuit, **GATES).tape().operations[1:]
    assert {op.base.name: op.base.data for op in ops} == {"RX": (0.1,), "RY": (0.2,)}


def test_error_in_a_deep_nest_is_not_retried_at_every_level():
    def nest(depth):
        if not depth:
            raise ValueError("mine")
        repeat(2)(lambda i: nest(depth - 1))()

    with pytest.raises(ValueError, match="mine"):
        peval.specialize(lambda: nest(30), **GATES)


@pytest.mark.parametrize("arms", [[lambda: 2.0], [lambda: 2.0, lambda: None], [tuple, lambda: 1]])
def test_every_arm_returns_a_value_or_none_does(arms):
    with pytest.raises(peval.PevalError, match="returns a value"):
        peval.specialize(lambda x: qml.cond(x > 0, *arms)(), 1.5, **GATES)


@pytest.mark.parametrize(
    "later", [lambda: qml.X(0), lambda: qml.measure(0), repeat(2)(qml.X), lambda: qml.CNOT([1, 0])]
)
@pytest.mark.parametrize("measure", [lambda: qml.expval(qml.Z(0)), qml.state])
def test_gate_after_a_measurement_of_its_wire_is_refused(measure, later):
    def circuit():
        result = measure()
        later()
        return result

    with pytest.raises(peval.PevalError, match="follows a terminal measurement"):
        peval.specialize(qnode(circuit, 2), **GATES)


def test_gate_after_a_measurement_of_another_wire():
    def circuit():
        qml.RY(0.5, 0)
        first = qml.expval(qml.Z(0))
        qml.X(1)
        return first, qml.expval(qml.Z(1))

    np.testing.assert_allclose(
        peval.specialize(qnode(circuit, 2), **GATES).run(), [np.cos(0.5), -1]
    )


def with_fallback(i):
    try:
        return [0.1, 0.2][i]
    except Exception:
        return 0.9


@pytest.mark.parametrize(
    "body", [lambda i: qml.RX(0.5, f"q{i}"), lambda i: qml.RX(with_fallback(i), 0)]
)
def test_body_that_hides_its_need_for_the_index_gets_it(body):
    circuit = repeat(3)(body)
    found = peval.specialize(circuit, **GATES).tape()
    assert listed(found) == listed(qml.tape.make_qscript(circuit)())


def test_run_time_loop_that_hides_its_need_for_the_index_is_refused():
    with pytest.raises(peval.PevalError, match="makes text of a run-time value"):
        body = lambda i: qml.RX({"1": 0.1}.get(str(i), 0.5), 0)  # noqa: E731
        peval.specialize(lambda n: repeat(n)(body)(), 2, **GATES)


def test_long_chain_of_objects_is_followed_to_its_end():
    first = last = SimpleNamespace(angle=0.0, rest=None)
    for _ in range(20_000):
        first = SimpleNamespace(angle=0.0, rest=first)
    before = Snapshot(lambda: (first.rest, first.angle))
    last.angle = 0.5
    assert [change.new for change in before.changes()] == [[0.5]]


def test_label_is_not_made_from_a_run_time_index():
    with pytest.raises(peval.PevalError, match="text of a run-time value"):
        peval.specialize(lambda n: repeat(n)(lambda i: qml.RX(0.5, f"q{i}"))(), 2, **GATES)


def test_control_values_must_match_the_wires():
    with pytest.raises(peval.PevalError, match="2 control wires, and 1 control values"):
        peval.specialize(lambda: qml.ctrl(lambda: qml.X(2), [0, 1], 0)(), **GATES)
