"""The one walker over a plxpr's equations, which makes the PennyLane call that each came from.

The calls are public ones, with capture off. So while peval traces they are captured as a function's
would be, and otherwise they record a tape. No equation is skipped: an unknown one is an error.
"""

import warnings
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from functools import partial
from typing import Any

import jax
import pennylane as qml
from jax.extend.core import Jaxpr, JaxprEqn, Literal, Primitive

from peval.capture.derivatives import apply_derivative
from peval.capture.modifier_queue import dequeue_operators, is_operator
from peval.capture.plxpr.arithmetic import compute, holds_allocated
from peval.capture.plxpr.basis_changes import BasisChange, change_basis, grouped, has_lost_operator
from peval.capture.plxpr.leaves import RULE, apply_leaf, as_labels, check_settings
from peval.capture.plxpr.sites import site_of
from peval.core._jax import NEEDS_VALUE
from peval.core.errors import Code, PevalError, PevalWarning, Site, at_site, run_time_shape
from peval.core.plxpr import (
    DERIVATIVES,
    SUBROUTINE,
    Inner,
    inner_jaxprs,
    is_pennylanes,
    is_quantum,
    unfixed_shapes,
)
from peval.core.primitives import CALLS, Params
from peval.introspection.source_lines import standing_for
from peval.operators import _pennylane as private

_is_controlled = ContextVar("is_controlled", default=False)


def evaluate(jaxpr: Jaxpr, consts: Sequence[Any], args: Sequence[Any]) -> list[Any]:
    """Apply a plxpr, and give one result for each of its outputs.

    A measurement of counts stands for its two outputs, and the second is `None`.
    """
    env = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*consts, *args], strict=True))
    _walk(jaxpr, env, jaxpr.eqns, depth=0)
    return read(env, jaxpr.outvars)


def _walk(jaxpr: Jaxpr, env: dict[Any, Any], eqns: Sequence[JaxprEqn], depth: int) -> None:
    """Apply some of a jaxpr's equations, which are inside `depth` changes of basis."""
    for eqn in grouped(eqns, depth) if _is_controlled.get() else eqns:
        if isinstance(eqn, BasisChange):
            change_basis([partial(_walk, jaxpr, env, part, depth + 1) for part in eqn])
            continue
        operands = read(env, eqn.invars)
        if is_walked(eqn.primitive, eqn.params) or _passes_allocated(eqn, operands):
            _check_faithful(eqn, jaxpr)
            results = apply_equation(eqn.primitive, operands, eqn.params, eqn.source_info)
        else:
            results = _located(
                eqn.primitive, site_of(eqn.source_info), partial(compute, eqn, operands)
            )
        env.update(zip(eqn.outvars, results, strict=True))


def read(env: Mapping[Any, Any], atoms: Sequence[Any]) -> list[Any]:
    """The values of a jaxpr's variables and literals."""
    return [atom.val if type(atom) is Literal else env[atom] for atom in atoms]


def returned(inner: Inner) -> list[Any]:
    """What a function returns that was captured as this jaxpr."""
    return [result for result in evaluate(*inner) if result is not None]


def is_walked(primitive: Primitive, params: Params) -> bool:
    """Whether an equation is one for `apply_equation`, and not for JAX."""
    return primitive.name == RULE or is_quantum(primitive, params)


def apply_equation(
    primitive: Primitive, operands: Sequence[Any], params: Params, source_info: Any
) -> list[Any]:
    """Apply one quantum equation, and give its results. An error names its line."""

    def apply() -> list[Any]:
        dequeue_operators(list(filter(is_operator, operands)))
        if primitive.name in _HANDLERS and is_pennylanes(primitive):
            inners = inner_jaxprs(primitive.name, params, operands)
            return _HANDLERS[primitive.name](operands, params, *inners)
        if primitive in CALLS:
            closed: Any = params.get("jaxpr") or params["call_jaxpr"]
            return evaluate(
                getattr(closed, "jaxpr", closed), getattr(closed, "consts", ()), operands
            )
        if not is_pennylanes(primitive) and primitive.name != RULE:
            message = f"An operator or QNode is used under JAX's {primitive.name}."
            raise PevalError(Code.UNSUPPORTED, message, "Use qml.for_loop, qml.cond or qml.grad.")
        result = apply_leaf(primitive, operands, params, source_info)
        return list(result) if primitive.multiple_results else [result]

    return _located(primitive, site_of(source_info), apply)


def check_fixed_shapes(jaxpr: Jaxpr) -> None:
    """Refuse a plxpr in which an array's shape depends on a run-time value."""
    for _, eqn in unfixed_shapes(jaxpr):
        raise run_time_shape(eqn and site_of(eqn.source_info))


def _located(primitive: Primitive, site: Site | None, apply: Callable[[], list[Any]]) -> list[Any]:
    try:
        with standing_for(site):
            return apply()
    except PevalError as error:
        error.site = error.site or site
        raise
    except RecursionError:
        raise
    except NEEDS_VALUE as error:
        message = f"{primitive.name} needs a value that is only known at run time."
        fix = "List the argument that it comes from in static_argnums."
        raise PevalError(Code.NEEDS_VALUE, message, fix, site) from error
    except Exception as error:
        message = f"The equation {primitive.name} raised {type(error).__name__}: {error}"
        fix = "Correct the call. If it works on a tape, give peval the function and not its plxpr."
        raise PevalError(Code.CAPTURE, message, fix, site) from error


def _passes_allocated(eqn: JaxprEqn, operands: Sequence[Any]) -> bool:
    return eqn.primitive in CALLS and any(map(holds_allocated, operands))


def _check_faithful(eqn: JaxprEqn, jaxpr: Jaxpr) -> None:
    if has_lost_operator(eqn, jaxpr):
        site = site_of(eqn.source_info)
        message = (
            f"PennyLane's capture lost the first operator of the change_op_basis{at_site(site)}, "
            "so the plxpr is not the function. Give peval the function, or give change_op_basis "
            "functions in place of operators."
        )
        warnings.warn(message, PevalWarning, stacklevel=1)
    if getattr(eqn.primitive, "prim_type", "") == "measurement" and len(eqn.outvars) == 2:
        places = [[k for k, v in enumerate(jaxpr.outvars) if v is var] for var in eqn.outvars]
        if [k + 1 for k in places[0]] != places[1]:
            message = "The keys and the counts of qml.counts are returned apart."
            raise PevalError(
                Code.UNSUPPORTED, message, "Part them outside the QNode.", site_of(eqn.source_info)
            )


def qnode_for(params: Params, shots: Sequence[Any], function: Any, transforms: list[Any]) -> Any:
    """The QNode of an equation, with another function. Its own transforms are equations too."""
    if params.get("batch_dims") is not None:
        message = "A QNode is used under jax.vmap."
        raise PevalError(Code.UNSUPPORTED, message, "Use qml.for_loop.")
    qnode = private.with_pipeline(params["qnode"], function, transforms)
    qnode.device, qnode.static_argnums, qnode.__wrapped__ = params["device"], [], function
    counts = [n if isinstance(n, jax.core.Tracer) else int(n) for n in shots]
    return qml.set_shots(qnode, counts[0] if len(counts) == 1 else counts or None)


def _qnode(operands: Sequence[Any], params: Params, inner: Inner) -> list[Any]:
    qnode = qnode_for(params, operands[: params["shots_len"]], lambda: returned(inner), [])
    return jax.tree.leaves(qnode())


def transform_for(params: Params, operands: Sequence[Any]) -> Any:
    """The transform of an equation with its arguments. Capture turns their dicts into pairs."""
    args, keywords = operands[slice(*params["targs_slice"])], dict(params["tkwargs"])
    check_settings(str(params["transform"]), keywords)
    if any(isinstance(arg, jax.core.Tracer) for arg in args):
        message = f"An argument of {params['transform']} is only known at run time."
        raise PevalError(Code.NEEDS_VALUE, message, "Make it a constant.")
    for name in keywords.keys() & {"gate_set", "fixed_decomps", "alt_decomps"}:
        if type(keywords[name]) is tuple and all(type(item) is tuple for item in keywords[name]):
            keywords[name] = dict(keywords[name])
    return qml.transforms.core.BoundTransform(params["transform"], args, keywords)


def _transform(operands: Sequence[Any], params: Params, inner: Inner) -> list[Any]:
    results = transform_for(params, operands)(lambda: evaluate(*inner))()
    return list(results)


class _Carries:
    """A loop's carries without those that never change, which may be operators or wires."""

    def __init__(self, body: Inner) -> None:
        jaxpr, self._all = body.jaxpr, list(body.args)
        taken = jaxpr.invars[len(jaxpr.invars) - len(body.args) :]
        self._changing = [k for k, var in enumerate(taken) if jaxpr.outvars[k] is not var]
        self.first = self.changing(self._all)

    def changing(self, carries: Sequence[Any]) -> list[Any]:
        return [carries[k] for k in self._changing]

    def whole(self, changing: Sequence[Any]) -> list[Any]:
        given = dict(zip(self._changing, changing, strict=True))
        return [given.get(k, carry) for k, carry in enumerate(self._all)]

    def step(self, body: Inner, *args: Any) -> list[Any]:
        """The next carries that change. The last argument is the list of the current ones."""
        *counter, changing = args
        return self.changing(evaluate(body.jaxpr, body.consts, [*counter, *self.whole(changing)]))


def _for_loop(operands: Sequence[Any], _: Params, body: Inner) -> list[Any]:
    carries = _Carries(body)
    loop = qml.for_loop(*operands[:3])(lambda i, changing: carries.step(body, i, changing))
    return carries.whole(loop(carries.first))


def _while_loop(_: Sequence[Any], __: Params, test: Inner, body: Inner) -> list[Any]:
    carries = _Carries(body)
    loop = qml.while_loop(lambda state: evaluate(test.jaxpr, test.consts, carries.whole(state))[0])
    return carries.whole(loop(lambda state: carries.step(body, state))(carries.first))


def _cond(operands: Sequence[Any], params: Params, *branches: Inner) -> list[Any]:
    """The last branch is the one for `else`, and its predicate is always true."""
    first, *others = [partial(evaluate, *branch) for branch in branches]
    if not others:
        return first()
    elifs = list(zip(operands[1:], others[:-1], strict=False))
    if any(isinstance(p, qml.ops.MeasurementValue) for p in operands[: len(branches)]):
        # A tape has no `elif` on an outcome.
        elifs, others = [], [partial(_cond, operands[1:], params, *branches[1:])]
    results = qml.cond(operands[0], first, others[-1], elifs)()
    return results or [None] * len(branches[0].jaxpr.outvars)


def _adjoint(_: Sequence[Any], params: Params, inner: Inner) -> list[Any]:
    qml.adjoint(lambda: evaluate(*inner), lazy=params["lazy"])()
    return []


def _ctrl(operands: Sequence[Any], params: Params, inner: Inner) -> list[Any]:
    wires = operands[len(inner.consts) + len(inner.args) :]
    settings = {name: params[name] for name in _CONTROL_SETTINGS if name in params}
    check_settings("qml.ctrl", settings)
    token = _is_controlled.set(True)
    try:
        qml.ctrl(lambda: evaluate(*inner), as_labels(wires), **settings)()
    finally:
        _is_controlled.reset(token)
    return []


_CONTROL_SETTINGS = ("control_values", "work_wires", "work_wire_type")


def _derivative(name: str, operands: Sequence[Any], params: Params, inner: Inner) -> list[Any]:
    tangents = operands[len(inner.consts) + len(inner.args) :]
    return apply_derivative(
        name, params, lambda *args: evaluate(inner.jaxpr, inner.consts, args), inner.args, tangents
    )


_HANDLERS: dict[str, Callable[..., list[Any]]] = {
    "qnode": _qnode,
    "transform": _transform,
    "for_loop": _for_loop,
    "while_loop": _while_loop,
    "cond": _cond,
    "adjoint_transform": _adjoint,
    "ctrl_transform": _ctrl,
    SUBROUTINE: lambda operands, params, inner: evaluate(*inner),
    **{name: partial(_derivative, name) for name in DERIVATIVES},
}
