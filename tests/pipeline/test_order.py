"""The list of passes and the folder of passes agree, and every way in runs that one list."""

import pkgutil
from importlib import import_module

import pennylane as qml
import pytest

import peval
from peval import passes
from peval.pipeline import pass_runner
from peval.pipeline.order import ORDER, PASS_NAMES, Group
from tests.support import ROTATIONS, compiled, qnode


def test_each_pass_is_listed_once_and_says_what_it_does():
    assert sorted(PASS_NAMES) == sorted(m.name for m in pkgutil.iter_modules(passes.__path__))
    assert all(import_module(f"peval.passes.{name}").__doc__ for name in PASS_NAMES)


def circuit():
    qml.CRY(0.3, [0, 1])
    return qml.expval(qml.Z(1))


def program(**options):
    return peval.specialize(qnode(circuit, 2), gate_set=ROTATIONS, **options)


S, O, R, D, L = Group  # noqa: E741
WAYS_IN = {
    "counting": (lambda: program().resources(), S | R),
    "optimising": (lambda: program(optimize=True).resources(), S | O | R),
    "mlir": (lambda: program().mlir(), S | R | L),
    "run": (lambda: program(optimize=True).run(), S | O | R | D | L),
    "stock qjit": (lambda: compiled(circuit, 2, gate_set=ROTATIONS)(), S | R | D | L),
    "capture off": (
        lambda: peval.decompose(qnode(circuit, 2), gate_set=ROTATIONS, optimize=True)(),
        S | O | R,
    ),
}


@pytest.mark.parametrize("way", WAYS_IN)
def test_the_passes_start_in_their_order(way, monkeypatch):
    ran = []
    for name, run in pass_runner._PASSES.items():

        def noted(module, context, name=name, run=run):
            ran.append(name)
            return run(module, context)

        monkeypatch.setitem(pass_runner._PASSES, name, noted)
    action, groups = WAYS_IN[way]
    action()
    assert ran == [name for group, names in ORDER.items() if group in groups for name in names]
