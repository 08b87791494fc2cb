"""`Resources.tree` splits the final gates by subroutine, and says how often each runs."""

import json
import pickle
import random
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from itertools import product
from multiprocessing import get_context

import pennylane as qml
import pytest
import sympy

import peval
from peval.analysis.cost_tree import cost_trees
from peval.ir.nodes import Origin
from peval.operators.make_gate import make_gate
from tests.support import CLIFFORD_T, PROGRAMS, ROTATIONS, load
from tests.tiers import SWEEP, one_in, seeds

EITHER_WAY = pytest.mark.parametrize("optimize", [False, True])


def subroutine(name, apply, width=1):
    """A user's operator class. `apply` takes its wires, and applies its gates."""

    def compute_decomposition(*params, wires):
        with qml.queuing.AnnotatedQueue() as queue:
            apply(*params, *wires)
        return [qml.apply(op) if qml.QueuingManager.recording() else op for op in queue.queue]

    members = {"num_wires": width, "compute_decomposition": staticmethod(compute_decomposition)}
    return type(name, (qml.operation.Operation,), members)


def t_gates(count, wire=0):
    """T gates that merge neither with each other nor with any that come next."""
    for _ in range(count):
        qml.T(wire), qml.Hadamard(wire)


def costing(name, count):
    return subroutine(name, lambda wire: t_gates(count, wire))


def repeat(times, apply):
    qml.for_loop(times)(lambda _: apply() and None)()


def nodes(tree, path=()):
    found = {path: tree}
    for child in tree.children:
        found |= nodes(child, (*path, child.name))
    return found


def figures(tree):
    return {"/".join(path): (node.runs, node.t_count) for path, node in nodes(tree).items() if path}


def costs(node):
    totals = node.t_count, node.toffoli_equivalents, node.rotation_count
    return {**node.gates, **dict(enumerate(totals))}


def checked(function, *args, **options):
    """The resources, once both trees are seen to agree with them."""
    resources = peval.specialize(function, *args, **{"gate_set": CLIFFORD_T, **options}).resources()
    for side in (resources.lower, resources):
        assert costs(side.tree) == costs(side)
        for node in nodes(side.tree).values():
            assert len({child.name for child in node.children}) == len(node.children)
            for key, count in costs(node).items():
                parts = [costs(child).get(key, 0) for child in node.children]
                if isinstance(count, int):
                    # Upper bounds of different arms may add up to more.
                    assert (max([0, *parts]) if side is resources else sum(parts)) <= count
    return resources


@EITHER_WAY
def test_phase_estimation_on_a_qubitized_walk(optimize):
    h = qml.dot([0.3, 0.5, 0.7, 0.2], [qml.X(0), qml.Z(0) @ qml.Z(1), qml.Y(1), qml.Z(0)])

    def circuit():
        qml.QuantumPhaseEstimation(qml.Qubitization(h, [2, 3]), estimation_wires=[4, 5, 6])

    options = {"gate_set": {*CLIFFORD_T, "RZ"}, "optimize": optimize, "num_work_wires": None}
    found = nodes(checked(circuit, **options).tree)
    walk = "QuantumPhaseEstimation", "C(Qubitization)"
    parts = [("C(PrepSelPrep)", name) for name in ("StatePrep", "Adjoint(StatePrep)", "C(Select)")]
    for part in [(), ("C(Reflection)",), *parts]:
        assert found[*walk, *part].runs == 2**3 - 1 and found[*walk, *part].gates
    assert found[walk[0], "Adjoint(QFT)"].runs == 1
    assert not any("**" in name or "Prod" in name for path in found for name in path)


def random_program(rng):
    """A function, and by its own arithmetic the runs and T gates of each path, for each outcome."""
    classes, inside = [], {}
    for name in "ABCDE":
        own, callees = rng.randint(1, 3), rng.choices(classes, k=3) if classes else []

        def apply(wire, own=own, callees=callees):
            t_gates(own, wire)
            for callee in callees:
                callee(wire)

        classes.append(subroutine(name, apply))
        inside[name] = own, [callee.__name__ for callee in callees]
    steps = [(rng.choice([1, 3, 10**9]), *rng.choices(classes, k=2)) for _ in range(3)]
    branches = rng.randint(0, 2)

    def circuit():
        for position, (times, first, second) in enumerate(steps):
            arms = [lambda c=c, n=times: repeat(n, lambda: c(0)) for c in (first, second)]
            qml.cond(qml.measure(1), *arms)() if position < branches else arms[0]()

    def add(path, times, runs, ts):
        own, callees = inside[path[-1]]
        runs[path] += times
        ts.update({path[: end + 1]: own * times for end in range(len(path))})
        for callee in callees:
            add(path + callee, times, runs, ts)

    outcomes = []
    for taken in product(*[range(1 + (position < branches)) for position in range(3)]):
        outcomes.append((Counter(), Counter()))
        for arm, (times, *arms) in zip(taken, steps, strict=True):
            add(arms[arm].__name__, times, *outcomes[-1])
    return circuit, outcomes


@pytest.mark.parametrize("seed", seeds(6, 60))
def test_random_nests_of_subroutines(seed):
    circuit, outcomes = random_program(random.Random(seed))
    closed = {"optimize": True, "limits": peval.Limits(inline=40)}
    resources = checked(circuit, **[{}, {"optimize": True}, closed][seed % 3])
    paths = {path for runs, _ in outcomes for path in runs}
    for pick, side in ((max if resources.exact else min, resources.lower), (max, resources)):
        found = figures(side.tree)
        found.pop("MidCircuitMeasure", None)
        assert found == {
            "/".join(path): tuple(pick(outcome[i][path] for outcome in outcomes) for i in (0, 1))
            for path in paths
        }


@pytest.mark.parametrize("name", one_in(12, PROGRAMS, SWEEP))
def test_the_example_programs(name):
    program = load(name)
    options = {"gate_set": ROTATIONS, **getattr(program, "OPTIONS", {}), "optimize": True}
    tree = checked(program.circuit, *program.ARGS, **options).tree
    assert 0 not in [node.runs for node in nodes(tree).values()]


def test_a_merged_gate_counts_under_the_last_of_its_sources():
    first, second = (subroutine(name, lambda w: qml.RZ(0.3, w)) for name in ("First", "Second"))
    outer = subroutine("Outer", lambda wire: (first(wire), second(wire)))
    (node,) = checked(lambda: outer(0) and None, gate_set={"RZ"}, optimize=True).tree.children
    found = [(child.name, child.runs, child.gates) for child in node.children]
    assert found == [("Second", 1, {"RZ": 1}), ("First", 1, {})]


def test_subroutines_keep_their_gates_when_the_steps_of_a_loop_merge():
    turn = subroutine("Turn", lambda wire: qml.RZ(0.3, wire))
    step = subroutine("Step", lambda a, b: (turn(a), costing("Work", 2)(b)), 2)
    options = {"gate_set": {*CLIFFORD_T, "RZ"}, "optimize": True}
    found = nodes(checked(lambda: repeat(10**9, lambda: step([0, 1])), **options).tree)
    assert (found["Step", "Turn"].runs, found["Step", "Turn"].rotation_count) == (10**9, 1)
    assert (found["Step", "Work"].runs, found["Step", "Work"].t_count) == (10**9, 2 * 10**9)


@EITHER_WAY
def test_wrappers_and_the_insides_of_gates_have_no_nodes(optimize):
    inner = costing("Inner", 1)
    work = subroutine("Work", lambda *w: (qml.Toffoli(w), inner(w[0])), 3)

    def circuit():
        qml.pow(work([0, 1, 2]), 2)
        qml.Hadamard(0), qml.Hadamard(1), qml.Hadamard(2)
        qml.prod(qml.adjoint(qml.adjoint(work([3, 4, 5]))), qml.X(6))

    found = figures(checked(circuit, optimize=optimize).tree)
    runs = {path: runs for path, (runs, _) in found.items()}
    assert runs == {"Work": 3, "Work/Toffoli": 3, "Work/Inner": 3, "Hadamard": 3}


def test_a_users_class_may_have_the_name_of_a_gate():
    outer = subroutine("SISWAP", costing("Inner", 2))
    assert figures(checked(lambda: outer(0) and None).tree)["SISWAP/Inner"] == (1, 2)


@EITHER_WAY
def test_subroutine_functions(optimize):
    @qml.templates.Subroutine
    def oracle(wires):
        t_gates(2, wires[0])

    @qml.templates.Subroutine
    def search(wires):
        oracle(wires), oracle(wires)

    tree = checked(lambda: repeat(5, lambda: search([0])), optimize=optimize).tree
    assert figures(tree) == {"search": (5, 20), "search/oracle": (10, 20)}


@EITHER_WAY
def test_counts_that_depend_on_an_argument(optimize):
    row, cell = costing("Row", 1), costing("Cell", 3)

    def circuit(n):
        @qml.for_loop(n)
        def each(i):
            row(0)
            repeat(i, lambda: cell(0))

        each()

    tree = checked(circuit, 4, optimize=optimize).tree
    data = json.loads(json.dumps(tree.to_json()))
    found = [
        (child["name"], *(sympy.sympify(child[key]).subs("n", 10) for key in ("runs", "t_count")))
        for child in data["children"]
    ]
    assert found == [("Cell", 45, 135), ("Row", 10, 10)]
    assert "Row" in str(tree) and pickle.loads(pickle.dumps(tree)) == tree


def test_a_loop_with_no_bound():
    attempt, setup = costing("Attempt", 2), costing("Setup", 1)

    def circuit():
        setup(0)

        @qml.while_loop(lambda outcome: outcome == 0)
        def again(_):
            attempt(0)
            return qml.measure(0) + 0

        again(qml.measure(1) + 0)

    resources = checked(circuit)
    upper, lower = figures(resources.tree), figures(resources.lower.tree)
    assert (upper["Attempt"], lower["Attempt"]) == ((sympy.oo, sympy.oo), (0, 0))
    assert upper["Setup"] == lower["Setup"] == (1, 1)
    assert "unbounded" in str(resources.tree) and "Setup" in str(resources.tree)


@EITHER_WAY
def test_a_deep_nest_of_shared_bodies(optimize):
    level = costing("Level0", 1)
    for depth in range(1, 41):
        level = subroutine(f"Level{depth}", lambda wire, below=level: (below(wire), below(wire)))
    tree = checked(lambda: level(0) and None, optimize=optimize).tree
    assert list(figures(tree).values()) == [(2**depth, 2**40) for depth in range(41)]


def test_exponentially_many_paths_are_cut_and_the_costliest_is_kept():
    pair = costing("A0", 1), costing("B0", 1)
    heavy = costing("Heavy0", 1)
    for depth in range(1, 31):
        pair = [subroutine(f"{c}{depth}", lambda w, p=pair: (p[0](w), p[1](w))) for c in "AB"]
        heavy = subroutine(f"Heavy{depth}", heavy)

    def circuit():
        pair[0](0)
        repeat(2**40, lambda: heavy(0))

    tree = checked(circuit).tree
    found = nodes(tree)
    assert len(found) <= 1000 and any(node.is_cut for node in found.values())
    assert max(found, key=len)[-1] == "Heavy0"
    assert all(
        node.t_count == node.runs * 2 ** (31 - len(p)) for p, node in found.items() if "A30" in p
    )
    assert len(str(tree).splitlines()) < 120


def test_runs_of_calls_that_a_transform_inlines():
    outer = subroutine("Outer", costing("Inner", 2))
    first = peval.decompose(lambda: repeat(3, lambda: outer(0)), gate_set=CLIFFORD_T)
    cancelled = qml.transforms.cancel_inverses(first)
    assert figures(checked(lambda: cancelled()).tree) == {"Outer": (3, 6), "Outer/Inner": (3, 6)}


def test_the_table_is_aligned_with_the_costliest_first_and_the_least_folded():
    parts = [costing(f"P{place}" if place else "P\x1b", 1) for place in range(40)]

    def circuit():
        for place, part in reversed(list(enumerate(parts))):
            repeat(1000 - place, lambda part=part: part(0))

    tree = checked(circuit).tree
    lines = str(tree).splitlines()
    assert str(tree) == repr(tree)
    assert [*lines[:4], *lines[-2:]] == [
        "Subroutine              Runs  T count   Gates",
        "circuit                    1   39,220  78,440",
        "  P\\x1b                1,000    1,000   2,000",
        "  P1                     999      999   1,998",
        "  P30                    970      970   1,940",
        "  (9 smaller, folded)",
    ]


def test_a_second_decomposition_keeps_the_subroutines_of_the_first():
    inner = costing("Inner", 2)
    outer = subroutine("Outer", lambda wire: (inner(wire), qml.X(wire), inner(wire)))
    first = peval.decompose(lambda: outer(0) and None, gate_set={inner, "X"}, optimize=True)
    tree = checked(lambda: first() and None, optimize=True).tree
    assert figures(tree) == {"Outer": (1, 4), "Outer/Inner": (2, 4)}


@EITHER_WAY
def test_runs_of_calls_that_a_second_decomposition_inlines(optimize):
    outer = subroutine("Outer", lambda wire: repeat(3, lambda: inner(wire)))
    inner = costing("Inner", 2)
    first = peval.decompose(lambda: outer(0) and None, gate_set=CLIFFORD_T)

    def circuit():
        repeat(5, first)
        qml.measure(0)
        qml.adjoint(first)()

    found = figures(checked(circuit, optimize=optimize).tree)
    assert (found["Outer"], found["Outer/Inner"]) == ((6, 36), (18, 36))


@qml.register_resources(lambda **_: {qml.CNOT: 1})
def optimising_rule(wires, **_):
    peval.decompose(lambda: qml.QFT(wires) and None, gate_set=ROTATIONS, optimize=True)()


def tree_of_templates(**options):
    def circuit():
        qml.AQFT(1, range(3))
        qml.GroverOperator(range(4))

    rules = {qml.AQFT: optimising_rule}
    tree = checked(circuit, gate_set=ROTATIONS, optimize=True, fixed_decomps=rules, **options).tree
    assert nodes(tree)["AQFT", "QFT"].gates
    return tree


def test_a_rule_library_gives_the_same_tree(tmp_path):
    assert [tree_of_templates(cache=tmp_path) for _ in range(2)] == [tree_of_templates()] * 2


@pytest.mark.sweep
def test_workers_give_the_same_tree():
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        assert tree_of_templates(executor=executor) == tree_of_templates()


def test_a_part_that_a_pass_adds_is_a_node_that_runs_once():
    work = costing("Work", 2)
    compilation = peval.specialize(lambda: work(0) and None, gate_set=CLIFFORD_T)._compilation
    module = compilation.module
    added = [make_gate("T", [wire], Origin("PhaseGradient", None)) for wire in (1, 2, 3)]
    module = replace(module, main=replace(module.main, code=[*added, *module.main.code]))
    _, tree = cost_trees(replace(compilation, module=module, optimized_by=("merge_gates",)))
    assert figures(tree) == {"PhaseGradient": (1, 3), "Work": (1, 2)}
