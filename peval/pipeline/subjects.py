"""A plxpr, a tape or an operator as the function that it stands for, which capture then takes."""

import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import jax
import pennylane as qml
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn, Literal

from peval.capture.plxpr.walker import check_fixed_shapes, qnode_for, read, returned, transform_for
from peval.core.errors import Code, PevalError
from peval.core.partial_eval import checked_argument
from peval.core.plxpr import Inner, inner_jaxprs, is_pennylanes
from peval.introspection.classes import descends_from
from peval.operators.options import parse_options
from peval.pipeline.decorate import decoration_of
from peval.qasm_reader.function import QasmFunction

_CHOOSE_GATES = ("gate_set", "epsilon", "stopping_condition")
_QASM_ADJOINTS = ("Adjoint(S)", "Adjoint(T)", "Adjoint(SX)")


def is_subject(item: Any) -> bool:
    """Whether something can be specialised."""
    others = ClosedJaxpr, qml.tape.QuantumScript, qml.operation.Operator
    return callable(item) or isinstance(item, others)


def as_function(subject: Any, args: Sequence[Any]) -> tuple[Callable[..., Any], Sequence[Any]]:
    """The function for something that can be specialised, and its example arguments."""
    if isinstance(subject, ClosedJaxpr):
        args = _plxpr_arguments(subject, args)
        return _as_qnode(subject, len(args)) or plxpr_function(subject, len(args)), args
    if isinstance(subject, qml.tape.QuantumScript):
        return _tape_function(subject, "tape"), args
    if descends_from(type(subject), qml.operation.Operator):
        return _tape_function(qml.tape.QuantumScript([subject]), subject.name), args
    if not callable(subject):
        message = (
            "peval.specialize takes a QNode, a function, a plxpr, a tape or an operator, and got "
            f"{type(subject).__name__}."
        )
        fix = "Pass the function itself, and give options by keyword."
        raise PevalError(Code.BAD_ARGUMENT, message, fix)
    return subject, args


def declared_wires(function: Any) -> tuple[Hashable, ...]:
    """The wires of a function that was read from OpenQASM, idle ones too. Others declare none."""
    while (decoration := decoration_of(function)) and not isinstance(function, qml.QNode):
        function = decoration.function
    return function.declared_wires if isinstance(function, QasmFunction) else ()


def with_default_gates(function: Any, keywords: Mapping[str, Any]) -> Mapping[str, Any]:
    """With no gate set, OpenQASM keeps `sdg` and `tdg`, which would become rotations."""
    chooses = any(keywords.get(name) is not None for name in _CHOOSE_GATES)
    if chooses or not isinstance(function, QasmFunction):
        return keywords
    return {**keywords, "gate_set": {*(parse_options({}).gate_set or ()), *_QASM_ADJOINTS}}


def _tape_function(tape: Any, name: str) -> Callable[..., Any]:
    def function() -> Any:
        for op in tape.operations:
            qml.apply(op)
        results = tuple(map(qml.apply, tape.measurements))
        return results[0] if len(results) == 1 else results or None

    function.__name__ = name
    wires = [wire for wire in tape.wires if not isinstance(wire, qml.wires.DynamicWire)]
    reads_all = any(not m.wires and m.mv is None for m in tape.measurements)
    # A device with no wires of its own takes other labels than 0, 1, 2... in the order of use.
    needs_wires = reads_all and set(wires) != set(range(len(wires)))
    if not (tape.shots or needs_wires):
        return function
    device = qml.device("default.qubit", wires=wires if needs_wires else None)
    return qml.QNode(function, device, shots=tape.shots)  # type: ignore[no-any-return]


def types_of(plxpr: ClosedJaxpr) -> list[jax.ShapeDtypeStruct]:
    """The types of a plxpr's arguments."""
    check_fixed_shapes(plxpr.jaxpr)
    return [jax.ShapeDtypeStruct(a.shape, a.dtype, weak_type=a.weak_type) for a in plxpr.in_avals]


def _plxpr_arguments(plxpr: ClosedJaxpr, args: Sequence[Any]) -> Sequence[Any]:
    """The examples in the plxpr's own types, which serve alone if no example is given."""
    types = types_of(plxpr)
    if not args:
        return types
    tree: Any
    leaves, tree = jax.tree.flatten(
        tuple(args), is_leaf=lambda x: len(args) == len(types) and type(x) is list
    )
    if len(leaves) != len(types):
        message = f"The plxpr takes {len(types)} arrays, and the arguments hold {len(leaves)}."
        raise PevalError(Code.BAD_ARGUMENT, message, "Give those that it was traced with, or none.")

    def checked(position: int, leaf: Any) -> Any:
        if not isinstance(leaf, jax.ShapeDtypeStruct):
            return checked_argument(leaf, plxpr.in_avals[position], position)
        if leaf.shape != types[position].shape:
            message = (
                f"Argument {position} has shape {types[position].shape}, and not {leaf.shape}."
            )
            raise PevalError(Code.BAD_ARGUMENT, message, "Give the type that it was traced with.")
        return types[position]

    return tree.unflatten([checked(position, leaf) for position, leaf in enumerate(leaves)])  # type: ignore[no-any-return]


def plxpr_function(plxpr: ClosedJaxpr, arity: int) -> Callable[..., Any]:
    """A function that applies the plxpr to the arrays in its `arity` arguments."""

    def function(*args: Any) -> list[Any]:
        return returned(Inner(plxpr.jaxpr, plxpr.consts, jax.tree.leaves(args)))

    return _named(function, plxpr.jaxpr, arity)


def _named(function: Any, jaxpr: Jaxpr, arity: int) -> Callable[..., Any]:
    """Give it the names of the function that was traced, for messages and for `explain`."""
    function.__name__ = jaxpr.debug_info.func_name
    names = jaxpr.debug_info.arg_names
    with suppress(ValueError):  # Such as `weights['a']`.
        if all(names) and len(names) == arity == len(jaxpr.invars):
            kind = inspect.Parameter.POSITIONAL_ONLY
            function.__signature__ = inspect.Signature([inspect.Parameter(n, kind) for n in names])
    return function  # type: ignore[no-any-return]


def _as_qnode(plxpr: ClosedJaxpr, arity: int) -> Any:
    """The QNode with its pipeline, if the plxpr only calls one, so that options apply as to it."""
    levels: list[JaxprEqn] = []
    jaxpr = plxpr.jaxpr
    while not levels or levels[-1].primitive.name == "transform":
        if not _is_one_call(jaxpr):
            return None
        levels += jaxpr.eqns
        jaxpr = _inner(levels[-1], levels[-1].invars).jaxpr

    def function(*args: Any) -> list[Any]:
        inner = Inner(plxpr.jaxpr, plxpr.consts, jax.tree.leaves(args))
        for eqn in levels:
            variables = [*inner.jaxpr.constvars, *inner.jaxpr.invars]
            env = dict(zip(variables, [*inner.consts, *inner.args], strict=True))
            inner = _inner(eqn, read(env, eqn.invars))
        return returned(inner)

    *transforms, qnode = levels
    pipeline = [transform_for(eqn.params, _literals(eqn)) for eqn in reversed(transforms)]
    shots = _literals(qnode)[: qnode.params["shots_len"]]
    return qnode_for(qnode.params, shots, _named(function, plxpr.jaxpr, arity), pipeline)


def _is_one_call(jaxpr: Jaxpr) -> bool:
    """Whether a jaxpr gives the results of one QNode or transform, whose settings are constants."""
    if len(jaxpr.eqns) != 1 or list(jaxpr.outvars) != list(jaxpr.eqns[0].outvars):
        return False
    (eqn,) = jaxpr.eqns
    if not is_pennylanes(eqn.primitive) or eqn.primitive.name not in ("qnode", "transform"):
        return False
    settings = slice(*eqn.params.get("targs_slice", [eqn.params.get("shots_len")]))
    is_batched = eqn.params.get("batch_dims") is not None
    return not is_batched and all(type(atom) is Literal for atom in eqn.invars[settings])


def _inner(eqn: JaxprEqn, operands: Sequence[Any]) -> Inner:
    return inner_jaxprs(eqn.primitive.name, eqn.params, operands)[0]


def _literals(eqn: JaxprEqn) -> list[Any]:
    return [getattr(atom, "val", None) for atom in eqn.invars]
