"""Partial evaluation inside PennyLane's equations: each handler gives an equation of the same kind.

Known numbers move into the inner jaxpr. Every other operand keeps its role, as a constant or an
argument, since Catalyst does not take every mix of the two. No gate is dropped or moved, except
with code that is known never to run.
"""

from collections.abc import Callable, Sequence
from copy import copy
from functools import wraps
from typing import Any, TypeAlias

import numpy as np
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn, Var

from peval.core.builder import Builder
from peval.core.errors import Site
from peval.core.higher_order.loops import LoopBody, PastLimitError, loop_nest, run_while
from peval.core.higher_order.subjaxprs import Subjaxpr, Values, merged, unresolved
from peval.core.intervals import size
from peval.core.jaxprs import opened
from peval.core.plxpr import (
    DERIVATIVES,
    SUBROUTINE,
    Inner,
    as_slice,
    inner_jaxprs,
    is_array,
)
from peval.core.primitives import is_pure
from peval.core.values import Cause, Known, Source, Unknown, Value

Handler: TypeAlias = Callable[[Builder, JaxprEqn, Values, Site | None], list[Value]]

_TRUE = Known(np.array(True))


def _inner(eqn: JaxprEqn, inputs: Values) -> list[Inner]:
    return inner_jaxprs(eqn.primitive.name, eqn.params, inputs)


def _folded(evaluator: Builder, inner: Inner, site: Site | None) -> Subjaxpr:
    operands = [*inner.consts, *inner.args]
    return Subjaxpr.of(evaluator, opened(inner.jaxpr), operands, site, closed=True)


def _unknown(values: Values) -> list[Unknown]:
    return list({value: None for value in values if isinstance(value, Unknown)})


def _rebuilt(subjaxpr: Subjaxpr, args: Sequence[Unknown], like: Jaxpr) -> Inner:
    """A jaxpr that takes `args`, and has all else that the code reads as constants."""
    consts = subjaxpr.captured(args)
    jaxpr = subjaxpr.jaxpr([*consts, *args]).jaxpr
    names = like.debug_info._replace(
        arg_names=("",) * len(args), result_paths=("",) * len(jaxpr.outvars)
    )
    constvars, invars = jaxpr.invars[: len(consts)], jaxpr.invars[len(consts) :]
    return Inner(jaxpr.replace(constvars=constvars, invars=invars, debug_info=names), consts, args)


def _specialised(evaluator: Builder, eqn: JaxprEqn, inputs: Values, site: Site | None) -> Inner:
    (inner,) = _inner(eqn, inputs)
    return _rebuilt(_folded(evaluator, inner, site), _unknown(inner.args), inner.jaxpr)


def _emit(
    evaluator: Builder,
    eqn: JaxprEqn,
    operands: Values,
    site: Site | None,
    kept: Sequence[int] | None = None,
    **params: Any,
) -> list[Value]:
    """Emit the equation with other operands and parameters, and only the `kept` results."""
    outvars = eqn.outvars if kept is None else [eqn.outvars[position] for position in kept]
    changed = eqn.replace(params={**eqn.params, **params}, outvars=outvars)
    return evaluator.keep_equation(changed, operands, site)


def _qnode(evaluator: Builder, eqn: JaxprEqn, inputs: Values, site: Site | None) -> list[Value]:
    if eqn.params.get("batch_dims") is not None:  # They number its operands.
        return evaluator.keep_equation(eqn, inputs, site)
    jaxpr, consts, args = _specialised(evaluator, eqn, inputs, site)
    operands = [*inputs[: eqn.params["shots_len"]], *consts, *args]
    qnode = _distinct(eqn.params["qnode"])
    return _emit(
        evaluator, eqn, operands, site, qfunc_jaxpr=jaxpr, n_consts=len(consts), qnode=qnode
    )


def _distinct(function: Any) -> Any:
    """Another object for a QNode or function, as Catalyst compiles one jaxpr for each object."""
    if _is_qnode(function):
        return copy(function)
    return wraps(function)(lambda *args, **kwargs: function(*args, **kwargs))


def _is_qnode(function: Any) -> bool:
    return hasattr(function, "compile_pipeline")


def _modifier(evaluator: Builder, eqn: JaxprEqn, inputs: Values, site: Site | None) -> list[Value]:
    jaxpr, consts, args = _specialised(evaluator, eqn, inputs, site)
    controls = inputs[len(inputs) - eqn.params.get("n_control", 0) :]
    operands = [*consts, *args, *controls]
    return _emit(evaluator, eqn, operands, site, jaxpr=jaxpr, n_consts=len(consts))


def _transform(evaluator: Builder, eqn: JaxprEqn, inputs: Values, site: Site | None) -> list[Value]:
    inner = _specialised(evaluator, eqn, inputs, site)
    operands = [*inner.args, *inner.consts, *inputs[slice(*eqn.params["targs_slice"])]]
    return _emit(evaluator, eqn, operands, site, **_transform_params(inner))


def _transform_params(inner: Inner) -> dict[str, Any]:
    middle, end = len(inner.args), len(inner.args) + len(inner.consts)
    slices = {"args_slice": as_slice(0, middle), "consts_slice": as_slice(middle, end)}
    return {"inner_jaxpr": inner.jaxpr, **slices, "targs_slice": as_slice(end)}


def _derivative(
    evaluator: Builder, eqn: JaxprEqn, inputs: Values, site: Site | None
) -> list[Value]:
    """An argument that is differentiated is never a constant, though its value may be known."""
    (inner,) = _inner(eqn, inputs)
    varied = {k: _variable(inner.jaxpr.invars[k].aval, site) for k in eqn.params["argnums"]}
    seen = [varied.get(k, value) for k, value in enumerate(inner.args)]
    subjaxpr = _folded(evaluator, inner._replace(args=seen), site)
    jaxpr, fixed, _ = _rebuilt(subjaxpr, list(varied.values()), inner.jaxpr)
    # Catalyst cannot differentiate a function that has constants, so they are its last arguments.
    jaxpr = _taking(jaxpr, [*jaxpr.invars, *jaxpr.constvars])
    params = {
        "jaxpr": _passing_arguments_on(jaxpr) if _is_qnode(eqn.params["fn"]) else jaxpr,
        "argnums": tuple(range(len(varied))),
        "fn": _distinct(eqn.params["fn"]),
        **({"n_consts": 0} if "n_consts" in eqn.params else {}),
    }
    tangents = inputs[len(inner.consts) + len(inner.args) :]
    operands = [*(inner.args[k] for k in varied), *fixed, *tangents]
    return _emit(evaluator, eqn, operands, site, **params)


def _taking(jaxpr: Jaxpr, invars: Sequence[Var]) -> Jaxpr:
    """The jaxpr with these arguments, and no constants."""
    names = jaxpr.debug_info._replace(arg_names=("",) * len(invars))
    changed: Jaxpr = jaxpr.replace(constvars=[], invars=list(invars), debug_info=names)
    return changed


def _passing_arguments_on(jaxpr: Jaxpr) -> Jaxpr:
    """A jaxpr that calls one QNode, changed so that the QNode takes the jaxpr's own arguments.

    Catalyst differentiates a QNode by giving it the derivative's operands as they stand.
    """
    (eqn,) = jaxpr.eqns
    inner, consts, args = inner_jaxprs(eqn.primitive.name, eqn.params, eqn.invars)[0]
    taken = dict(zip([*consts, *args], [*inner.constvars, *inner.invars], strict=True))
    inner = _taking(inner, [taken.get(var) or Var(var.aval) for var in jaxpr.invars])
    if eqn.primitive.name == "qnode":
        operands = [*eqn.invars[: eqn.params["shots_len"]], *jaxpr.invars]
        params = {"qfunc_jaxpr": inner, "n_consts": 0}
    else:
        operands = [*jaxpr.invars, *eqn.invars[slice(*eqn.params["targs_slice"])]]
        params = _transform_params(Inner(_passing_arguments_on(inner), (), jaxpr.invars))
    changed: Jaxpr = jaxpr.replace(eqns=[eqn.replace(invars=operands, params=eqn.params | params)])
    return changed


def _variable(aval: Any, site: Site | None) -> Unknown:
    return Unknown(aval, Cause(Source.ARGUMENT, site=site))


def _subroutine(
    evaluator: Builder, eqn: JaxprEqn, inputs: Values, site: Site | None
) -> list[Value]:
    """Calls with the same constants share one jaxpr, and so one function in Catalyst."""
    closed, params = eqn.params["jaxpr"], eqn.params
    passed = [k for k, value in enumerate(inputs) if isinstance(value, Unknown)]
    key = closed, *(value if isinstance(value, Known) else None for value in inputs)
    if key not in evaluator.subroutines:
        variables = {k: _variable(closed.in_avals[k], site) for k in passed}
        seen = [variables.get(k, value) for k, value in enumerate(inputs)]
        subjaxpr = Subjaxpr.of(evaluator, closed, seen, site, closed=True)
        resolved = [result if isinstance(result, Known) else None for result in subjaxpr.results]
        special = subjaxpr.only(unresolved(resolved)).jaxpr(list(variables.values()))
        evaluator.subroutines[key] = special, resolved
    special, resolved = evaluator.subroutines[key]
    kept = unresolved(resolved)
    changed = {name: tuple(params[name][k] for k in passed) for name in _FOR_EACH_OPERAND}
    changed |= {name: tuple(params[name][k] for k in kept) for name in _FOR_EACH_RESULT}
    operands = [inputs[k] for k in passed]
    outputs = _emit(evaluator, eqn, operands, site, kept, jaxpr=special, **changed)
    return merged(resolved, kept, outputs)


_FOR_EACH_OPERAND = ("in_shardings", "in_layouts", "donated_invars")
_FOR_EACH_RESULT = ("out_shardings", "out_layouts")


def _cond(evaluator: Builder, eqn: JaxprEqn, inputs: Values, site: Site | None) -> list[Value]:
    predicates, branches = [], []
    for predicate, branch in zip(inputs, _inner(eqn, inputs), strict=False):
        is_known = isinstance(predicate, Known)
        if not isinstance(predicate, Known) or predicate.value:
            predicates.append(_TRUE if is_known else predicate)
            branches.append(branch)
            if is_known:
                break
    first = branches[0]
    if len(branches) == 1 and not _returns_its_operator(first.jaxpr):
        return evaluator.run(opened(first.jaxpr), [*first.consts, *first.args], site)

    subjaxprs = [_folded(evaluator, branch, site) for branch in branches]
    resolved = [
        column[0] if is_array(column[0].aval) and len(set(column)) == 1 else None
        for column in zip(*(subjaxpr.results for subjaxpr in subjaxprs), strict=True)
    ]
    kept, args = unresolved(resolved), _unknown(first.args)
    operands, jaxprs, slices = list(predicates), [], []
    for subjaxpr, branch in zip(subjaxprs, branches, strict=True):
        jaxpr, consts, _ = _rebuilt(subjaxpr.only(kept), args, branch.jaxpr)
        jaxprs.append(jaxpr)
        slices.append(as_slice(len(operands), len(operands) + len(consts)))
        operands += consts
    params = {"jaxpr_branches": tuple(jaxprs), "consts_slices": tuple(slices)}
    params["args_slice"] = as_slice(len(operands))
    return merged(resolved, kept, _emit(evaluator, eqn, [*operands, *args], site, kept, **params))


def _returns_its_operator(jaxpr: Jaxpr) -> bool:
    """PennyLane applies an operator that a branch is given and returns, in that branch."""
    given = [var for var in (*jaxpr.constvars, *jaxpr.invars) if not is_array(var.aval)]
    return any(result is var for result in jaxpr.outvars for var in given)


def _loop_body(evaluator: Builder, inner: Inner, site: Site | None, counters: int = 0) -> LoopBody:
    """The body, with its index moved to after its carries."""
    invars = inner.jaxpr.invars
    jaxpr = opened(inner.jaxpr.replace(invars=[*invars[counters:], *invars[:counters]]))
    return LoopBody(evaluator, ClosedJaxpr(jaxpr, []), inner.consts, site, closed=True)


def _is_constant(body: LoopBody, carries: Values) -> bool:
    """Whether a loop has no gate and no unknown input, and so can be run now."""
    are_known = all(isinstance(value, Known) for value in (*body.consts, *carries))
    return are_known and all(is_pure(eqn.primitive, eqn.params) for eqn in body.jaxpr.eqns)


def _rolled(
    body: LoopBody, first: Values, counters: Sequence[Unknown] = ()
) -> tuple[Subjaxpr, dict[int, Unknown], list[Value | None]]:
    """The body for any step, the carries that are not constants, and those that never change."""
    own = {k: _variable(v.aval, body.site) for k, v in enumerate(first) if isinstance(v, Unknown)}
    subjaxpr, changing = body.roll([own.get(k, v) for k, v in enumerate(first)], counters)
    carries = dict(sorted({**own, **changing}.items()))
    steady = [None if k in changing or not is_array(v.aval) else v for k, v in enumerate(first)]
    return subjaxpr.only(list(carries)), carries, steady


def _loop_results(
    steady: Sequence[Value | None], kept: Sequence[int], outputs: Values
) -> list[Value]:
    computed = dict(zip(kept, outputs, strict=True))
    return [computed[k] if value is None else value for k, value in enumerate(steady)]


def _for_loop(evaluator: Builder, eqn: JaxprEqn, inputs: Values, site: Site | None) -> list[Value]:
    (inner,) = _inner(eqn, inputs)
    body, counter_type = _loop_body(evaluator, inner, site, 1), inner.jaxpr.invars[0].aval
    limits = [int(limit.value) for limit in inputs[:3] if isinstance(limit, Known)]
    steps = range(*limits) if len(limits) == 3 and limits[2] else None
    if steps is not None and not steps:
        return list(inner.args)
    limit = None
    with loop_nest(evaluator):
        if steps and _is_constant(body, inner.args):
            try:
                carries = list(inner.args)
                body.spend(size(steps), carries)
                for step in steps:
                    carries = body.step([*carries, evaluator.constant(step, counter_type)])
                return carries
            except PastLimitError as error:
                (limit,) = error.args
        counter = _variable(counter_type, site)
        subjaxpr, variables, steady = _rolled(body, inner.args, [counter])
    jaxpr, consts, _ = _rebuilt(subjaxpr, [counter, *variables.values()], inner.jaxpr)
    outputs = _emit(
        evaluator,
        eqn,
        [*inputs[:3], *consts, *(inner.args[k] for k in variables)],
        site,
        list(variables),
        jaxpr_body_fn=jaxpr,
        consts_slice=as_slice(0, len(consts)),
        abstract_shapes_slice=as_slice(len(consts), len(consts)),
        args_slice=as_slice(len(consts)),
    )
    if limit:
        evaluator.warn_past_limit(limit, "A loop of constants", outputs, site)
    return _loop_results(steady, list(variables), outputs)


def _while_loop(
    evaluator: Builder, eqn: JaxprEqn, inputs: Values, site: Site | None
) -> list[Value]:
    test, inner = _inner(eqn, inputs)
    condition, body = (_loop_body(evaluator, part, site) for part in (test, inner))
    limit = None
    with loop_nest(evaluator):
        entry = _folded(evaluator, test, site)
        if entry.pure and isinstance(entry.results[0], Known) and not entry.results[0].value:
            return list(inner.args)
        if _is_constant(condition, ()) and _is_constant(body, inner.args):
            try:
                return run_while(condition, body, inner.args)
            except PastLimitError as error:
                (limit,) = error.args
        subjaxpr, variables, steady = _rolled(body, inner.args)
        seen = [variables.get(k, value) for k, value in enumerate(inner.args)]
        tested = _folded(evaluator, test._replace(args=seen), site)
    jaxpr, consts, _ = _rebuilt(subjaxpr, list(variables.values()), inner.jaxpr)
    test = _rebuilt(tested, list(variables.values()), test.jaxpr)
    end = len(consts) + len(test.consts)
    outputs = _emit(
        evaluator,
        eqn,
        [*consts, *test.consts, *(inner.args[k] for k in variables)],
        site,
        list(variables),
        jaxpr_body_fn=jaxpr,
        jaxpr_cond_fn=test.jaxpr,
        body_slice=as_slice(0, len(consts)),
        cond_slice=as_slice(len(consts), end),
        args_slice=as_slice(end),
    )
    if limit:
        evaluator.warn_past_limit(limit, "A loop of constants", outputs, site)
    return _loop_results(steady, list(variables), outputs)


PLXPR_HANDLERS: dict[str, Handler] = {
    "qnode": _qnode,
    "for_loop": _for_loop,
    "while_loop": _while_loop,
    "cond": _cond,
    "adjoint_transform": _modifier,
    "ctrl_transform": _modifier,
    "transform": _transform,
    SUBROUTINE: _subroutine,
    **dict.fromkeys(DERIVATIVES, _derivative),
}
