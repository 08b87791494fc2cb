"""The IR verifier names the pass that broke a module, and the rule that it broke."""

from dataclasses import replace

import pennylane as qml
import pytest

import peval
from peval.core.values import Compute, Known
from peval.ir.nodes import Allocate, Branch, Call, Gate, Loop, Release
from peval.ir.verifier import InvalidIR
from peval.ir.walk import rewrite_blocks
from peval.pipeline import pass_runner
from tests.support import ROTATIONS


def circuit(x):
    @qml.for_loop(3)
    def turn(_, angle):
        qml.CRY(angle, [0, 1])
        return 2 * angle

    qml.RX(turn(x), 1)
    qml.cond(x > 0, qml.CNOT)([1, 0])
    with qml.allocate(1) as (work,):
        qml.RX(0.5, work)


def each(cls, change):
    """A pass that puts `change(instruction)` in the place of each instruction of a class."""

    def rewrite(block):
        parts = (change(step) if type(step) is cls else [step] for step in block.code)
        return replace(block, code=[step for part in parts for step in part])

    return lambda module, _: rewrite_blocks(module, rewrite)


def edited(cls, **fields):
    return each(cls, lambda step: [replace(step, **{k: f(step) for k, f in fields.items()})])


BROKEN = {
    "reads a variable that is not defined": each(Compute, lambda step: []),
    "defines a variable a second time": each(Compute, lambda step: [step, step]),
    "or is freed": each(Allocate, lambda step: [step, Release(step.outputs)]),
    "frees a wire of the device's": each(Release, lambda step: [Release((0,))]),
    "is not an instruction": each(Gate, lambda gate: [qml.X(0)]),
    "In the body of CRY: The gate .* wrong number of wires": edited(Gate, wires=lambda g: ()),
    "uses one wire twice": edited(Gate, wires=lambda g: (0,) * len(g.wires)),
    "a wire that is not a label": edited(Gate, wires=lambda g: (Known.of(0), *g.wires[1:])),
    "is not `Known` or `Unknown`": edited(Gate, params=lambda g: (0.5,) * len(g.params)),
    "other parameters than its kind takes": edited(Gate, params=lambda g: ()),
    "The arguments of CRY": edited(Call, params=lambda call: ()),
    "A loop's carries": edited(Loop, carries=lambda loop: (Known.of(1),)),
    "does not count in integers": edited(Loop, stop=lambda loop: Known.of(3.0)),
    "selector that is no integer": edited(Branch, selector=lambda branch: Known.of(0.5)),
    "RX has no origin|CNOT has no origin": edited(Gate, origin=lambda gate: None),
    "The module's results": lambda module, _: replace(
        module, main=replace(module.main, results=(Known.of(0),))
    ),
}


def specialized_with(run, monkeypatch):
    monkeypatch.setitem(pass_runner._PASSES, "merge_phases", run)
    return peval.specialize(circuit, 0.3, gate_set=ROTATIONS, optimize=True)


@pytest.mark.parametrize("message", BROKEN)
def test_a_broken_pass_is_named(message, monkeypatch):
    with pytest.raises(InvalidIR, match=f"^After the pass merge_phases: .*({message})"):
        specialized_with(BROKEN[message], monkeypatch)


def test_a_sound_pass_is_accepted_and_bodies_stay_shared(monkeypatch):
    doubled = specialized_with(each(Gate, lambda gate: [gate, gate]), monkeypatch)
    assert doubled.resources().gates["CNOT"] == 2 * (3 * 2 + 1)


def test_the_verifier_only_runs_when_it_is_asked_for(monkeypatch):
    monkeypatch.delenv("PEVAL_VERIFY_IR")
    program = specialized_with(edited(Gate, origin=lambda gate: None), monkeypatch)
    assert program.resources().gates["CNOT"] == 3 * 2 + 1
