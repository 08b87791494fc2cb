"""Two operators share a body only if their rule cannot tell them apart."""

import enum
import functools
import itertools
from collections import Counter, OrderedDict, defaultdict, namedtuple
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from multiprocessing import get_context
from types import SimpleNamespace

import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest

import peval
from tests.support import qnode


class Turn(qml.operation.Operation):
    # Without a key, PennyLane gives a rule no hyperparameters.
    resource_keys, resource_params = {"axis"}, {"axis": "X"}

    def __init__(self, setting, wires):
        super().__init__(wires=wires)
        self.hyperparameters["setting"] = setting


TURN = qml.resource_rep(Turn, axis="X")


class Outer(qml.operation.Operation):
    resource_params = {}  # noqa: RUF012


def options(read, runs=None):
    @qml.register_resources(lambda axis: {qml.RX: 1})
    def turn(wires, setting):
        if runs is not None:
            runs.append(None)
        qml.RX(read(setting), wires)

    return {"gate_set": {"RX"}, "fixed_decomps": {Turn: turn}}


def angles(settings, read, runs=None, **more):
    def circuit():
        for wire, setting in enumerate(settings):
            Turn(setting, wire)

    return peval.specialize(circuit, **options(read, runs), **more).tape().get_parameters()


@dataclass(frozen=True)
class Pulse:
    name: str
    angle: float = field(compare=False)


class Degrees(dict):
    def __getitem__(self, key):
        return super().__getitem__(key) / 180


class Slotted:
    __slots__ = ("angle",)

    def __init__(self, angle):
        self.angle = angle

    def __eq__(self, other):
        return True

    def __hash__(self):
        return 0

    def __reduce__(self):
        return Slotted, (0.0,)

    def get(self):
        return self.angle


def tagged(base, value, angle):
    item = np.asarray(value).view(TAGGED[base]) if base is np.ndarray else TAGGED[base](value)
    item.angle = angle
    return item


VALUES = {str: "a", int: 1, float: 1.0, tuple: (1,), list: [1], frozenset: {1}, np.ndarray: [1.0]}
TAGGED = {base: type(f"Tagged{base.__name__}", (base,), {}) for base in VALUES}
Pair = namedtuple("Pair", "first second")
Level = enum.IntEnum("Level", "LOW HIGH")
FAST, SLOW = object(), object()


def spelling(item):
    return float(sum(map(ord, f"{type(item)} {item!r}")))


APART = {
    "ignored field": ([Pulse("a", 0.1), Pulse("a", 0.2)], lambda s: s.angle),
    "slots": ([Slotted(0.1), Slotted(0.2)], lambda s: s.angle),
    "bound methods": ([Slotted(0.1).get, Slotted(0.2).get], lambda s: s()),
    "partials": ([functools.partial(abs, -0.1), functools.partial(abs, 0.2)], lambda s: s()),
    "dict subclass": ([{"x": 90.0}, Degrees(x=90.0)], lambda s: s["x"]),
    "missing keys": ([Counter(y=1), defaultdict(lambda: 0.5, y=1)], lambda s: s["x"]),
    "mappings": ([{"a": 1}, OrderedDict(a=1), Counter(a=1), {"a": 1.0}], spelling),
    "ones": ([1, 1.0, True, Level.LOW, np.int64(1), Fraction(1), Decimal(1), 1 + 0j], spelling),
    "decimals": ([Decimal("1.0"), Decimal("1.00"), Decimal("0"), Decimal("-0")], spelling),
    "tuples": ([(1, 2), Pair(1, 2), Pair(1.0, 2), Pair(True, 2), [1, 2]], spelling),
    "signed zeros": ([0.0, -0.0, Pair(0.0, 0), Pair(-0.0, 0)], spelling),
    "sets": ([frozenset({1}), frozenset({1.0}), frozenset({True}), {1}], spelling),
    "ranges": ([range(0), range(2, 2), range(0, 1, 5), slice(1), slice(1.0)], spelling),
    "masks": ([np.ma.array([1.0, 2.0], mask=m) for m in ([0, 1], [1, 0])], lambda s: s.sum()),
    "texts": ([np.array(["a"]), np.array(["b"]), np.str_("a"), b"a"], spelling),
    "long integers": ([2**70, 2**70 + 1, 2**63, 2**63 + 1], lambda s: s % 7),
    "long arrays": ([np.array([2**70]), np.array([2**70 + 1])], lambda s: s[0] % 7),
    "sentinels": ([FAST, SLOW], lambda s: 0.1 if s is FAST else 0.2),
    **{
        f"{base.__name__} subclass": (
            [value, tagged(base, value, 0.1), tagged(base, value, 0.2)],
            lambda s: getattr(s, "angle", 0.3),
        )
        for base, value in VALUES.items()
    },
}


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize("name", APART)
def test_settings_that_a_rule_tells_apart(name, stored, tmp_path):
    settings, read = APART[name]
    wanted = list(map(read, settings))
    assert len(set(wanted)) > 1
    assert angles(settings, read, cache=stored and tmp_path) == wanted
    assert angles(settings[::-1], read, cache=stored and tmp_path) == wanted[::-1]


@pytest.mark.parametrize(
    "make",
    [lambda: Pulse("a", 0.5), lambda: Pair(Fraction(1, 2), "a"), lambda: Level.LOW, lambda: abs],
)
def test_settings_that_are_the_same_share_a_body(make):
    runs = []
    assert angles([make(), make(), make()], lambda _: 0.5, runs) == [0.5] * 3
    assert len(runs) == 1


GLOBAL_ANGLE = 0.0


def changing(name):
    """An object, what sets its angle, and what reads it."""
    space, slotted, table, array = SimpleNamespace(), Slotted(0), Counter(), np.zeros(1)
    cls, angle = type("Settings", (), {"angle": 0.0}), 0.0

    def set_cell(value):
        nonlocal angle
        angle = value

    def attribute(owner):
        return owner, functools.partial(setattr, owner, "angle"), lambda s: s.angle

    def call(setting):
        return setting()

    return {
        "namespace": attribute(space),
        "slots": attribute(slotted),
        "class": attribute(cls),
        "bound method": (slotted.get, attribute(slotted)[1], call),
        "closure": (lambda: angle, set_cell, call),
        "global": (lambda: GLOBAL_ANGLE, lambda v: globals().update(GLOBAL_ANGLE=v), call),
        "partial": (functools.partial(table.get, 0), lambda v: table.__setitem__(0, v), call),
        "array": (Pair(array, 0), array.fill, lambda s: float(s.first[0])),
    }[name]


CHANGING = ["namespace", "slots", "class", "bound method", "closure", "global", "partial", "array"]


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize("name", CHANGING)
def test_setting_that_changes_between_rules(name, stored, tmp_path):
    setting, put, read = changing(name)

    @qml.register_resources({TURN: 1})
    def outer(angle, wires):
        put(angle)
        Turn(setting, wires)

    keywords = {**options(read), "cache": stored and tmp_path}
    keywords["fixed_decomps"][Outer] = outer
    for wanted in ([0.1, 0.2, 0.1], [0.2, 0.3]):
        program = peval.specialize(lambda w=wanted: [Outer(a, 0) for a in w], **keywords)
        assert program.tape().get_parameters() == wanted


@pytest.mark.parametrize("name", CHANGING)
def test_setting_that_changes_between_qnodes(name):
    setting, put, read = changing(name)

    def circuit():
        Turn(setting, 0)
        return qml.expval(qml.Z(0))

    def workflow():
        put(0.1)
        first = qnode(circuit, 1)()
        put(0.2)
        return first, qnode(circuit, 1)()

    seen = []
    peval.specialize(workflow, **options(lambda s: seen.append(read(s)) or 0.5))
    assert seen == [0.1, 0.2]
    assert read(setting) == 0.2


class Ticker:
    def __init__(self):
        self.ticks = 0

    def __call__(self):
        self.ticks += 1
        return self.ticks


@pytest.mark.parametrize(
    "make",
    [
        Ticker,
        lambda: itertools.count(1).__next__,
        lambda: [0.1, 0.2, 0.3].pop,
        lambda: np.random.default_rng(0).random,
    ],
)
def test_setting_that_its_rule_advances(make):
    twin = make()
    assert angles([make()] * 3, lambda s: s()) == [twin(), twin(), twin()]


def test_workers_tell_settings_apart():
    settings = [Pulse("a", 0.1), Pulse("a", 0.2), SimpleNamespace(angle=0.3)]
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        assert angles(settings, lambda s: s.angle, executor=pool) == [0.1, 0.2, 0.3]


@pytest.mark.parametrize("holder", [Pair, lambda a, b: SimpleNamespace(first=a, second=b)])
def test_object_may_hold_a_wire_and_a_run_time_value(holder):
    @qml.register_resources({TURN: 1})
    def outer(angle, wires):
        Turn(holder(angle, wires[1]), wires[0])

    @qml.register_resources(lambda axis: {qml.CRX: 1})
    def turn(wires, setting):
        qml.CRX(setting.first, [wires[0], setting.second])

    def circuit(x):
        Outer(x, [0, 1])
        Outer(2 * x, [3, 2])

    rules = {Outer: outer, Turn: turn}
    tape = peval.specialize(circuit, 0.1, gate_set={"CRX"}, fixed_decomps=rules).tape(0.25)
    assert tape.operations == [qml.CRX(0.25, [0, 1]), qml.CRX(0.5, [3, 2])]


def test_function_may_close_over_a_wire():
    outer = qml.register_resources({TURN: 1}, lambda wires: Turn(lambda: qml.X(wires), 9))
    turn = qml.register_resources(lambda axis: {qml.X: 1}, lambda wires, setting: setting())
    keywords = {"gate_set": {"X"}, "fixed_decomps": {qml.Z: outer, Turn: turn}}
    tape = peval.specialize(lambda: [qml.Z(0), qml.Z(1)], **keywords).tape()
    assert tape.operations == [qml.X(0), qml.X(1)]


@pytest.mark.parametrize("name", ["long integers", "long arrays", "float subclass"])
def test_parameters_that_no_array_holds(name):
    values, read = APART[name]
    rule = qml.register_resources({qml.RX: 1}, lambda value, wires: qml.RX(read(value), wires))
    keywords = {"gate_set": {"RX"}, "fixed_decomps": {Outer: rule}}
    tape = peval.specialize(lambda: [Outer(value, 0) for value in values], **keywords).tape()
    assert tape.get_parameters() == list(map(read, values))


def test_long_integer_is_an_angle():
    program = peval.specialize(lambda: qml.adjoint(qml.RX(2**70, 0)), gate_set={"RX"})
    assert program.tape().get_parameters() == [-(2.0**70)]


def test_what_is_added_to_a_gate_reaches_its_rule():
    class Scaled(qml.PhaseShift):
        __slots__ = ("scale",)

    def circuit():
        qml.RZ(1.0, 0)
        qml.RZ(2.0, 0).is_exact = True
        Scaled(1.0, 0).scale = 3
        Scaled(1.0, 0).scale = 4

    Scaled.decomposition = lambda op: [qml.RX(op.scale * op.data[0], op.wires)]
    rule = qml.register_resources({qml.RX: 1}, lambda x, wires: qml.RX(x, wires))
    keywords = {"gate_set": {"RX"}, "fixed_decomps": {qml.RZ: rule}}
    tape = peval.specialize(
        circuit, stopping_condition=lambda op: hasattr(op, "is_exact"), **keywords
    ).tape()
    assert [op.name for op in tape] == ["RX", "RZ", "RX", "RX"]
    assert tape.get_parameters() == [1, 2, 3, 4]


def tangles():
    cycle, table, space, deep, doubled = [0.5], {0: 0.5}, SimpleNamespace(), [], []
    cycle.append(cycle)
    table[1] = space.inner = table
    table[2] = space
    for _ in range(50_000):
        deep = [deep]
    for _ in range(50):
        doubled = [doubled, doubled]
    return cycle, table, [0.5, deep], [0.5, doubled], Pair(0.5, cycle)


@pytest.mark.parametrize("position", range(5))
def test_tangled_data_is_kept_whole(position, tmp_path):
    data = tangles()[position]
    for cache in (False, tmp_path):
        assert angles([data], lambda s: s[0] if s is data else 0, cache=cache) == [0.5]
    program = peval.specialize(lambda: Turn(data, 0), gate_set={Turn})
    assert program.tape().operations[0].hyperparameters["setting"] is data


def test_operator_that_holds_itself():
    def circuit():
        op = Turn(None, 0)
        op.hyperparameters["setting"] = op

    program = peval.specialize(circuit, **options(lambda op: 0.5 * len(op.wires)))
    assert program.tape().get_parameters() == [0.5]


def test_operators_that_nest_too_deeply_are_refused():
    def circuit():
        with qml.QueuingManager.stop_recording():
            op = functools.reduce(lambda inner, _: Turn(inner, 0), range(30_000), None)
        Turn(op, 0)

    with pytest.raises(peval.PevalError, match="nested more than"):
        peval.specialize(circuit, gate_set={Turn})


def test_jax_array_stays_one():
    assert angles([jnp.ones(1)], lambda s: float(s.at[0].set(0.5)[0])) == [0.5]
