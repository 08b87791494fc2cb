"""Have the simulator copy in the state that a QNode prepares, which saves compiling its circuit.

Catalyst's `set_state` overwrites the state of every wire, so it is right only as a QNode's first
instruction. Preparations of wires that nothing has touched yet move there, and become one.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import jax.numpy as jnp
import numpy as np
import pennylane as qml
from jax import lax

from peval.core.evaluator import Evaluator
from peval.core.limits import Limits
from peval.core.provenance import causes
from peval.core.values import Unknown, Value
from peval.ir.footprints import Footprints
from peval.ir.inline import inline
from peval.ir.nodes import Block, Body, Call, Gate, Instruction, Kernel, Kind, Module, Wrapped
from peval.ir.walk import (
    blocks,
    bodies,
    census,
    free_variables,
    has_effect,
    map_blocks,
    nested,
    outputs,
)
from peval.operators.kinds import split
from peval.operators.qnodes import qnode_of, sets_states
from peval.operators.set_state import SetBasisState, SetState
from peval.passes import PassContext

_MOST_JOINED = 16
"""Wires. The product of several states is far larger than they are."""


def run(module: Module, context: PassContext) -> Module:
    host, main, limits = context.host, module.main, context.options.limits
    if not any(_takes_amplitudes(kind) or _takes_bits(kind) for kind in census(module).kinds):
        return module
    if host and (host.has_later_passes or host.passes or not host.is_catalyst):
        return module  # A pass, or PennyLane, would take it for a gate.
    # Unless peval sees all that is compiled, a derivative of any argument may follow.
    varied = _defined_in(main) if host and not host.is_compiled_alone else set()
    if host and host.labels and host.sets_states:
        return replace(module, main=_circuit(main, host.labels, varied, limits))
    return replace(module, main=_workflow(main, varied, limits))


def _workflow(block: Block, varied: set[Unknown], limits: Limits) -> Block:
    """`varied` has what a derivative may vary. None can go through `set_state`."""

    def step(instruction: Instruction) -> Instruction:
        if isinstance(instruction, Kernel):
            if instruction.passes or not sets_states(qnode_of(instruction).device):
                return instruction
            circuit = _circuit(instruction.block, instruction.labels, varied, limits)
            return replace(instruction, block=circuit)
        inside = varied
        if isinstance(instruction, Wrapped) and instruction.params.get("method") != "fd":
            inside = varied | _defined_in(instruction.block)
        return map_blocks(instruction, lambda inner: _workflow(inner, inside, limits))

    return replace(block, code=list(map(step, block.code)))


def _defined_in(block: Block) -> set[Unknown]:
    every = list(nested(block.code))
    inputs = {v for step in every for inner in blocks(step) for v in inner.inputs}
    return inputs.union(block.inputs, *map(outputs, every))


def _is_plain(kind: Kind, shape: tuple[int]) -> bool:
    shapes = [own for _, own in kind.signature]
    return not kind.adjoint and not kind.control_values and shapes == [shape]


def _takes_amplitudes(kind: Kind) -> bool:
    is_preparation = kind.base_class in (qml.StatePrep, qml.AmplitudeEmbedding)
    return is_preparation and _is_plain(kind, (2**kind.num_wires,))


def _takes_bits(kind: Kind) -> bool:
    is_preparation = kind.base_class in (qml.BasisState, qml.BasisEmbedding)
    return is_preparation and _is_plain(kind, (kind.num_wires,))


def _prepares_vector(step: Instruction) -> bool:
    """A constant that is no unit vector is left for its rule to judge."""
    if type(step) is not Gate or not _takes_amplitudes(step.kind):
        return False
    (state,) = step.params
    return isinstance(state, Unknown) or bool(abs(np.linalg.norm(state.value) - 1) < 1e-3)


def _prepares_bits(step: Instruction) -> bool:
    """Known bits are only a few flips."""
    return type(step) is Gate and _takes_bits(step.kind) and isinstance(step.params[0], Unknown)


def _circuit(
    block: Block, labels: Sequence[Hashable], varied: set[Unknown], limits: Limits
) -> Block:
    # The state can be set only once, and a vector's circuit is by far the dearer.
    for prepares in _prepares_vector, _prepares_bits:
        code = _opened(block, prepares, limits).code
        end = max((k + 1 for k, step in enumerate(code) if prepares(step)), default=0)
        arithmetic, gates, later = _sorted(code[:end], prepares, labels, varied)
        if gates:
            setter = _setter(gates, bool(varied), limits)
            return replace(block, code=[*arithmetic, *setter, *later, *code[end:]])
    return block


def _opened(block: Block, prepares: Callable[[Instruction], bool], limits: Limits) -> Block:
    """The block without the calls of bodies that prepare a state outside any loop or branch."""
    found: set[Body] = set()
    for body in bodies(block.code):
        if any(prepares(i) or (type(i) is Call and i.body in found) for i in body.code):
            found.add(body)
    return inline(block, lambda call: call.body not in found, limits, in_bodies=False)


def _sorted(
    code: Sequence[Instruction],
    prepares: Callable[[Instruction], bool],
    labels: Sequence[Hashable],
    varied: set[Unknown],
) -> tuple[list[Instruction], list[Gate], list[Instruction]]:
    """The arithmetic and the preparations that can come first, and the rest."""
    untouched, footprints = set(labels), Footprints()
    arithmetic: list[Instruction] = []
    gates: list[Gate] = []
    later: list[Instruction] = []
    late: set[Unknown] = set()
    for step in code:
        if not has_effect(step) and late.isdisjoint(free_variables(Block((), [step]))):
            arithmetic.append(step)
            continue
        if (
            type(step) is Gate
            and prepares(step)
            and untouched.issuperset(step.wires)
            and late.isdisjoint(step.params)
            and not _may_vary(step.params[0], varied)
            and _can_join(step, gates)
        ):
            gates.append(step)
        else:
            later.append(step)
            late.update(outputs(step))
        footprint = footprints.of(step)
        untouched.difference_update(footprint.wires)
        if len(footprint.labels) < len(footprint.wires):
            untouched = {wire for wire in untouched if not footprint.may_touch(wire)}
    return arithmetic, gates, later


def _may_vary(state: Value, varied: set[Unknown]) -> bool:
    def is_inexact(value: Value) -> bool:
        return bool(jnp.issubdtype(value.aval.dtype, jnp.inexact))

    return is_inexact(state) and any(v in varied and is_inexact(v) for v in causes([state]))


def _can_join(gate: Gate, others: Sequence[Gate]) -> bool:
    width = sum(len(member.wires) for member in (gate, *others))
    return not others or _takes_bits(gate.kind) or width <= _MOST_JOINED


def _setter(gates: Sequence[Gate], is_differentiated: bool, limits: Limits) -> list[Instruction]:
    """One gate that does what these do to |0>, after the arithmetic that it needs."""
    evaluator = Evaluator(limits)
    setter, join = (SetBasisState, _bits) if _takes_bits(gates[0].kind) else (SetState, _product)
    state, *others = (gate.params[0] for gate in gates)
    # Catalyst cannot compile complex arithmetic under a derivative.
    is_ready = isinstance(state, Unknown) and state.aval.dtype == complex and not others
    if not (is_ready and is_differentiated):
        state = evaluator.trace(join, state, *others)
    wires = tuple(wire for gate in gates for wire in gate.wires)
    with qml.QueuingManager.stop_recording():
        example = setter(np.zeros(state.aval.shape, state.aval.dtype), wires=range(len(wires)))
    return [*evaluator.code, Gate(split(example)[0], (state,), wires, gates[0].origin)]


def _bits(*states: Any) -> Any:
    return jnp.concatenate([state != 0 for state in states])


def _product(*states: Any) -> Any:
    """The circuit of a `StatePrep` gives a unit vector, whatever the norm of its argument."""
    wide = (jnp.asarray(state, np.promote_types(state.dtype, float)) for state in states)
    state = reduce(lambda left, right: jnp.outer(left, right).ravel(), wide)
    # `lax` traces several times as fast as `jnp`, and a real division compiles faster.
    is_complex = state.dtype.kind == "c"
    parts = (lax.real(state), lax.imag(state)) if is_complex else (state,)
    norm = lax.sqrt(lax.reduce_sum(reduce(lax.add, map(lax.mul, parts, parts)), (0,)))
    unit = [lax.div(part, norm) for part in parts]
    return lax.complex(*unit) if is_complex else jnp.asarray(unit[0], complex)
