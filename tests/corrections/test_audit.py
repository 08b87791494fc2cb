"""PennyLane's rules against each operator's manual, at awkward values and with the phase."""

import re
from itertools import filterfalse

import pennylane as qml
import pytest

from peval.session import session
from tests.audit.checks import CASES, FORMS, NO_RULE, error, modified_alone, rules
from tests.catalogue import CASES as CATALOGUE
from tests.tiers import LONG, one_in

HUGE_POWER = re.compile(r"to (a power|the \d{9})")
"""These are a loop too long to run, unless a correction takes them."""


def assert_right(case, form, **settings):
    assert error(case, form, **settings) < case.tolerance, (form, settings)


@pytest.mark.parametrize("name", CASES)
def test_operator(name):
    assert_right(CASES[name], "plain")


@pytest.mark.sweep
@pytest.mark.parametrize("name", one_in(7, CASES, LONG))
def test_modified_optimised_and_at_run_time(name):
    case = CASES[name]
    for form in list(FORMS)[1:]:
        assert_right(case, form)
    assert_right(case, "controlled", optimize=True)
    for form in ("plain", "adjoint under two controls")[: 2 * bool(case.params)]:
        assert_right(case, form, known=False)


@pytest.mark.sweep
@pytest.mark.parametrize("name", one_in(3, filterfalse(HUGE_POWER.search, CASES), LONG))
def test_each_rule_and_the_decomposition_method(name):
    case = CASES[name]
    for form in ("plain", "adjoint", "controlled"):
        op = modified_alone(case, form)
        with session():
            has_method = op.name != "GlobalPhase" and op.has_decomposition
        # A rule that measures has no matrix. tests/rules follows its outcomes.
        unitary = [rule for rule in rules(op) if rule.name != "_adjoint_temporary_and"]
        if name == "Select/1 of 1 with 0":  # It raises, and so is passed over.
            unitary = [rule for rule in unitary if rule.name != "_select_decomp_unary"]
        for rule in [*unitary, *[NO_RULE] * has_method]:
            assert_right(case, form, rule=rule)


def test_every_operator_with_a_rule_is_audited():
    def operators(cases):
        return {name.partition("/")[0] for name in cases}

    assert operators(CATALOGUE) - operators(CASES) <= {"Pow", "BasisEmbedding"}
    assert qml.BasisEmbedding.compute_decomposition is qml.BasisState.compute_decomposition
