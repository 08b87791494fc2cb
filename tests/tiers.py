"""Spreading a test's cases over `make test`, `make test-sweep` and `make test-long`."""

import pytest

SWEEP = (pytest.mark.sweep,)
LONG = (pytest.mark.sweep, pytest.mark.long)


def one_in(step, cases, others):
    """The cases, with the marks `others` on all but every so many."""
    return [pytest.param(case, marks=others if i % step else ()) for i, case in enumerate(cases)]


def seeds(quick, sweep, long=0):
    """The seeds from 0, up to where each tier ends."""
    return [
        pytest.param(seed, marks=() if seed < quick else SWEEP if seed < sweep else LONG)
        for seed in range(max(sweep, long))
    ]
