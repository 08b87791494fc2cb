"""Building residual code: each equation is folded at once, or left for run time."""

import warnings
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, ClassVar

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn, Literal, Primitive

from peval.core import prng_keys
from peval.core._jax import PRIMITIVES, DropVar, enable_x64
from peval.core.errors import PevalWarning, Site
from peval.core.folding import eagerly, fold, fold_with_xla, is_wide
from peval.core.jaxprs import Foreign
from peval.core.known_elements import known_elements
from peval.core.limits import Limits
from peval.core.plxpr import is_operator, is_pennylanes
from peval.core.primitives import (
    COMBINATORS,
    FIRST_ORDER,
    Params,
    abstract_eval,
    is_pure,
    params_key,
)
from peval.core.values import Cause, Compute, Known, Partial, Source, Unknown, Value

_CONVERT = PRIMITIVES["convert_element_type"]
_SELECT = PRIMITIVES["select_n"]
_UNDERSTOOD = FIRST_ORDER | COMBINATORS


class Builder:
    """The evaluator's base class, which the handlers for higher-order primitives can import."""

    handlers: ClassVar[Mapping[Primitive, Callable[..., list[Value]]]]
    plxpr_handlers: ClassVar[Mapping[str, Callable[..., list[Value]]]]

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.code: list[Any] = []
        """The block being built. The quantum layer appends its own instructions too."""
        self.steps_left: int | None = None
        """Inside a loop nest, how many more iterations may run at compile time."""
        self.subroutines: dict[Hashable, Any] = {}
        """PennyLane's subroutines that have been specialised, by jaxpr and known arguments."""
        self._common: list[dict[Hashable, list[Value]]] = [{}]

    @contextmanager
    def scope(self, *, closed: bool = False) -> Iterator[list[Any]]:
        """Build an inner block. Unless it is `closed`, it may reuse the values around it."""
        outer = self.code, self._common
        self.code, self._common = [], [{}] if closed else [{}, *self._common]
        try:
            yield self.code
        finally:
            self.code, self._common = outer

    def apply(
        self,
        primitive: Primitive,
        params: Params,
        inputs: Sequence[Value],
        site: Site | None = None,
    ) -> list[Value]:
        """The outputs of one equation. What cannot be worked out now is appended to `code`."""
        if primitive not in FIRST_ORDER:
            if handler := self.handlers.get(primitive):
                return handler(self, primitive, params, inputs, site)
            if primitive not in COMBINATORS or not is_pure(primitive, params):
                return self.keep(primitive, params, inputs, site)

        operation = primitive, params_key(params)
        avals, size = _output_types(operation, params, inputs)
        fits = size <= self.limits.constant_size or size == 1
        arrays = [value.value for value in inputs if isinstance(value, Known)]
        if fits and len(arrays) == len(inputs) and isinstance(avals[0].dtype, np.dtype):
            results = fold(primitive, params, arrays)
            return [Known(r, aval.weak_type) for r, aval in zip(results, avals, strict=True)]

        key = (operation, *inputs)
        for common in self._common:
            if key in common:
                return list(common[key])
        compute = Compute(primitive, params, tuple(inputs), (), True, site)
        outputs = self._simplify(compute, avals) or self._residual(compute, avals, fits)
        self._common[0][key] = outputs
        return list(outputs)

    def run(
        self, closed: ClosedJaxpr | Jaxpr, args: Sequence[Value], site: Site | None = None
    ) -> list[Value]:
        """The results of a jaxpr, whose equations are applied in order."""
        jaxpr, consts = (closed, []) if isinstance(closed, Jaxpr) else (closed.jaxpr, closed.consts)
        env = dict(zip(jaxpr.invars, args, strict=True))
        for var, data in zip(jaxpr.constvars, consts, strict=True):
            env[var] = self.constant(data, var.aval)

        def read(atom: Any) -> Value:
            return self.constant(atom.val, atom.aval) if type(atom) is Literal else env[atom]

        for eqn in jaxpr.eqns:
            inputs = tuple(map(read, eqn.invars))
            if eqn.primitive in _UNDERSTOOD or eqn.primitive in self.handlers:
                outputs = self.apply(eqn.primitive, eqn.params, inputs, site)
            elif is_pennylanes(eqn.primitive) and eqn.primitive.name in self.plxpr_handlers:
                outputs = self.plxpr_handlers[eqn.primitive.name](self, eqn, inputs, site)
            else:
                outputs = self.keep_equation(eqn, inputs, site)
            for var, output in zip(eqn.outvars, outputs, strict=True):
                env[var] = output
                if type(var) is DropVar and is_operator(var.aval):
                    _apply_operator(output)
        return [read(atom) for atom in jaxpr.outvars]

    def trace(self, fn: Callable[..., Any], *values: Value) -> Value:
        """The one result of a small JAX function, which must not close over tracers."""
        closed = _traced(fn, tuple(value.aval for value in values), enable_x64.value)
        (result,) = self.run(closed, values)
        return result

    def constant(self, data: Any, aval: Any) -> Value:
        """A copy of a concrete number, array or PRNG key, with the given type."""
        if isinstance(aval.dtype, np.dtype):
            return Known(np.array(data, aval.dtype), aval.weak_type)
        params, bits = prng_keys.unwrap(data)
        return self.apply(prng_keys.WRAP, params, [bits])[0]

    def conform(self, value: Value, aval: Any) -> Value:
        """The value with the weak type of `aval`, which it otherwise matches."""
        weak = getattr(aval, "weak_type", False)
        if isinstance(value, Known):
            return value if value.weak == weak else Known(value.value, weak)
        if getattr(value.aval, "weak_type", False) == weak:
            return value
        params = {"new_dtype": aval.dtype, "weak_type": weak, "sharding": None}
        return self.apply(_CONVERT, params, [value])[0]

    def keep(
        self, primitive: Primitive, params: Params, inputs: Sequence[Value], site: Site | None
    ) -> list[Value]:
        """Leave an equation for run time as it is."""
        avals, _ = abstract_eval(primitive, params, [value.aval for value in inputs])
        pure = is_pure(primitive, params)
        return self._emit(Compute(primitive, params, tuple(inputs), (), pure, site), avals)

    def keep_equation(
        self, eqn: JaxprEqn, inputs: Sequence[Value], site: Site | None
    ) -> list[Value]:
        """Leave an equation that is not JAX's for run time, with these operands."""
        # An operator that is only an operand must go when its user does, or it would be applied.
        is_droppable = getattr(eqn.primitive, "prim_type", "") == "operator"
        foreign = Foreign(
            eqn.primitive, eqn.params, tuple(inputs), (), is_droppable, site, equation=eqn
        )
        return self._emit(foreign, [var.aval for var in eqn.outvars])

    def warn_past_limit(
        self, limit: str, what: str, values: Sequence[Value], site: Site | None
    ) -> None:
        """Warn that a limit kept some new values unknown, and make it their cause."""
        for value in values:
            if isinstance(value, Unknown):
                value.producer = Cause(Source.LIMIT, limit, site, value.producer.inputs)
        where = f" at {site}" if site else ""
        warnings.warn(
            f"{what}{where} is left for run time: it is past Limits.{limit} = "
            f"{getattr(self.limits, limit)}. Raise that limit to compute it at compile time.",
            PevalWarning,
            stacklevel=2,
        )

    def _emit(self, compute: Compute, avals: Sequence[Any]) -> list[Value]:
        compute.outputs = tuple(Unknown(aval, compute) for aval in avals)
        self.code.append(compute)
        return list(compute.outputs)

    def _simplify(self, compute: Compute, avals: Sequence[Any]) -> list[Value] | None:
        """The operand that an equation merely passes on. These hold for NaN and -0.0 too."""
        inputs = compute.inputs
        if compute.primitive is _CONVERT and inputs[0].aval.dtype == avals[0].dtype:
            same = inputs[0].aval.weak_type == avals[0].weak_type
            return [inputs[0]] if same and compute.params["sharding"] is None else None
        if compute.primitive is _SELECT:
            which, *cases = inputs
            if isinstance(which, Known) and which.value.size:
                first = which.value.flat[0]
                if (which.value == first).all():
                    cases = [cases[max(0, min(int(first), len(cases) - 1))]]
            if all(case == cases[0] for case in cases):
                return [self.conform(cases[0], avals[0])]
        return None

    def _residual(self, compute: Compute, avals: Sequence[Any], fits: bool) -> list[Value]:
        """The outputs of a pure equation that numpy cannot fold, with what is known of them."""
        primitive, params, inputs = compute.primitive, compute.params, compute.inputs
        if all(map(prng_keys.is_constant, inputs)) and primitive is not prng_keys.WRAP:
            if fits:
                results = fold_with_xla(primitive, params, [prng_keys.data_of(v) for v in inputs])
                return [self.constant(*pair) for pair in zip(results, avals, strict=True)]
            outputs = self._emit(compute, avals)
            what = f"A constant of shape {avals[0].shape}"
            self.warn_past_limit("constant_size", what, outputs, compute.site)
            return outputs

        tracked = fits and primitive is not prng_keys.WRAP
        elements = known_elements(primitive, params, inputs) if tracked else None
        if elements is None:
            return self._emit(compute, avals)
        outputs = []
        variables: list[Unknown] = []
        for aval, (values, mask) in zip(avals, elements, strict=True):
            if mask.any():
                values = np.where(mask, values, np.zeros((), values.dtype))
                variables.append(Partial(aval, compute, values, mask))
            else:
                variables.append(Unknown(aval, compute))
            outputs.append(Known(values, aval.weak_type) if mask.all() else variables[-1])
        if any(isinstance(output, Unknown) for output in outputs):
            compute.outputs = tuple(variables)
            self.code.append(compute)
        return outputs


def _apply_operator(operator: Value) -> None:
    """Make a gate of an operator whose result is dropped, perhaps only by the code around it."""
    producer = operator.producer if isinstance(operator, Unknown) else None
    if isinstance(producer, Foreign) and producer.pure:
        producer.pure = False
        producer.equation = producer.equation.replace(outvars=[DropVar(operator.aval)])


_TYPES: dict[Hashable, tuple[list[Any], int]] = {}
_MOST_TYPES = 8192


def _output_types(
    operation: tuple[Primitive, Hashable], params: Params, inputs: Sequence[Value]
) -> tuple[list[Any], int]:
    """The outputs' types and largest size. Working them out costs far more than a fold."""
    types = [
        (v.value.dtype, v.value.shape, v.weak) if isinstance(v, Known) else v.aval for v in inputs
    ]
    key = (operation, enable_x64.value, *types)
    found = _TYPES.get(key)
    if found is None:
        given = [value.aval for value in inputs]
        wide = any(map(is_wide, [*(aval.dtype for aval in given), *params.values()]))
        with enable_x64(wide or enable_x64.value):
            avals, _ = abstract_eval(operation[0], params, given)
        if len(_TYPES) >= _MOST_TYPES:
            _TYPES.clear()
        found = _TYPES[key] = avals, max((aval.size for aval in avals), default=0)
    return found


@lru_cache(maxsize=1024)
def _traced(fn: Callable[..., Any], avals: tuple[Any, ...], x64: bool) -> ClosedJaxpr:
    shapes = [jax.ShapeDtypeStruct(a.shape, a.dtype, weak_type=a.weak_type) for a in avals]
    with eagerly(wide=x64 or any(is_wide(aval.dtype) for aval in avals)):
        return jax.make_jaxpr(fn)(*shapes)
