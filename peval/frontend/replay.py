"""Handing a laid-out program to PennyLane's own capture, and so to Catalyst."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import pennylane as qml
from jax.extend.core import Primitive
from jax.interpreters import mlir

from peval.core.jaxprs import as_jax, bind
from peval.core.values import Compute, Known, Unknown
from peval.frontend import _pennylane as private
from peval.ir.nodes import (
    Allocate,
    Block,
    Body,
    Branch,
    Call,
    Factor,
    Gate,
    Instruction,
    Kernel,
    Loop,
    Measure,
    Readout,
    Release,
    Term,
    While,
    Wrapped,
)
from peval.ir.normal import is_normal, normalised
from peval.ir.walk import free_variables

Env = dict[Unknown, Any]


# Catalyst 0.15 cannot differentiate a function that closes over an array, so this holds it.
constant_p = Primitive("constant")
constant_p.def_impl(lambda known: as_jax(known))
constant_p.def_abstract_eval(lambda known: known.aval)
mlir.register_lowering(constant_p, lambda _, known: [mlir.ir_constant(known.value)])


def _constant(known: Known) -> Any:
    return constant_p.bind(known=known) if known.value.ndim else known.concrete()


def replay(block: Block, arguments: Sequence[Any]) -> list[Any]:
    """Apply a block under the capture that is running, and give its results."""
    return _Replay().run(block, {}, *arguments)


class _Replay:
    def __init__(self) -> None:
        self._functions: dict[Body, Callable[..., Any]] = {}

    def run(self, block: Block, env: Env, *arguments: Any) -> list[Any]:
        env.update(zip(block.inputs, arguments, strict=True))
        for instruction in block.code:
            results = self._apply(instruction, env)
            if results:
                env.update(zip(instruction.outputs, results, strict=True))  # type: ignore[union-attr]
        return self._read(env, block.results)

    def _read(self, env: Env, operands: Sequence[Any]) -> list[Any]:
        return [
            env[v] if isinstance(v, Unknown) else _constant(v) if type(v) is Known else v
            for v in operands
        ]

    def _apply(self, instruction: Instruction, env: Env) -> Sequence[Any]:
        read = partial(self._read, env)
        match instruction:
            case Gate(kind, params, wires):
                _gate(kind, read(params), read(wires))
            case Compute():
                return bind(instruction, read(instruction.inputs))
            case Call(body, params, wires):
                self._function(body)(*read(params), *read(wires))
            case Measure(wires, _, reset, postselect, None):
                return [qml.measure(*read(wires), reset=reset, postselect=postselect)]
            case Measure(wires, _, _, postselect, word):
                return [qml.pauli_measure(word, read(wires), postselect)]
            case Allocate(outputs, state, restored):
                return list(qml.allocate(len(outputs), state, restored))
            case Release(wires):
                qml.deallocate(read(wires))
            case Loop() | Branch() if not is_normal(instruction):
                return self.run(Block((), normalised(instruction), instruction.outputs), env)
            case Loop():
                return self._loop(instruction, env)
            case While(carries, test, block):
                loop = qml.while_loop(lambda carried: self.run(test, env, *carried)[0])
                step = loop(lambda carried: self._typed(block, env, *carried))
                return list(step(_strong(read(carries), instruction.outputs)))
            case Branch():
                return self._branch(instruction, env)
            case Readout(statistic, params, wires):
                return _readout(instruction, statistic, read(params), read(wires))
            case Kernel():
                return self._kernel(instruction, env)
            case Wrapped():
                return self._derivative(instruction, env)
        return ()

    def _typed(self, block: Block, env: Env, *arguments: Any) -> list[Any]:
        return _strong(self.run(block, env, *arguments), block.results)

    def _function(self, body: Body) -> Callable[..., Any]:
        if body not in self._functions:

            def function(*arguments: Any) -> None:
                self.run(body.as_block(), {}, *arguments)

            name = "".join(c if c.isascii() and c.isalnum() else "_" for c in body.name)
            function.__name__ = f"{name.strip('_')}_{len(self._functions)}"
            self._functions[body] = qml.capture.subroutine(function)
        return self._functions[body]

    def _loop(self, loop: Loop, env: Env) -> Sequence[Any]:
        start, stop, step = self._read(env, [loop.start, loop.stop, loop.step])
        carries = _strong(self._read(env, loop.carries), loop.outputs)

        def body(index: Any, carried: list[Any]) -> list[Any]:
            return self._typed(loop.block, env, index, *carried)

        return list(qml.for_loop(start, stop, step)(body)(carries))

    def _branch(self, branch: Branch, env: Env) -> Sequence[Any]:
        (selector,) = self._read(env, [branch.selector])
        otherwise, taken = (partial(self._typed, arm, env) for arm in branch.arms)
        if not branch.outputs and not branch.arms[0].code:
            qml.cond(selector, lambda: taken() or None)()
            return ()
        return list(qml.cond(selector, taken, otherwise)())

    def _kernel(self, kernel: Kernel, env: Env) -> Sequence[Any]:
        free = free_variables(kernel.block)

        def circuit(*arguments: Any) -> list[Any]:
            return _Replay().run(kernel.block, dict(zip(free, arguments, strict=True)))

        circuit.__name__ = circuit.__qualname__ = kernel.name
        qnode = private.with_pipeline(kernel.qnode, circuit, list(kernel.qnode.compile_pipeline))
        qnode.static_argnums = []
        if isinstance(kernel.shots, Unknown):
            qnode = qml.set_shots(qnode, env[kernel.shots])
        return list(qnode(*self._read(env, free)))

    def _derivative(self, wrapped: Wrapped, env: Env) -> Sequence[Any]:
        free = free_variables(wrapped.block)
        params, name = wrapped.params, wrapped.primitive.name
        is_scalar = name == "value_and_grad" or params.get("scalar_out", False)

        def function(*arguments: Any) -> Any:
            own, others = arguments[: len(wrapped.arguments)], arguments[len(wrapped.arguments) :]
            results = self.run(wrapped.block, dict(zip(free, others, strict=True)), *own)
            return results[0] if is_scalar else results

        arguments = self._read(env, [*wrapped.arguments, *free])
        options = {"argnums": list(params["argnums"]), "method": params["method"], "h": params["h"]}
        if name in ("vjp", "jvp"):
            result = getattr(qml, name)(
                function, arguments, self._read(env, wrapped.extras), **options
            )
        else:
            derivative = "grad" if params.get("scalar_out") else name
            result = getattr(qml, derivative)(function, **options)(*arguments)
        return jax.tree.leaves(result)


def _strong(values: Sequence[Any], like: Sequence[Any]) -> list[Any]:
    """Values without weak types, on which the arms of a branch could disagree."""
    return [jnp.asarray(v, other.aval.dtype) for v, other in zip(values, like, strict=True)]


def _gate(kind: Any, params: list[Any], wires: list[Any]) -> None:
    controls = len(kind.control_values)
    keywords = private.constructor_keywords(kind.base, kind.static)
    op = kind.base_class(
        *params[: kind.num_params], wires=wires[controls : kind.num_wires], **keywords
    )
    if kind.adjoint:
        op = qml.adjoint(op)
    if controls:
        qml.ops.Controlled(op, wires[:controls], control_values=kind.control_values)


def _readout(readout: Readout, statistic: Any, params: list[Any], wires: list[Any]) -> list[Any]:
    readout.check_compilable()

    def factor(part: Factor) -> Any:
        on = [wires[position] for position in part.wires]
        if part.matrix is None:
            return getattr(qml, part.name)(wires=on)
        return qml.Hermitian(params[part.matrix], wires=on)

    def product(term: Term) -> Any:
        factors = [factor(part) for part in term.factors]
        return qml.prod(*factors) if len(factors) > 1 else factors[0]

    measure = getattr(qml, statistic.name)
    if statistic.terms:
        products = [product(term) for term in statistic.terms]
        weights = [params[t.coefficient] for t in statistic.terms if t.coefficient is not None]
        # Catalyst would simplify a Sum, which fails on a run-time weight and on the identity.
        result = measure(qml.ops.LinearCombination(weights, products) if weights else products[0])
    elif statistic.outcomes:
        result = statistic.build(params, wires)
    else:
        result = measure(wires=wires) if wires else measure()
    return list(result) if isinstance(result, tuple) else [result]
