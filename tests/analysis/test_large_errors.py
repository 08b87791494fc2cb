"""An error bound that promises nothing is never silent."""

import warnings

import pennylane as qml
import pytest

import peval
from peval.counting.large_errors import warn_of_large_error


@qml.register_resources({})
def dropped(angle, wires, **_):
    peval.rules.declare_error(abs(angle) / 2)


@qml.register_resources({})
def ignored(angle, wires, **_):
    peval.rules.declare_error(abs(angle) / 2)


def specialized(function, *args):
    rules = {qml.RZ: dropped, qml.RY: ignored}
    with warnings.catch_warnings(action="ignore"):
        return peval.specialize(function, *args, gate_set={"H", "CNOT"}, fixed_decomps=rules)


def warnings_of(action):
    with warnings.catch_warnings(record=True, action="always") as caught:
        action()
    return [w for w in caught if w.category is peval.PevalWarning]


def steps(n):
    qml.RY(0.5, 0)

    @qml.for_loop(n)
    def step(_):
        qml.IsingZZ(0.125, [0, 1])

    step()


@pytest.mark.parametrize(("n", "bound"), [(11, None), (12, "1"), (10**6, "62,500")])
def test_the_warning_starts_at_1_and_names_the_largest_source(n, bound):
    program = specialized(lambda: steps(n))
    found = warnings_of(program.resources)
    alone = warnings_of(lambda: warn_of_large_error(program._module))
    assert [str(w.message) for w in found] == [str(w.message) for w in alone]
    assert len(found) == (bound is not None)
    for warning in found:
        text, line = str(warning.message), steps.__code__.co_firstlineno + 5
        assert f"error_bound is {bound}," in text and "epsilon=" in text
        assert "the rule dropped, in IsingZZ at" in text and f"errors.py:{line}." in text
        assert warning.filename == __file__


def test_other_counts_do_not_warn():
    assert not warnings_of(specialized(lambda: steps(100)).explain)


def test_a_bound_that_depends_on_an_argument():
    def with_a_large_turn(n):
        steps(n)
        qml.RY(3.0, 0)

    assert not warnings_of(specialized(steps, 3).resources)
    (warning,) = warnings_of(specialized(with_a_large_turn, 3).resources)
    assert "the rule ignored, in RY" in str(warning.message)


def test_an_unbounded_error():
    def until_zero():
        @qml.while_loop(lambda outcome: outcome == 1)
        def again(_):
            qml.RZ(1e-9, 0)
            return qml.measure(0)

        again(1)

    (warning,) = warnings_of(specialized(until_zero).resources)
    assert "is unbounded" in str(warning.message)
