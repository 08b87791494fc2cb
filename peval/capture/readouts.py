"""Capturing what a function returns: each terminal measurement becomes a `Readout`."""

from collections.abc import Iterator, Sequence
from functools import partial
from numbers import Number
from typing import Any

import jax
import numpy as np
import pennylane as qml
from jax.core import ShapedArray
from pennylane.measurements import MeasurementProcess

from peval.capture.jax_trace import is_traced
from peval.capture.operator_queue import Capture
from peval.core.errors import Code, PevalError
from peval.core.values import Cause, Source, Unknown, Value
from peval.introspection.classes import descends_from
from peval.introspection.placeholders import Placeholder
from peval.ir.nodes import Factor, Gate, Instruction, Kernel, Measure, Readout, Statistic, Term
from peval.ir.walk import blocks, nested
from peval.operators import _pennylane as private
from peval.operators.skeletons import Walk, rebuild

_NAMED = frozenset({"Identity", "PauliX", "PauliY", "PauliZ", "Hadamard"})
_COMPILED_WITH_OBSERVABLE = frozenset({"expval", "var"})


@jax.tree_util.register_pytree_node_class
class _Verbatim:
    """A result that is not made of numbers. It is kept in the pytree, and comes back as it is."""

    def __init__(self, item: Any) -> None:
        self.item = item

    def tree_flatten(self) -> tuple[tuple[()], "_Verbatim"]:
        return (), self

    @classmethod
    def tree_unflatten(cls, held: "_Verbatim", _: Any) -> Any:
        return held.item


def capture_results(capture: Capture, returned: Any) -> tuple[tuple[Value, ...], Any]:
    """Emit a `Readout` for each returned measurement. Gives the flat results and their pytree."""
    capture.flush()
    if capture.has_early_readout:
        _check_order(capture.evaluator.code, is_read=False)

    def resolve(leaf: Any) -> Any:
        if isinstance(leaf, MeasurementProcess):
            return _readout(capture, leaf)
        if isinstance(leaf, qml.ops.MeasurementValue):
            return capture.outcome_of(leaf)
        if isinstance(leaf, qml.operation.Operator):
            return None
        is_numeric = isinstance(leaf, Number | jax.core.Tracer) or hasattr(type(leaf), "__array__")
        return leaf if is_numeric else _Verbatim(leaf)

    with qml.QueuingManager.stop_recording():
        leaves, tree = jax.tree.flatten(jax.tree.map(resolve, returned, is_leaf=_is_leaf))
    return tuple(map(capture.tracing.value_of, leaves)), tree


def read_out_now(capture: Capture, returned: Any) -> Any:
    """The pytree with its measurements read out here, such as in one arm of a branch."""

    def resolve(leaf: Any) -> Any:
        return _readout(capture, leaf) if isinstance(leaf, MeasurementProcess) else leaf

    if not any(isinstance(x, MeasurementProcess) for x in jax.tree.leaves(returned, _is_leaf)):
        return returned
    capture.flush()
    capture.has_early_readout = True
    with qml.QueuingManager.stop_recording():
        return jax.tree.map(resolve, returned, is_leaf=_is_leaf)


def _is_leaf(item: Any) -> bool:
    return descends_from(type(item), MeasurementProcess, qml.operation.Operator)


def _check_order(code: Sequence[Instruction], is_read: bool) -> bool:
    """Refuse a gate after a readout. Gives whether there may have been one when the code ends."""
    for step in code:
        if is_read and isinstance(step, Gate | Measure):
            raise _gate_after_measurement(step)
        if not isinstance(step, Kernel):
            inner = [_check_order(block.code, is_read) for block in blocks(step)]
            is_read = is_read or isinstance(step, Readout) or any(inner)
    return is_read


def _gate_after_measurement(gate: Gate | Measure) -> PevalError:
    message = "A gate follows a terminal measurement of its wires."
    fix = "Measure after the last gate, or use a QNode for each measurement."
    return PevalError(Code.UNSUPPORTED, message, fix, gate.site)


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
            raise _gate_after_measurement(later)


def _of_outcomes(measurement: Any, is_list: bool, params: Any, wires: Any) -> Any:
    is_counts = isinstance(measurement, qml.measurements.CountsMP)
    keywords = {"all_outcomes": measurement.all_outcomes} if is_counts else {}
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
