"""Capturing what a function returns: each terminal measurement becomes a `Readout`."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import jax
import numpy as np
import pennylane as qml
from jax.core import ShapedArray
from pennylane.measurements import MeasurementProcess

from peval.capture.control_flow import is_traced
from peval.capture.operator_queue import Capture
from peval.core.errors import Code, PevalError
from peval.core.values import Cause, Source, Unknown, Value
from peval.introspection.placeholders import Placeholder
from peval.ir.nodes import Factor, Gate, Measure, Readout, Statistic, Term
from peval.ir.walk import nested
from peval.operators import _pennylane as private
from peval.operators.skeletons import Walk, rebuild

_NAMED = frozenset({"Identity", "PauliX", "PauliY", "PauliZ", "Hadamard"})
_COMPILED_WITH_OBSERVABLE = frozenset({"expval", "var"})


def capture_results(capture: Capture, returned: Any) -> tuple[tuple[Value, ...], Any]:
    """Emit a `Readout` for each returned measurement. Gives the flat results and their pytree."""
    capture.flush()

    def resolve(leaf: Any) -> Any:
        if isinstance(leaf, MeasurementProcess):
            return _readout(capture, leaf)
        if isinstance(leaf, qml.ops.MeasurementValue):
            return capture.outcome_of(leaf)
        return None if isinstance(leaf, qml.operation.Operator) else leaf

    def is_leaf(item: Any) -> bool:
        return isinstance(item, MeasurementProcess | qml.operation.Operator)

    with qml.QueuingManager.stop_recording():
        leaves, tree = jax.tree.flatten(jax.tree.map(resolve, returned, is_leaf=is_leaf))
    return tuple(map(capture.tracing.value_of, leaves)), tree


def _readout(capture: Capture, measurement: Any) -> Any:
    _check_is_last(capture, measurement)
    name = private.measurement_name(measurement)
    measured = measurement.mv
    outcomes = [] if measured is None else measured if isinstance(measured, list) else [measured]
    outcomes = [o if isinstance(o, jax.Array) else capture.outcome_of(o) for o in outcomes]
    observable = measurement.obs
    walk = Walk(outcomes, () if outcomes else measurement.wires.labels)
    if outcomes:
        build = partial(_of_outcomes, measurement, isinstance(measured, list))
    else:
        build = partial(rebuild, walk.visit(measurement))

    terms: tuple[Term, ...] = ()
    if observable is not None and name in _COMPILED_WITH_OBSERVABLE:
        terms = tuple(_terms(observable, walk))
    elif observable is not None:
        name = f"{name} of an observable"
    statistic = Statistic(name, terms, tuple(range(len(outcomes))), build)

    site = capture.tracing.site()
    cause = Cause(Source.MEASUREMENT, name, site)
    width = len(outcomes) or len(measurement.wires)
    outputs = tuple(Unknown(aval, cause) for aval in _types(capture, measurement, width))
    params = tuple(map(capture.tracing.value_of, walk.params))
    wires = tuple(map(capture.wire_of, walk.wires))
    capture.evaluator.code.append(Readout(statistic, params, wires, outputs, site))
    tracers = tuple(map(capture.tracing.wrap, outputs))
    return tracers if len(tracers) > 1 else tracers[0]


def _check_is_last(capture: Capture, measurement: Any) -> None:
    """Refuse later code that could change a measurement's result, as readouts are emitted last."""
    wires = set() if measurement.mv is not None else set(measurement.wires)
    reads_all = measurement.mv is None and not wires
    is_fixed = not any(isinstance(wire, Placeholder) for wire in wires)
    for later in nested(capture.code_after(measurement)):
        if not isinstance(later, Gate | Measure):
            continue
        may_touch = not is_fixed or any(isinstance(w, Unknown) or w in wires for w in later.wires)
        selects = isinstance(later, Measure) and later.postselect is not None
        if reads_all or (wires and may_touch) or selects:
            message = "A gate follows a terminal measurement of its wires."
            fix = "Measure after the last gate, or use a QNode for each measurement."
            raise PevalError(Code.UNSUPPORTED, message, fix, later.site)


def _of_outcomes(measurement: Any, is_list: bool, params: Any, wires: Any) -> Any:
    keywords = {"all_outcomes": True} if getattr(measurement, "all_outcomes", False) else {}
    return type(measurement)(obs=list(params) if is_list else params[0], **keywords)


def _types(capture: Capture, measurement: Any, width: int) -> list[ShapedArray]:
    device_wires, shots = capture.device
    if isinstance(measurement, qml.measurements.CountsMP):
        return [ShapedArray((2 ** (width or device_wires),), np.int64)] * 2
    n_wires = width if measurement.obs is None else None
    if isinstance(measurement, qml.measurements.ProbabilityMP):
        n_wires = width
    shape, dtype = private.measurement_type(measurement, n_wires, shots or 1, device_wires)
    return [ShapedArray(shape, np.dtype(dtype))]


def _terms(observable: Any, walk: Walk) -> Iterator[Term]:
    """The observable as a sum of products, which is all that Catalyst can measure."""
    is_sum = isinstance(observable, qml.ops.Sum | qml.ops.SProd)
    is_product = isinstance(observable, qml.ops.Prod)
    if not is_sum and not (is_product and observable.arithmetic_depth > 1):
        yield Term(_factors(observable, walk))
        return
    for coefficient, product in _weighted(observable):
        if product.wires or not walk.wires:
            factors = _factors(product, walk)
        else:
            factors = (Factor("Identity", (0,)),)
        yield Term(factors, walk.param(qml.math.real(coefficient) * 1.0))


def _weighted(observable: Any) -> list[tuple[Any, Any]]:
    """An observable's (weight, product) pairs. PennyLane's `terms()` fails on run-time weights."""
    if not is_traced(*observable.data):
        return list(zip(*observable.terms(), strict=True))
    parts = observable.operands if isinstance(observable, qml.ops.Sum) else [observable]
    found = []
    for part in parts:
        weight, base = 1.0, part
        while isinstance(base, qml.ops.SProd):
            weight, base = weight * base.scalar, base.base
        if isinstance(base, qml.ops.Sum):
            found += [(weight * inner, product) for inner, product in _weighted(base)]
        elif base.arithmetic_depth > 1 or getattr(base, "has_overlapping_wires", False):
            found += [(weight * w, product) for w, product in zip(*base.terms(), strict=True)]
        else:
            found.append((weight, base))
    return found


def _factors(product: Any, walk: Walk) -> tuple[Factor, ...]:
    wires = tuple(map(walk.wire, product.wires))
    if isinstance(product, qml.ops.Prod) and not product.has_overlapping_wires:
        return tuple(factor for operand in product for factor in _factors(operand, walk))
    if product.name in _NAMED:
        return tuple(Factor(product.name, (wire,)) for wire in wires)
    matrix = qml.matrix(product, wire_order=product.wires)
    return (Factor("Hermitian", wires, walk.param(matrix + 0j)),)


def resize_readout(readout: Readout, device_wires: int) -> None:
    """Correct the type of a measurement of all wires, once their number is known."""
    statistic = readout.statistic
    if readout.wires or statistic.outcomes or statistic.terms:
        return
    for output in readout.outputs:
        length = device_wires if statistic.name == "sample" else 2**device_wires
        output.aval = output.aval.update(shape=(*output.aval.shape[:-1], length))
