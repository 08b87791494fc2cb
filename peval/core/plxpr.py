"""Which equations are PennyLane's, and how those that hold a jaxpr lay out their operands.

They are known by name, so that PennyLane need not be imported.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from jax.core import ShapedArray
from jax.extend.core import Jaxpr, Primitive

from peval.core._jax import jaxprs_in_params
from peval.core.primitives import Params

SUBROUTINE = "quantum_subroutine_prim"
DERIVATIVES = ("jacobian", "value_and_grad", "vjp", "jvp")


class Inner(NamedTuple):
    """A jaxpr that an equation holds, with the operands for its constants and its arguments.

    The index of a `for_loop`, which its body takes first, is not among them.
    """

    jaxpr: Jaxpr
    consts: Sequence[Any]
    args: Sequence[Any]


def is_pennylanes(primitive: Primitive) -> bool:
    """Whether a primitive is one of those that PennyLane's capture binds."""
    return hasattr(primitive, "prim_type") or primitive.name == SUBROUTINE


def is_operator(aval: Any) -> bool:
    """Whether a type is that of an operator. One is applied if nothing takes it as an operand."""
    return type(aval).__name__ == "AbstractOperator"


_quantum: WeakKeyDictionary[Jaxpr, bool] = WeakKeyDictionary()


def is_quantum(primitive: Primitive, params: Params) -> bool:
    """Whether an equation is PennyLane's, or holds one that is."""
    return is_pennylanes(primitive) or any(map(_has_quantum, jaxprs_in_params(params)))


def _has_quantum(jaxpr: Jaxpr) -> bool:
    if jaxpr not in _quantum:
        _quantum[jaxpr] = any(is_quantum(eqn.primitive, eqn.params) for eqn in jaxpr.eqns)
    return _quantum[jaxpr]


def unfixed_shapes(jaxpr: Jaxpr) -> Iterator[tuple[Any, Any]]:
    """Each type whose shape is not fixed, at any depth, and the equation that gives it, if any."""
    pending, seen = [jaxpr], {jaxpr}
    while pending:
        jaxpr = pending.pop()
        defined = [(var, eqn) for eqn in jaxpr.eqns for var in eqn.outvars]
        for var, eqn in [*defined, *((var, None) for var in jaxpr.invars)]:
            if not all(isinstance(length, int) for length in getattr(var.aval, "shape", ())):
                yield var.aval, eqn
        fresh = {inner for eqn in jaxpr.eqns for inner in jaxprs_in_params(eqn.params)} - seen
        seen |= fresh
        pending += fresh


def is_array(aval: Any) -> bool:
    """Whether a type is that of numbers, and not of an operator, a measurement or a qubit."""
    return isinstance(aval, ShapedArray)


def inner_jaxprs(name: str, params: Params, operands: Sequence[Any]) -> list[Inner]:
    """The jaxprs of one of PennyLane's equations. A `while_loop` gives its test, then its body."""

    def sliced(key: str, start: int = 0) -> Sequence[Any]:
        return operands[start:][slice(*params[key])]

    count = params.get("n_consts", 0)
    match name:
        case "qnode":
            rest = operands[params["shots_len"] :]
            return [Inner(params["qfunc_jaxpr"], rest[:count], rest[count:])]
        case "for_loop":
            body = params["jaxpr_body_fn"]
            return [Inner(body, sliced("consts_slice", 3), sliced("args_slice", 3))]
        case "while_loop":
            test = Inner(params["jaxpr_cond_fn"], sliced("cond_slice"), sliced("args_slice"))
            return [test, Inner(params["jaxpr_body_fn"], sliced("body_slice"), test.args)]
        case "cond":
            pairs = zip(params["jaxpr_branches"], params["consts_slices"], strict=True)
            return [Inner(j, operands[slice(*s)], sliced("args_slice")) for j, s in pairs]
        case "transform":
            return [Inner(params["inner_jaxpr"], sliced("consts_slice"), sliced("args_slice"))]
        case _ if name in ("adjoint_transform", "ctrl_transform", *DERIVATIVES):
            jaxpr = params["jaxpr"]  # Control wires or tangents follow its operands.
            return [Inner(jaxpr, operands[:count], operands[count:][: len(jaxpr.invars)])]
    return [Inner(params["jaxpr"].jaxpr, params["jaxpr"].consts, operands)]


def as_slice(start: int, stop: int | None = None) -> tuple[int, int | None, None]:
    """A slice of the operands, as PennyLane's equations hold one."""
    return start, stop, None
