"""A JAX trace that folds constants as it goes, so that user code sees them as real arrays."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dis import opname
from types import FrameType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.core import ShapedArray
from jax.extend.core import Primitive
from pennylane.wires import Wires

from peval.capture.plxpr.walker import apply_equation, is_walked
from peval.core._jax import current_source
from peval.core.errors import Code, PevalError, Site, run_time_shape
from peval.core.evaluator import Evaluator
from peval.core.jaxprs import as_jax, opened
from peval.core.primitives import FIRST_ORDER
from peval.core.prng_keys import is_key
from peval.core.provenance import causes
from peval.core.values import Cause, Known, Source, Unknown, Value
from peval.introspection.placeholders import Placeholder
from peval.introspection.source_lines import is_framework, prints, user_site


def is_traced(*values: Any) -> bool:
    """Whether any of the values is a JAX tracer."""
    return any(isinstance(value, jax.core.Tracer) for value in values)


class Traced(jax.core.Tracer):
    """The tracer that user code holds in place of an unknown value."""

    __slots__ = ("value",)
    _trace: "Tracing"
    __module__ = "jax.core"  # `qml.math` picks its back end by this name.

    def __init__(self, trace: "Tracing", value: Unknown) -> None:
        self._trace = trace
        self.value = value

    @property
    def aval(self) -> Any:
        return self.value.aval

    def __hash__(self) -> int:  # type: ignore[override]
        # Refuse `i in {0, 2}` and `table.get(i)`, which would always miss. A dict literal is fine.
        caller = sys._getframe(1)
        if not is_framework(caller) and self.aval.dtype.kind in "biu" and not self.aval.shape:
            instruction = opname[caller.f_code.co_code[caller.f_lasti]]
            if instruction not in ("BUILD_MAP", "MAP_ADD"):
                raise jax.errors.ConcretizationTypeError(self, "It is looked up by its hash.")
        return id(self.value)

    def __invert__(self) -> Any:
        # As for PennyLane's measurement values. Bitwise, ~0 and ~1 would both be true.
        producers = [root.producer for root in causes([self.value])]
        if all(isinstance(p, Cause) and p.source is Source.MEASUREMENT for p in producers):
            return jnp.logical_not(self)
        return jnp.invert(self)

    def to_concrete_value(self) -> None:
        # Called through `qml.math.is_abstract`, this shows that a rule would use a known value.
        caller = sys._getframe(1)
        for _ in range(3):
            if caller.f_code.co_name == "is_abstract" and caller.f_back:
                if caller.f_back.f_code.co_name not in _TEST_WITHOUT_USING:
                    self._trace.tests_abstract = True
                return
            caller = caller.f_back or caller

    def _origin_msg(self) -> str:
        self._trace.needed = self.value
        self._trace.inspections += not is_framework(_outside_jax(sys._getframe(1)))
        return ""

    def __repr__(self) -> str:
        # Text that is not printed may become a wire's label, or a key.
        caller = _outside_jax(sys._getframe(1))
        self._trace.inspections += not is_framework(caller) and not prints(caller)
        return super().__repr__()  # type: ignore[no-any-return,no-untyped-call]

    def full_lower(self) -> "Traced":
        return self


def _outside_jax(frame: FrameType) -> FrameType:
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("jax."):
        frame = frame.f_back
    return frame


_TEST_WITHOUT_USING = frozenset(
    {"__init__", "_check_batching", "_process", "ctrl", "create_adjoint_op", "_has_traced_controls"}
)


class Tracing(jax.core.Trace):  # type: ignore[type-arg]
    """The JAX trace that sends each primitive to the evaluator, to be folded or kept."""

    def __init__(self, evaluator: Evaluator, *, locates: bool) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.evaluator = evaluator
        self.locates = locates
        self.tests_abstract = False
        """Whether the code tested an unknown value with `is_abstract`."""
        self.is_used = False
        """Whether the code met any unknown value."""
        self.needed: Unknown | None = None
        """The last unknown value that the code tried to use as a concrete one."""
        self.inspections = 0
        """How often the user's code used an unknown value as a concrete one, or as text."""
        self.enclosing: dict[int, tuple[Unknown, Any]] = {}
        """Tracers of the traces around this one, which become arguments."""
        self.intercept: Callable[[Primitive, Any, Sequence[Value]], Sequence[Value]] | None = None
        """If set, handles the next of PennyLane's higher-order primitives, such as `grad`."""

    def site(self) -> Site | None:
        return user_site() if self.locates else None

    def value_of(self, data: Any) -> Value:
        """The IR value of a number, an array or a tracer."""
        if type(data) is float:
            return Known(np.array(data), True)
        if isinstance(data, Traced):
            self.is_used = True
            return data.value
        if type(data) is int and not -(2**63) <= data < 2**64:
            return Known(np.array(float(data)), True)  # It can only be an angle.
        if isinstance(data, Wires) and Placeholder in map(type, data.labels):
            return self.value_of(data.__jax_array__())  # A jitted function was given them.
        if not isinstance(data, jax.core.Tracer):
            return self.evaluator.constant(data, data.aval) if is_key(data) else Known.of(data)
        if id(data) not in self.enclosing:
            cause = Cause(Source.ARGUMENT, "a value traced outside the function", user_site())
            self.enclosing[id(data)] = Unknown(self.type_of(data), cause), data
        return self.enclosing[id(data)][0]

    @staticmethod
    def type_of(data: Any) -> ShapedArray:
        aval = data.aval if isinstance(data, jax.core.Tracer) else data
        if not hasattr(aval, "shape"):
            message = "An operator was made outside the function that peval traces."
            fix = "Make it inside that function, or outside qjit, or use peval.qjit."
            raise PevalError(Code.UNSUPPORTED, message, fix, user_site())
        if not all(isinstance(length, int) for length in aval.shape):
            raise run_time_shape(user_site())
        return ShapedArray(aval.shape, aval.dtype, weak_type=aval.weak_type)

    def wrap(self, value: Value) -> Any:
        """An IR value as user code sees it: a JAX array if known, and otherwise a tracer."""
        return as_jax(value) if isinstance(value, Known) else Traced(self, value)

    def wrap_numpy(self, value: Value) -> Any:
        """As `wrap`, but constants are Python's and numpy's, which rules work on much faster."""
        return value.concrete() if isinstance(value, Known) else Traced(self, value)

    @contextmanager
    def current(self) -> Iterator[None]:
        with jax.core.set_current_trace(self):
            yield

    def process_primitive(self, primitive: Primitive, tracers: Any, params: Any) -> Any:
        if self.intercept is not None and getattr(primitive, "prim_type", "") == "higher_order":
            results = self.intercept(primitive, params, [self.value_of(t) for t in tracers])
        elif primitive not in FIRST_ORDER and is_walked(primitive, params):
            # Part of a plxpr that is being evaluated. JAX has put its source in place.
            with self.current():
                applied = apply_equation(primitive, tracers, params, current_source())
            return applied if primitive.multiple_results else applied[0]
        else:
            inputs = [self.value_of(tracer) for tracer in tracers]
            results = self.evaluator.apply(primitive, params, inputs, self.site())
        wrapped = [self.wrap(result) for result in results]
        return wrapped if primitive.multiple_results else wrapped[0]

    def process_call(self, call_primitive: Any, f: Any, tracers: Any, params: Any) -> Any:
        with self.current():
            return f.call_wrapped(*tracers)

    def process_custom_jvp_call(
        self, primitive: Any, fun: Any, jvp: Any, tracers: Any, **params: Any
    ) -> Any:
        return self._as_equation(lambda *args: primitive.bind(fun, jvp, *args, **params), tracers)

    def process_custom_vjp_call(  # type: ignore[override]
        self, primitive: Any, fun: Any, fwd: Any, bwd: Any, tracers: Any, **params: Any
    ) -> Any:
        return self._as_equation(
            lambda *args: primitive.bind(fun, fwd, bwd, *args, **params), tracers
        )

    def _as_equation(self, function: Callable[..., Any], tracers: Sequence[Any]) -> list[Any]:
        """Let JAX turn a call that carries Python functions into an equation."""
        closed = jax.make_jaxpr(function)(*tracers)
        inputs = [self.value_of(data) for data in (*closed.consts, *tracers)]
        results = self.evaluator.run(opened(closed.jaxpr), inputs, self.site())
        return [self.wrap(result) for result in results]
