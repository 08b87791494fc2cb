"""Replace the gates and measurements that Catalyst's runtime gets wrong by ones it gets right."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import jax.numpy as jnp
import numpy as np
import pennylane as qml

from peval.core.errors import Code, PevalError
from peval.core.evaluator import Evaluator
from peval.core.values import Known
from peval.ir.nodes import (
    Block,
    Factor,
    Gate,
    Instruction,
    Kernel,
    Kind,
    Measure,
    Module,
    Readout,
    Term,
    Wire,
)
from peval.ir.walk import census, nested, rewrite_blocks
from peval.operators.kinds import split
from peval.operators.make_gate import make_gate
from peval.passes import PassContext

_MOST_MATRIX_WIRES = 8
"""Of an observable that is measured as one matrix."""


def run(module: Module, context: PassContext) -> Module:
    kinds, others = census(module)
    if not (any(map(_gate_fix, kinds)) or any(map(_is_faulty_measurement, others))):
        return module
    evaluator = Evaluator(context.options.limits)
    kernels = [kernel for kernel in others if isinstance(kernel, Kernel)]
    kernel_of = {i: k for k in kernels for i in nested(k.block.code) if type(i) is Readout}

    def replacement(step: Instruction) -> Sequence[Instruction]:
        match step:
            case Gate(kind) if fix := _gate_fix(kind):
                return fix(evaluator, step)
            case Measure() if _is_faulty_measurement(step):
                return _by_parity(step)
            case Readout() if _is_faulty_measurement(step):
                return [_of_one_matrix(evaluator, step, kernel_of.get(step))]
        return [step]

    def without_faults(block: Block) -> Block:
        with evaluator.scope(closed=True) as code:
            for step in block.code:
                code += replacement(step)
        return replace(block, code=code)

    return rewrite_blocks(module, without_faults)


def _is_faulty_measurement(instruction: Instruction) -> bool:
    if type(instruction) is Measure:
        return bool(instruction.pauli_word) and instruction.postselect is not None
    statistic = instruction.statistic if type(instruction) is Readout else None
    return statistic is not None and statistic.name == "var" and len(statistic.terms) > 1


def _gate_fix(kind: Kind) -> Callable[[Evaluator, Gate], list[Gate]] | None:
    if kind.base == "Identity" and not kind.num_wires:
        return lambda *_: []  # Catalyst rejects a gate on no wires.
    takes_angles = kind.base not in ("QubitUnitary", "SetState")
    if takes_angles and any(dtype.kind == "c" for dtype, _ in kind.signature):
        return _with_real_angles
    if kind.base == "PauliRot" and "I" in kind.static["pauli_word"]:
        return _without_identities
    return None


def _with_real_angles(evaluator: Evaluator, gate: Gate) -> list[Gate]:
    angles = []
    for value in gate.params:
        if value.aval.dtype.kind == "c":
            if not isinstance(value, Known) or value.value.imag.any():
                message = f"{gate.kind.name} has a complex angle, which Catalyst cannot run."
                raise PevalError(Code.UNSUPPORTED, message, "Pass its real part.", gate.site)
            value = Known(np.array(value.value.real))
        angles.append(value)
    zeros = [np.zeros((), value.aval.dtype)[()] for value in angles]
    kind, _, _ = split(gate.kind.build(zeros, range(len(gate.wires))))
    real = Gate(kind, tuple(angles), gate.wires, gate.origin)
    fix = _gate_fix(kind)
    return fix(evaluator, real) if fix else [real]


def _without_identities(evaluator: Evaluator, gate: Gate) -> list[Gate]:
    """The runtime takes each I in the word of a `PauliRot` for an X."""
    letters = zip(gate.kind.static["pauli_word"], gate.wires, strict=True)
    kept = [(letter, wire) for letter, wire in letters if letter != "I"]
    (angle,), adjoint = gate.params, gate.kind.adjoint
    if not kept:
        half = evaluator.trace(_half, angle)
        return [make_gate("GlobalPhase", [], gate.origin, half, adjoint=adjoint)]
    word, wires = zip(*kept, strict=True)
    return [
        make_gate("PauliRot", wires, gate.origin, angle, adjoint=adjoint, pauli_word="".join(word))
    ]


def _half(angle: Any) -> Any:
    return jnp.asarray(angle, float) / 2


def _by_parity(measure: Measure) -> list[Instruction]:
    """Catalyst ignores the postselection of a Pauli measurement, but not that of one wire."""
    last = measure.wires[-1]
    steps: list[tuple[str, list[Wire]]] = []
    for letter, wire in zip(measure.pauli_word or "", measure.wires, strict=True):
        steps += [("S", [wire])] * (letter == "Y") + [("Hadamard", [wire])] * (letter != "Z")
    steps += [("CNOT", [wire, last]) for wire in measure.wires[:-1]]
    return [
        *(make_gate(name, wires, measure.origin, adjoint=name == "S") for name, wires in steps),
        replace(measure, wires=(last,), pauli_word=None),
        *(make_gate(name, wires, measure.origin) for name, wires in reversed(steps)),
    ]


def _of_one_matrix(evaluator: Evaluator, readout: Readout, kernel: Kernel | None) -> Readout:
    """With shots, Lightning adds up the variances of a sum's terms, without their covariances.

    Outside a kernel, whether there are shots cannot be seen.
    """
    width, statistic = len(readout.wires), readout.statistic
    if (kernel and kernel.shots is None) or (not kernel and width > _MOST_MATRIX_WIRES):
        return readout
    if width > _MOST_MATRIX_WIRES:
        message = f"Catalyst cannot sample the variance of a sum on {width} wires."
        raise PevalError(Code.UNSUPPORTED, message, "Leave the shots out.", readout.site)
    matrix = evaluator.trace(partial(_matrix, statistic.terms, width), *readout.params)
    whole = Term((Factor("Hermitian", tuple(range(width)), len(readout.params)),))
    statistic = replace(statistic, terms=(whole,))
    return replace(readout, statistic=statistic, params=(*readout.params, matrix))


def _matrix(terms: Sequence[Term], width: int, *params: Any) -> Any:
    def part(factor: Factor) -> Any:
        if factor.matrix is None:
            return getattr(qml, factor.name).compute_matrix()
        return params[factor.matrix]

    total = jnp.zeros((2**width,) * 2, complex)
    for term in terms:
        order = [place for factor in term.factors for place in factor.wires]
        idle = [place for place in range(width) if place not in order]
        product = reduce(jnp.kron, [*map(part, term.factors), np.eye(2 ** len(idle))])
        axes = np.argsort(order + idle)
        product = product.reshape((2,) * 2 * width).transpose(*axes, *axes + width)
        weight = 1.0 if term.coefficient is None else params[term.coefficient]
        total += weight * product.reshape(total.shape)
    return total
