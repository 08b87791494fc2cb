"""`peval.decompose` as a PennyLane transform, and the QNodes that have it in their pipeline.

On tapes it runs in its place like any transform. Under PennyLane's capture it runs itself and all
the transforms before it while the QNode's function is traced, and binds no `transform` equation.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import pennylane as qml
from jax.extend.core import ClosedJaxpr
from pennylane.transforms.core import BoundTransform, Transform

from peval.capture.directives import Directive, out_of_order
from peval.capture.transforms import can_run_early, transform_name
from peval.capture.workflow import as_directive, split_pipeline
from peval.core.errors import Code, PevalError
from peval.operators import _pennylane as private
from peval.operators.options import parse_options, reusable
from peval.pipeline.decorate import Decoration, decoration_of, wrapper
from peval.pipeline.plxpr_output import decompose_plxpr
from peval.pipeline.without_capture import on_tapes
from peval.transforms import corrected


class Decomposition(Transform):  # type: ignore[misc]
    """A transform that decomposes with peval. Its function on tapes comes from `on_tapes`."""

    def __call__(self, subject: Any = None, /, **options: Any) -> Any:
        bound = _Bound(self, kwargs=reusable(options))
        if subject is None:
            return bound
        parse_options(bound.kwargs)  # So that a mistake is reported at the decorator.
        directive = as_directive(bound)
        assert directive is not None
        if isinstance(subject, qml.QNode):
            return _with_decomposition(subject, bound)
        if isinstance(subject, ClosedJaxpr):
            return decompose_plxpr(subject, bound.kwargs)
        if isinstance(subject, qml.CompilePipeline):
            return subject + bound
        if isinstance(subject, qml.tape.QuantumScript | qml.devices.Device) or _is_batch(subject):
            return super().__call__(subject, **_for_tapes(subject, bound.kwargs))
        _check_function(subject)
        return _under_capture(subject) or wrapper(Decoration(subject, (directive,)))

    def __reduce__(self) -> Any:
        return "decompose" if self is decompose else (Decomposition, (self.tape_transform,))


class _Bound(BoundTransform):  # type: ignore[misc]
    """A `Decomposition` with options, to which more can be added when it is applied."""

    def __call__(self, subject: Any = None, /, **options: Any) -> Any:
        return self._transform(subject, **{**self.kwargs, **options})

    def __deepcopy__(self, memo: object) -> "_Bound":
        return self  # `qml.specs` copies a QNode, and an executor cannot be copied.


decompose: Any = Decomposition(on_tapes(Directive))
decompose.__module__ = __name__  # Where pickle finds it.
decompose.__doc__ = """Decompose to a gate set, letting each rule see the constants.

    @qml.qjit(capture=True)
    @peval.decompose(gate_set={"RZ", "RY", "CNOT"})
    @qml.qnode(dev)
    def circuit(x): ...

It is a PennyLane transform. It takes a QNode, a quantum function, a workflow that calls QNodes, a
plxpr, a tape or a batch, a device or a pipeline. The options are the keywords of
`qml.transforms.decompose`, and `epsilon`, `optimize`, `qubits_initially_zero`, `layout`, `cache`,
`executor` and `limits`.
"""


def _is_batch(subject: Any) -> bool:
    is_sequence = isinstance(subject, list | tuple)
    return is_sequence and all(isinstance(tape, qml.tape.QuantumScript) for tape in subject)


def _for_tapes(subject: Any, keywords: Mapping[str, Any]) -> Mapping[str, Any]:
    """With all that `epsilon` implies, for tapes whose results would not show more wires."""
    if keywords.get("epsilon") is None or isinstance(subject, qml.devices.Device):
        return keywords
    tapes = subject if _is_batch(subject) else [subject]
    if not all(measurement.wires for tape in tapes for measurement in tape.measurements):
        return keywords
    options = parse_options(keywords)
    return {**keywords, "gate_set": options.gate_set, "num_work_wires": options.num_work_wires}


def _check_function(subject: Any) -> None:
    if type(subject).__name__ == "QJIT":
        message = "peval.decompose is applied to a function that qjit has already compiled."
        raise PevalError(Code.TRANSFORM_ORDER, message, "Put @qml.qjit above @peval.decompose.")
    if not callable(subject):
        message = (
            "peval.decompose takes a QNode, a function, a plxpr, tapes, a device or a pipeline, "
            f"and got {type(subject).__name__}."
        )
        fix = "Pass the function itself, and give options by keyword."
        raise PevalError(Code.BAD_ARGUMENT, message, fix)


def _with_decomposition(qnode: Any, bound: Any) -> Any:
    """The QNode with a decomposition last in its pipeline, and peval's versions before it."""
    for earlier in qnode.compile_pipeline:
        if not (earlier.tape_transform or as_directive(earlier) or can_run_early(earlier)):
            raise out_of_order(transform_name(earlier))
    transforms = [*map(_own_version, qnode.compile_pipeline), bound]
    return _rebuilt(qnode, transforms, has_later_passes=False)


def for_qjit(function: Any, *, has_own_pipelines: bool) -> Any:
    """The function for Catalyst to compile. A QNode keeps its levels, which `qml.specs` needs."""
    if not isinstance(function, qml.QNode):
        return wrapper(Decoration(function, (), has_later_passes=has_own_pipelines))
    transforms = list(function.compile_pipeline)
    directives, passes = split_pipeline(transforms)
    transforms[: len(directives)] = map(_own_version, transforms[: len(directives)])
    return _rebuilt(function, transforms, has_own_pipelines or bool(passes))


def _own_version(bound: Any) -> Any:
    directive = as_directive(bound)
    if directive is None:
        return corrected(bound)
    if isinstance(bound, _Bound):
        return bound
    return _Bound(Decomposition(on_tapes(lambda _: directive)), kwargs=dict(directive.keywords))


def _rebuilt(qnode: Any, transforms: list[Any], has_later_passes: bool) -> Any:
    rebuilt = private.with_pipeline(qnode, _wrapped(qnode, (), has_later_passes), transforms)
    pipeline = qnode.compile_pipeline
    for label in pipeline.markers:
        rebuilt.compile_pipeline.add_marker(label, pipeline.get_marker_level(label))
    return rebuilt


def _wrapped(qnode: Any, directives: Sequence[Directive], has_later_passes: bool) -> Any:
    passes = tuple(map(transform_name, list(qnode.compile_pipeline)[len(directives) :]))
    return wrapper(
        Decoration(qnode.func, tuple(directives), qnode.device, has_later_passes, passes)
    )


def _under_capture(function: Any) -> Callable[..., Any] | None:
    """The call of a QNode up to its next decomposition, if PennyLane is applying its pipeline."""
    # `wraps` has copied the attribute from the last decomposition to the transforms after it.
    qnode, done = getattr(function, "_peval_stage", None) or (private.qnode_bound_by(function), 0)
    if qnode is None:
        return None
    transforms = list(qnode.compile_pipeline)
    ends = [i + 1 for i, bound in enumerate(transforms) if private.is_of(bound, Decomposition)]
    call: Any = partial(_call_decomposed, qnode, transforms[: ends[done]])
    call._peval_stage = qnode, done + 1
    return call  # type: ignore[no-any-return]


_stand_ins: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()
"""Catalyst compiles a QNode once for all its calls, and knows it by its identity."""


def _call_decomposed(qnode: Any, transforms: Sequence[Any], /, *args: Any, **kwargs: Any) -> Any:
    inner = decoration_of(qnode.func)
    directives, _ = split_pipeline(transforms)
    function = _wrapped(qnode, directives, bool(inner and inner.has_later_passes))
    current = private.with_pipeline(qnode, function, [])
    stand_in = _stand_ins.setdefault(qnode, current)
    vars(stand_in).update(vars(current))
    return stand_in(*args, **kwargs)
