"""Replays a laid-out block as PennyLane calls under PennyLane's capture, which Catalyst compiles.

Catalyst 0.15 silently drops gates on an allocated register that one loop or branch reaches twice.
So each allocated wire is a register of its own, and no `cond` has such wires in both of its arms.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import jax.numpy as jnp
import pennylane as qml
from jax.extend.core import jaxpr_as_fun

from peval.backends.catalyst.allocations import preparation
from peval.backends.catalyst.control_flow import is_normal, normalised
from peval.backends.catalyst.derivatives import lone_kernel
from peval.backends.catalyst.substitutes import INLINED_CALL, guarded
from peval.capture.derivatives import apply_derivative
from peval.core.folding import is_wide
from peval.core.jaxprs import bind, constant_p
from peval.core.values import Compute, Known, Unknown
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
    Wire,
    Wrapped,
)
from peval.ir.walk import blocks, free_variables, is_allocated
from peval.operators import _pennylane as private
from peval.operators.qnodes import qnode_of
from peval.operators.set_state import SetState, is_setter

Env = dict[Unknown, Any]


def replay(
    block: Block,
    arguments: Sequence[Any],
    array: Callable[[Known], Any] = lambda known: constant_p.bind(known=known),
) -> list[Any]:
    """Apply a block under the capture that is running. `array` makes each constant array."""
    return _Replay(array).run(block, {}, *arguments)


class _Replay:
    def __init__(self, array: Callable[[Known], Any]) -> None:
        self._array = array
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
            env[v] if isinstance(v, Unknown) else self._constant(v) if type(v) is Known else v
            for v in operands
        ]

    def _constant(self, known: Known) -> Any:
        if known.value.ndim:
            return self._array(known)
        return known.concrete() if is_wide(known.value.dtype) else known.value[()]  # Keep 32 bits.

    def _apply(self, instruction: Instruction, env: Env) -> Sequence[Any]:
        read, on = partial(self._read, env), partial(_wires, env)
        match instruction:
            case Gate(kind, params, wires):
                _gate(kind, read(params), on(wires))
            case Compute():
                return _compute(guarded(instruction), read(instruction.inputs))
            case Call(body, params, wires):
                self._function(body)(*read(params), *on(wires))
            case Measure(wires, params=(angle,)):
                return [_measured_in_plane(instruction, *read([angle]), *on(wires))]
            case Measure(wires, _, reset, postselect, None):
                return [qml.measure(*on(wires), reset=reset, postselect=postselect)]
            case Measure(wires, _, _, postselect, word):
                return [qml.pauli_measure(word, on(wires), postselect)]
            case Allocate(outputs):
                return [_allocated(instruction) for _ in outputs]
            case Release(wires):
                for wire in on(wires):
                    qml.deallocate([wire])
            case Loop() | Branch() if not is_normal(instruction):
                return self.run(Block((), normalised(instruction), instruction.outputs), env)
            case Loop():
                return self._loop(instruction, env)
            case While():
                return self._while(instruction, env)
            case Branch():
                return self._branch(instruction, env)
            case Readout(statistic, params, wires):
                return _readout(instruction, statistic, read(params), on(wires))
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
        carries, passed = _strong(self._read(env, loop.carries), loop.outputs), _passed(loop)

        def body(index: Any, carried: list[Any], values: list[Any]) -> Any:
            return self._typed(loop.block, _with(env, passed, values), index, *carried), values

        results, _ = qml.for_loop(start, stop, step)(body)(carries, self._read(env, passed))
        return list(results)

    def _while(self, loop: While, env: Env) -> Sequence[Any]:
        carries, passed = _strong(self._read(env, loop.carries), loop.outputs), _passed(loop)

        def test(carried: list[Any], values: list[Any]) -> Any:
            return self.run(loop.test, _with(env, passed, values), *carried)[0]

        def body(carried: list[Any], values: list[Any]) -> Any:
            return self._typed(loop.block, _with(env, passed, values), *carried), values

        results, _ = qml.while_loop(test)(body)(carries, self._read(env, passed))
        return list(results)

    def _branch(self, branch: Branch, env: Env) -> Sequence[Any]:
        passed = _passed(branch)
        selector, *values = self._read(env, [branch.selector, *passed])

        def run(arm: Block, *values: Any) -> Any:
            return self._typed(arm, _with(env, passed, values)) or None

        otherwise, taken = (partial(run, arm) for arm in branch.arms)
        if not all(any(map(is_allocated, free_variables(arm))) for arm in branch.arms):
            is_needed = branch.outputs or branch.arms[0].code
            return qml.cond(selector, taken, otherwise if is_needed else None)(*values) or ()

        def zeros(*_: Any) -> Any:
            return [jnp.zeros(v.aval.shape, v.aval.dtype) for v in branch.outputs] or None

        first = qml.cond(selector, taken, zeros)(*values) or ()
        second = qml.cond(jnp.logical_not(selector), otherwise, zeros)(*values) or ()
        return [jnp.where(selector, a, b) for a, b in zip(first, second, strict=True)]

    def _kernel(self, kernel: Kernel, env: Env) -> Sequence[Any]:
        free = free_variables(kernel.block)
        qnode = _as_qnode(kernel, env, self._closed(kernel.block, free))
        return list(qnode(*self._read(env, free)))

    def _derivative(self, wrapped: Wrapped, env: Env) -> Sequence[Any]:
        free, kernel = free_variables(wrapped.block), lone_kernel(wrapped)
        block = kernel.block if kernel else wrapped.block
        return apply_derivative(
            wrapped.primitive.name,
            wrapped.params,
            self._closed(replace(block, inputs=()), [*wrapped.block.inputs, *free]),
            self._read(env, [*wrapped.arguments, *free]),
            self._read(env, wrapped.extras),
            partial(_as_qnode, kernel, env) if kernel else lambda function: function,
        )

    def _closed(self, block: Block, variables: Sequence[Unknown]) -> Callable[..., list[Any]]:
        """The block as a function of the variables that it reads, with subroutines of its own."""
        return lambda *values: _Replay(self._array).run(
            block, dict(zip(variables, values, strict=True))
        )


def _as_qnode(kernel: Kernel, env: Env, circuit: Callable[..., Any]) -> Any:
    circuit.__name__ = circuit.__qualname__ = kernel.name
    own = qnode_of(kernel)
    qnode = private.with_pipeline(own, circuit, list(own.compile_pipeline))
    qnode.static_argnums = []
    if isinstance(kernel.shots, Unknown):
        return qml.set_shots(qnode, env[kernel.shots])
    return qml.set_shots(qnode, int(kernel.shots.value)) if kernel.shots else qnode


def _wires(env: Env, wires: Sequence[Wire]) -> list[Any]:
    """Catalyst cannot index its register with an unsigned integer."""
    return [
        (jnp.asarray(env[wire], int) if wire.aval.dtype.kind == "u" else env[wire])
        if isinstance(wire, Unknown)
        else wire
        for wire in wires
    ]


def _compute(compute: Compute, arguments: Sequence[Any]) -> list[Any]:
    if compute.primitive is INLINED_CALL:
        return list(jaxpr_as_fun(compute.params["jaxpr"])(*arguments))
    return bind(compute, arguments)


def _allocated(allocate: Allocate) -> Any:
    """Catalyst allocates |0> whatever state it is asked for."""
    gates = preparation(allocate.state, allocate.site)
    state, restored = ("zero", False) if gates else (allocate.state, allocate.restored)
    wire = qml.allocate(1, state, restored)[0]
    for name, adjoint in gates:
        op = getattr(qml, name)(wire)
        if adjoint:
            qml.adjoint(op)
    return wire


def _measured_in_plane(measure: Measure, angle: Any, wire: Any) -> Any:
    from pennylane.ftqc import measure_arbitrary_basis  # It is slow to import.

    outcome = measure_arbitrary_basis(wire, angle, measure.plane, postselect=measure.postselect)
    if measure.reset:  # Catalyst ignores the keyword.
        qml.cond(outcome, qml.X)(wire)
    return jnp.asarray(outcome, int)


def _passed(instruction: Instruction) -> list[Unknown]:
    """The free numbers to pass in, as Catalyst fails if control flow closes over wires too."""
    free = dict.fromkeys(v for block in blocks(instruction) for v in free_variables(block))
    return [v for v in free if not is_allocated(v)] if any(map(is_allocated, free)) else []


def _with(env: Env, variables: Sequence[Unknown], values: Sequence[Any]) -> Env:
    return {**env, **dict(zip(variables, values, strict=True))} if variables else env


def _strong(values: Sequence[Any], like: Sequence[Any]) -> list[Any]:
    """Values without weak types, on which the arms of a branch could disagree."""
    return [
        v if _is_measurement(v) else jnp.asarray(v, other.aval.dtype)
        for v, other in zip(values, like, strict=True)
    ]


def _is_measurement(value: Any) -> bool:
    return isinstance(getattr(value, "aval", None), qml.capture.AbstractMeasurement)


def _gate(kind: Any, params: list[Any], wires: list[Any]) -> None:
    if is_setter(kind):  # Catalyst overwrites the state for any of these two that it meets.
        (qml.StatePrep if kind.base_class is SetState else qml.BasisState)(*params, wires=wires)
        return
    controls = len(kind.control_values)
    keywords = private.constructor_keywords(kind.base, kind.static)
    targets = [] if kind.base == "GlobalPhase" else wires[controls : kind.num_wires]
    op = kind.base_class(*params[: kind.num_params], wires=targets, **keywords)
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
