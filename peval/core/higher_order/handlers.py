"""Handlers for calls, custom derivatives and branches, and the table of all handlers."""

from collections.abc import Callable
from typing import TypeAlias

from jax.extend.core import Primitive

from peval.core._jax import PRIMITIVES
from peval.core.builder import Builder
from peval.core.errors import Site
from peval.core.higher_order.loops import handle_scan, handle_while
from peval.core.higher_order.subjaxprs import Subjaxpr, Values, merged, unresolved
from peval.core.jaxprs import constant_p
from peval.core.primitives import CALLS, CUSTOM_DERIVATIVES, FIRST_ORDER, Params
from peval.core.prng_keys import is_constant
from peval.core.provenance import history
from peval.core.values import Compute, Known, Value

Handler: TypeAlias = Callable[[Builder, Primitive, Params, Values, Site | None], list[Value]]

_SELECT = PRIMITIVES["select_n"]


def _call(
    evaluator: Builder, _: Primitive, params: Params, inputs: Values, site: Site | None
) -> list[Value]:
    return evaluator.run(params.get("jaxpr") or params["call_jaxpr"], inputs, site)


def _device_put(
    evaluator: Builder, put: Primitive, params: Params, inputs: Values, site: Site | None
) -> list[Value]:
    if all(device is None for device in params["devices"]) or all(map(is_constant, inputs)):
        return list(inputs)
    return evaluator.keep(put, params, inputs, site)


def _custom_derivative(
    evaluator: Builder, primitive: Primitive, params: Params, inputs: Values, site: Site | None
) -> list[Value]:
    # With any unknown input, even a constant output may have a derivative.
    if all(map(is_constant, inputs)):
        return evaluator.run(params["call_jaxpr"], inputs, site)
    return evaluator.keep(primitive, params, inputs, site)


def _remat(
    evaluator: Builder, primitive: Primitive, params: Params, inputs: Values, site: Site | None
) -> list[Value]:
    if all(map(is_constant, inputs)):
        return evaluator.run(params["jaxpr"], inputs, site)
    subjaxpr = Subjaxpr.of(evaluator, params["jaxpr"], inputs, site, closed=True)
    resolved = [result if isinstance(result, Known) else None for result in subjaxpr.results]
    positions = unresolved(resolved)
    subjaxpr = subjaxpr.only(positions)
    operands = subjaxpr.captured()
    params = {**params, "jaxpr": subjaxpr.jaxpr(operands).jaxpr}
    return merged(resolved, positions, evaluator.keep(primitive, params, operands, site))


def _cond(
    evaluator: Builder, primitive: Primitive, params: Params, inputs: Values, site: Site | None
) -> list[Value]:
    index, *args = inputs
    branches = params["branches"]
    if isinstance(index, Known):
        taken = int(index.value)
        return evaluator.run(branches[taken if 0 <= taken < len(branches) else -1], args, site)

    subjaxprs = [Subjaxpr.of(evaluator, branch, args, site) for branch in branches]
    count = len(branches[0].out_avals)
    resolved = [_join(evaluator, index, subjaxprs, position, site) for position in range(count)]
    positions = unresolved(resolved)
    outputs: list[Value] = []
    if positions or not all(subjaxpr.pure for subjaxpr in subjaxprs):
        subjaxprs = [subjaxpr.only(positions) for subjaxpr in subjaxprs]
        operands = list({value: None for subjaxpr in subjaxprs for value in subjaxpr.captured()})
        params = {**params, "branches": tuple(subjaxpr.jaxpr(operands) for subjaxpr in subjaxprs)}
        outputs = evaluator.keep(primitive, params, [index, *operands], site)
    return merged(resolved, positions, outputs)


def _join(
    evaluator: Builder, index: Value, subjaxprs: list[Subjaxpr], position: int, site: Site | None
) -> Value | None:
    """One result of a branch, if it can be had without branching."""
    results = [subjaxpr.results[position] for subjaxpr in subjaxprs]
    if all(result == results[0] for result in results):
        return results[0]
    # A choice between constants has no derivative, so it is safe to make in an arm not taken.
    if not all(map(_is_choice, results)):
        return None
    local = {v: c for subjaxpr in subjaxprs for c in subjaxpr.code for v in c.outputs}
    code = list({local[v]: None for v in history(results, local.__contains__) if v in local})
    if any(compute.primitive not in FIRST_ORDER for compute in code):
        return None
    moved: dict[Value, Value] = {}
    for compute in code:
        operands = [moved.get(value, value) for value in compute.inputs]
        outputs = evaluator.apply(compute.primitive, compute.params, operands, compute.site)
        moved.update(zip(compute.outputs, outputs, strict=True))
    (chosen,) = evaluator.apply(_SELECT, {}, [index, *(moved.get(r, r) for r in results)], site)
    return evaluator.conform(chosen, results[0].aval)


def _is_choice(value: Value) -> bool:
    if isinstance(value, Known):
        return True
    producer = value.producer
    if not isinstance(producer, Compute):
        return False
    if producer.primitive is PRIMITIVES["convert_element_type"]:
        return _is_choice(producer.inputs[0])
    return producer.primitive is _SELECT and all(map(_is_choice, producer.inputs[1:]))


HANDLERS: dict[Primitive, Handler] = {
    **dict.fromkeys(CALLS, _call),
    **dict.fromkeys(CUSTOM_DERIVATIVES, _custom_derivative),
    constant_p: lambda evaluator, primitive, params, inputs, site: [params["known"]],
    PRIMITIVES["device_put"]: _device_put,
    PRIMITIVES["remat2"]: _remat,
    PRIMITIVES["cond"]: _cond,
    PRIMITIVES["while"]: handle_while,
    PRIMITIVES["scan"]: handle_scan,
}
