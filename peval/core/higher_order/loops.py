"""JAX's `while` and `scan`: run now if everything is known, or else specialised and left rolled."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax.extend.core import ClosedJaxpr, Primitive

from peval.core.builder import Builder
from peval.core.errors import Site
from peval.core.folding import eagerly
from peval.core.higher_order.subjaxprs import Subjaxpr, Values, merged, unresolved
from peval.core.primitives import Params, is_pure
from peval.core.prng_keys import data_of, is_constant
from peval.core.values import Cause, Known, Source, Unknown, Value

_ELEMENTS_PER_STEP = 2**12
"""A step on large arrays counts as several, so that the limit on steps also bounds the time."""


class PastLimitError(Exception):
    """A loop of constants cannot be finished at compile time. The argument names the limit."""


@dataclass
class LoopBody:
    """A loop's body, which takes constants, carries and slices, and gives the carries first."""

    evaluator: Builder
    jaxpr: ClosedJaxpr
    consts: Values
    site: Site | None
    closed: bool = False
    """Whether the body may not reuse what has been computed around the loop."""

    def step(self, args: Values) -> list[Value]:
        """Run once on constants. Keys among the results are good only for `data_of`."""
        with self.evaluator.scope():
            results = self.evaluator.run(self.jaxpr, [*self.consts, *args], self.site)
        if not all(map(is_constant, results)):
            raise PastLimitError("constant_size" if self.evaluator.steps_left else "unroll")
        return results

    def spend(self, steps: int, carries: Values) -> None:
        elements = sum(carry.value.size for carry in carries if isinstance(carry, Known))
        left = (self.evaluator.steps_left or 0) - steps * (1 + elements // _ELEMENTS_PER_STEP)
        self.evaluator.steps_left = max(left, 0)
        if left < 0:
            raise PastLimitError("unroll")

    def roll(
        self, first: Values, slices: Sequence[Unknown] = ()
    ) -> tuple[Subjaxpr, dict[int, Unknown]]:
        """The body for any step, and a variable for each carry that changes, by position.

        Every carry is assumed to keep its first value until a round shows otherwise. Each round but
        the last adds a variable, so this ends.
        """
        avals = self.jaxpr.in_avals[len(self.consts) :]
        variables: dict[int, Unknown] = {}
        while True:
            carries = [variables.get(k, value) for k, value in enumerate(first)]
            args = [*self.consts, *carries, *slices]
            subjaxpr = Subjaxpr.of(self.evaluator, self.jaxpr, args, self.site, closed=self.closed)
            assumed = (k for k in range(len(first)) if k not in variables)
            changed = [k for k in assumed if not _same(subjaxpr.results[k], first[k])]
            if not changed:
                return subjaxpr, dict(sorted(variables.items()))
            variables.update({k: _variable(avals[k], self.site) for k in changed})


def _variable(aval: Any, site: Site | None) -> Unknown:
    return Unknown(aval, Cause(Source.LOOP_CARRY, site=site))


def _same(left: Value, right: Value) -> bool:
    if isinstance(left, Known) and isinstance(right, Known):
        return Known(left.value) == Known(right.value)
    return left is right


@contextmanager
def loop_nest(evaluator: Builder) -> Iterator[None]:
    """Enter a loop. All the loops of a nest share one limit on steps."""
    outermost = evaluator.steps_left is None
    if outermost:
        evaluator.steps_left = evaluator.limits.unroll
    try:
        yield
    finally:
        if outermost:
            evaluator.steps_left = None


def handle_while(
    evaluator: Builder, primitive: Primitive, params: Params, inputs: Values, site: Site | None
) -> list[Value]:
    """Run a `while` of constants, or emit one without the carries that never change."""
    middle = params["cond_nconsts"]
    end = middle + params["body_nconsts"]
    test = LoopBody(evaluator, params["cond_jaxpr"], inputs[:middle], site)
    body = LoopBody(evaluator, params["body_jaxpr"], inputs[middle:end], site)
    first, limit = inputs[end:], None
    with loop_nest(evaluator):
        entry = Subjaxpr.of(evaluator, test.jaxpr, [*test.consts, *first], site)
        if entry.pure and isinstance(entry.results[0], Known) and not entry.results[0].value.any():
            return list(first)
        if all(map(is_constant, inputs)) and is_pure(primitive, params):
            try:
                return run_while(test, body, first)
            except PastLimitError as error:
                (limit,) = error.args
        subjaxpr, variables = body.roll(first)
        carries = [variables.get(k, value) for k, value in enumerate(first)]
        condition = Subjaxpr.of(evaluator, test.jaxpr, [*test.consts, *carries], site)

    positions, changing = list(variables), list(variables.values())
    subjaxpr = subjaxpr.only(positions)
    test_consts, body_consts = condition.captured(changing), subjaxpr.captured(changing)
    params = {
        "cond_nconsts": len(test_consts),
        "cond_jaxpr": condition.jaxpr([*test_consts, *changing]),
        "body_nconsts": len(body_consts),
        "body_jaxpr": subjaxpr.jaxpr([*body_consts, *changing]),
    }
    operands = [*test_consts, *body_consts, *(first[k] for k in positions)]
    outputs = evaluator.keep(primitive, params, operands, site)
    if limit:
        evaluator.warn_past_limit(limit, "A loop of constants", outputs, site)
    resolved = [None if k in variables else value for k, value in enumerate(first)]
    return merged(resolved, positions, outputs)


def run_while(test: LoopBody, body: LoopBody, carries: Values) -> list[Value]:
    """The final carries of a loop of constants. Raises `PastLimitError` if it takes too long."""
    while data_of(test.step(carries)[0]).any():
        if test.jaxpr.out_avals[0].shape:
            carries = _step_some(test, body, carries)
        else:
            carries = body.step(carries)
        body.spend(1, carries)
    pairs = zip(carries, body.jaxpr.out_avals, strict=True)
    return [body.evaluator.constant(data_of(carry), aval) for carry, aval in pairs]


def _step_some(test: LoopBody, body: LoopBody, carries: Values) -> list[Value]:
    """Under `vmap` each lane has its own test, and those that are finished keep their values."""
    (going,) = test.step(carries)
    pairs = zip(body.step(carries), carries, strict=True)
    with body.evaluator.scope():
        return [body.evaluator.trace(_where_going, going, new, old) for new, old in pairs]


def _where_going(going: Any, new: Any, old: Any) -> Any:
    return jnp.where(going.reshape(going.shape + (1,) * (new.ndim - going.ndim)), new, old)


def handle_scan(
    evaluator: Builder, primitive: Primitive, params: Params, inputs: Values, site: Site | None
) -> list[Value]:
    """Run a `scan` of constants, or emit one without its invariant carries and known outputs."""
    middle, length = params["num_consts"], params["length"]
    end = middle + params["num_carry"]
    body = LoopBody(evaluator, params["jaxpr"], inputs[:middle], site)
    first, arrays, limit = inputs[middle:end], inputs[end:], None
    with loop_nest(evaluator):
        if all(map(is_constant, inputs)) and is_pure(primitive, params):
            try:
                return _run_scan(body, first, arrays, length, params["reverse"])
            except PastLimitError as error:
                (limit,) = error.args
        slices = [_variable(aval, site) for aval in body.jaxpr.in_avals[end:]]
        subjaxpr, variables = body.roll(first, slices)

    resolved = [None if k in variables else value for k, value in enumerate(first)]
    resolved += [_repeated(y, length, evaluator) for y in subjaxpr.results[len(first) :]]
    positions = unresolved(resolved)
    subjaxpr = subjaxpr.only(positions)
    changing = [*variables.values(), *slices]
    consts = subjaxpr.captured(changing)
    operands = [*consts, *(first[k] for k in variables), *arrays]
    params = {
        **params,
        "jaxpr": subjaxpr.jaxpr([*consts, *changing]),
        "num_consts": len(consts),
        "num_carry": len(variables),
        "linear": (False,) * len(operands),
    }
    outputs = evaluator.keep(primitive, params, operands, site)
    if limit:
        evaluator.warn_past_limit(limit, "A loop of constants", outputs, site)
    return merged(resolved, positions, outputs)


def _repeated(value: Value, length: int, evaluator: Builder) -> Known | None:
    if isinstance(value, Known) and length * value.value.size <= evaluator.limits.constant_size:
        return Known(np.broadcast_to(value.value, (length, *value.value.shape)), value.weak)
    return None


def _run_scan(
    body: LoopBody, carries: Values, arrays: Values, length: int, reverse: bool
) -> list[Value]:
    evaluator, count = body.evaluator, len(carries)
    row_avals = body.jaxpr.in_avals[len(body.consts) + count :]
    stacked = [a.update(shape=(length, *a.shape)) for a in body.jaxpr.out_avals[count:]]
    if any(aval.size > evaluator.limits.constant_size for aval in stacked):
        raise PastLimitError("constant_size")
    body.spend(length, carries)
    tables = [data_of(array) for array in arrays]
    rows: list[Any] = [None] * length
    with evaluator.scope(), eagerly():
        for step in range(length)[:: -1 if reverse else 1]:
            pairs = zip(tables, row_avals, strict=True)
            results = body.step([*carries, *(evaluator.constant(t[step], a) for t, a in pairs)])
            carries, rows[step] = results[:count], [data_of(y) for y in results[count:]]
        columns = [_stack([row[k] for row in rows], aval) for k, aval in enumerate(stacked)]
    data = [*map(data_of, carries), *columns]
    avals = [*body.jaxpr.out_avals[:count], *stacked]
    return [evaluator.constant(*pair) for pair in zip(data, avals, strict=True)]


def _stack(rows: list[Any], aval: Any) -> Any:
    xp: Any = np if isinstance(aval.dtype, np.dtype) else jnp
    return xp.stack(rows) if rows else xp.zeros(aval.shape, aval.dtype)
