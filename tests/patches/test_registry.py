"""The registry lists exactly what peval patches, and a target that has moved is noticed."""

import inspect
import subprocess
import sys
from pkgutil import resolve_name
from types import CodeType, FunctionType

import catalyst
import pennylane as qml
import pennylane.ftqc
import pytest
from pennylane.wires import Wires

import peval
from peval.capture.operator_queue import active
from peval.patches.registry import USERS_CODE, Patch, Purpose
from peval.patches.targets import applies, locate
from tests.support import ROTATIONS, qnode

APPLYING = [patch for patch in Patch if applies(patch.value)]
IN_A_SUBCLASS = {Patch.QJIT_CAPTURE, Patch.QJIT_LOWER, Patch.QJIT_COMPILE, Patch.QJIT_RUN}
WHILE_RANKING = {Patch.SUM_HASH}


def each(patches):
    return pytest.mark.parametrize("patch", patches, ids=lambda patch: patch.name)


@each(APPLYING)
def test_target_is_there(patch):
    assert locate(patch.value) is not None, f"{patch.value.target} has moved."


def test_no_name_has_two_entries():
    assert len({locate(patch.value) for patch in APPLYING}) == len(APPLYING)


def namespaces():
    """The modules, classes and functions of PennyLane and Catalyst."""
    found, ours = {}, ("pennylane", "catalyst")
    pending = [module for name, module in sys.modules.items() if name.partition(".")[0] in ours]
    while pending:
        owner = pending.pop()
        if id(owner) in found:
            continue
        found[id(owner)] = owner
        for value in list(vars(owner).values()):
            if type(value) in (classmethod, staticmethod):
                value = value.__func__
            is_owner = type(value) is FunctionType or issubclass(type(value), type)
            if is_owner and str(value.__module__).partition(".")[0] in ours:
                pending.append(value)
    return list(found.values())


def bindings(owners):
    code = {(owner, "__code__"): owner.__code__ for owner in owners if type(owner) is FunctionType}
    return code | {(owner, name): value for owner in owners for name, value in vars(owner).items()}


def changed_during(run):
    """The names that differ while `run` is in the user's function. None may differ after it."""
    owners, seen = [], []

    def circuit():
        qml.QFT([0, 1])
        seen.append(bindings(owners))
        return qml.expval(qml.Z(0))

    def changes(now):
        return {key for key in {*before, *now} if before.get(key, key) is not now.get(key, key)}

    run(circuit)  # The first run imports modules and fills caches.
    owners, seen = namespaces(), []
    before = bindings(owners)
    run(circuit)
    assert seen
    assert not changes(bindings(owners))
    return set().union(*map(changes, seen))


def test_session_patches_each_entry_and_nothing_else():
    elsewhere = IN_A_SUBCLASS | WHILE_RANKING
    listed = {locate(patch.value) for patch in APPLYING if patch not in elsewhere}
    assert changed_during(lambda f: peval.specialize(qnode(f, 2), gate_set=ROTATIONS)) == listed


def test_ranking_rules_patches_its_entries_too():
    def ranked(circuit):
        def resources():
            with qml.QueuingManager.stop_recording():
                circuit()
            return {qml.RX: 1}

        rule = qml.register_resources(resources)(lambda wires, **_: qml.RX(1.0, wires))
        peval.specialize(lambda: qml.S(0), gate_set=ROTATIONS, fixed_decomps={qml.S: rule})

    assert changed_during(ranked) >= {locate(patch.value) for patch in WHILE_RANKING}


@pytest.mark.parametrize("route", ["eager", "verify"])
def test_other_routes_patch_only_entries(route):
    run = {
        "eager": lambda f: peval.decompose(f, gate_set=ROTATIONS)(),
        "verify": lambda f: peval.specialize(qnode(f, 2), gate_set=ROTATIONS).verify(),
    }[route]
    assert changed_during(run) <= {locate(patch.value) for patch in APPLYING}


def test_qjit_overrides_its_entries_and_nothing_else():
    classes = type(peval.qjit(lambda x: x)).__mro__
    subclasses = classes[: classes.index(catalyst.QJIT)]
    methods = {name for cls in subclasses for name, value in vars(cls).items() if callable(value)}
    assert {(catalyst.QJIT, name) for name in methods} == {locate(p.value) for p in IN_A_SUBCLASS}


@pytest.mark.parametrize(
    "target",
    [
        "pennylane.gone:name",
        "pennylane.wires:gone",
        "pennylane.wires:Gone.labels",
        "pennylane.wires:Wires.__call__",
        "catalyst:QJIT.gone",
    ],
)
@pytest.mark.parametrize("purpose", Purpose)
def test_moved_target(purpose, target):
    entry = Patch.QNODE.value._replace(purpose=purpose, target=target)
    assert locate(entry._replace(versions="<0.1")) is None
    assert locate(entry._replace(moved_to="pennylane:QNode.__call__")) == (qml.QNode, "__call__")
    if purpose is Purpose.SPEED:
        assert locate(entry) is None
        return
    with pytest.raises(peval.PevalError) as caught:
        locate(entry)
    package = catalyst if target.startswith("catalyst") else qml
    assert caught.value.code == "unsupported"
    assert f"{package.__version__} has no {target.replace(':', '.')}," in caught.value.message
    assert "Upgrade peval" in caught.value.fix


WITHOUT_TARGETS = """
import sys
import pennylane as qml
import peval

def gates():
    return peval.specialize(lambda: qml.CZ([0, 1]), gate_set={"CZ"}).resources().gates

before = dict(vars(qml.QueuingManager)), dict(vars(qml.wires.Wires))
mottonen = sys.modules["pennylane.templates.state_preparations.mottonen"]
angles = vars(mottonen).pop("_get_alpha_y")
for _ in range(2):
    try:
        gates()
    except peval.PevalError as error:
        print(error.message)
assert before == (vars(qml.QueuingManager), vars(qml.wires.Wires))

mottonen._get_alpha_y = angles
rules = sys.modules["pennylane.decomposition.decomposition_rule"]
inspect = vars(rules).pop("inspect")
with peval.session.session():
    assert "inspect" not in vars(rules)
rules.inspect = inspect
assert gates() == {"CZ": 1}
"""


def test_compiling_stops_for_a_moved_correction_and_not_for_a_moved_shortcut():
    result = subprocess.run([sys.executable, "-c", WITHOUT_TARGETS], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("mottonen._get_alpha_y, which peval must patch") == 2


@each([p for p in (Patch.ADJOINT_MADE_AHEAD, Patch.CTRL_MADE_AHEAD) if p in APPLYING])
def test_closure_has_the_locals_that_are_read(patch):
    (maker,) = map(resolve_name, patch.value.callers)
    (closure,) = (code for code in maker.__code__.co_consts if isinstance(code, CodeType))
    is_adjoint = patch is Patch.ADJOINT_MADE_AHEAD
    read = {"args", "lazy"} if is_adjoint else {"args", "control", "control_values", "work_wires"}
    assert closure.co_name == "new_qfunc"
    assert "partial" in closure.co_names
    assert read <= {*closure.co_varnames, *closure.co_freevars}


def looks_enabled_to(caller):
    """What the module that defines `caller` is told, in a function and then in a rule."""
    module, answers = inspect.getmodule(resolve_name(caller)), []
    assert "capture.enabled()" in inspect.getsource(module)

    def ask(wires):
        active.get().keeps_loops = True  # As in the second run of a rule that has many gates.
        answers.append(eval("qml.capture.enabled()", {"__name__": module.__name__, "qml": qml}))
        qml.Z(wires)

    def circuit():
        ask(0)
        qml.X(0)

    rule = qml.register_resources({qml.Z: 1}, ask)
    peval.specialize(circuit, gate_set={"Z"}, fixed_decomps={qml.X: rule})
    return answers


@pytest.mark.parametrize("caller", Patch.CAPTURE_ROUTES.value.callers)
def test_caller_takes_its_capture_route(caller):
    assert any(looks_enabled_to(caller))


@pytest.mark.parametrize("caller", ["pennylane.templates:Subroutine", "pennylane:adjoint"])
def test_other_caller_takes_its_tape_route(caller):
    assert not any(looks_enabled_to(caller))


ASKS_IF_ONE_WIRE = {
    Patch.ALL_WIRES: lambda a, b: len(Wires.all_wires([Wires([a]), Wires([b])])) == 1,
    Patch.SHARED_WIRES: lambda a, b: len(Wires.shared_wires([Wires([a]), Wires([b])])) == 1,
    Patch.COMPOSITE_WIRES: lambda a, b: len((qml.X(a) @ qml.Z(b)).wires) == 1,
}


@each([patch for patch in Patch if USERS_CODE in patch.value.callers])
def test_users_frame_is_found(patch):
    def circuit(a, b):
        qml.RX(float(ASKS_IF_ONE_WIRE[patch](a, b)), 0)

    with pytest.raises(peval.PevalError, match="compares or looks up a wire"):
        peval.specialize(circuit, 0, 1, gate_set=ROTATIONS)
