"""The options for the two stages of `epsilon`: down to `RZ`, and from there to the gate set.

Between them the rotations are merged and counted, which decides the error that each may have.
"""

from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

from peval.core.errors import PevalError
from peval.core.values import Known
from peval.decomposition.requests import Allowance, Request
from peval.decomposition.retrace import Hidden
from peval.decomposition.specializer import Context
from peval.operators.options import CLIFFORD_T, Options
from peval.optimizer.lowering import table_kind
from peval.rules._clifford_t import synthesis_rule

_TYPICAL_T_COUNT = 60
_ORDINARY_ANGLE = 1.0
_MEASURED_MARGIN = 2**0.5
"""An error is a wrong phase and a flip, which are orthogonal. Measuring in the X basis can align
them, so the bound must be their sum to hold for every outcome."""

# Expanders and workers' results are found by their options' identity, so each is made once.
_deferred: WeakKeyDictionary[Options, Options | None] = WeakKeyDictionary()
_final: WeakKeyDictionary[Options, dict[tuple[float, bool], Options]] = WeakKeyDictionary()


def with_rotations_deferred(options: Options, context: Context) -> Options:
    """The options with `RZ` in the gate set, if `epsilon` is given and nothing else serves it."""
    if options.epsilon is None or options.max_expansion == 0:
        return options
    if options not in _deferred:
        weight = _TYPICAL_T_COUNT * weight_for_each_t(options) if options.weighted else 1.0
        gate_set = dict(sorted({**(options.gate_set or {}), "RZ": weight}.items()))
        deferring = replace(options, gate_set=gate_set, defers_rotations=True)
        _deferred[options] = None if _serves_rotations(options, context) else deferring
    return _deferred[options] or options


def with_synthesis(deferring: Options, share: float, measures: bool) -> Options:
    """The options that take each `RZ` to the user's gate set, with an error of at most `share`.

    `measures` says whether any AND is uncomputed by a measurement.
    """
    made, key = _final.setdefault(deferring, {}), (share, measures)
    if key not in made:
        gate_set = {name: w for name, w in (deferring.gate_set or {}).items() if name != "RZ"}
        rule = synthesis_rule(share, gate_set, _MEASURED_MARGIN if measures else 1.0)
        rules = {**deferring.fixed_decomps, "RZ": rule}
        made[key] = replace(
            deferring, gate_set=gate_set, fixed_decomps=rules, optimize=True, defers_rotations=False
        )
    return made[key]


def weight_for_each_t(options: Options) -> float:
    """The weight of one T gate of a synthesised rotation, with the Clifford gates beside it."""
    weights = options.gate_set or {}
    return weights.get("T", 1.0) + weights.get("Hadamard", 1.0) + weights.get("S", 1.0) / 2


def _serves_rotations(options: Options, context: Context) -> bool:
    """Whether the gate set or the user's rules can already take any `RZ`."""
    if "RZ" in options.fixed_decomps or "RZ" in (options.gate_set or ()):
        return True
    has_rules = options.fixed_decomps or options.alt_decomps or options.stopping_condition
    if not has_rules and CLIFFORD_T.issuperset(options.gate_set or ()):
        return False
    trial = replace(options, strict=True, cache=False, executor=None)
    allowance = Allowance(options.num_work_wires, None)
    kind: Any = table_kind("RZ")
    request = Request(kind, (Known.of(_ORDINARY_ANGLE),), (Hidden.SLOT,), allowance)
    try:
        Context(context.limits, context.run_directive).expander(trial).expand(request)
    except PevalError:
        return False
    return True
