"""The gates of PennyLane's phase estimation, with one controlled step that all the powers share.

PennyLane makes an operator of each power, and copies the step, with all that it holds, for each
time that it runs.
"""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import pennylane as qml

from peval.arithmetic.operators import may_have_construction
from peval.core.evaluator import Evaluator
from peval.corrections.powers import LONGEST_LOOP, MOST_COPIES
from peval.decomposition.requests import Request
from peval.decomposition.retrace import Retrace
from peval.decomposition.routes import Route
from peval.decomposition.rule_runs import run_on_operator
from peval.ir.classical_code import index, loop_counter
from peval.ir.nodes import Block, Gate, Instruction, Loop
from peval.operators import _pennylane as private


def repeated_steps(
    evaluator: Evaluator, chosen: Collection[str], route: Route, request: Request
) -> Retrace | None:
    """Capture the circuit with its first estimation wire's step, and repeat that for each wire."""

    def outline(op: Any) -> int:
        step, wires = op.hyperparameters["unitary"], op.hyperparameters["estimation_wires"]
        if not (_is_only_repeated(step, chosen) and 0 < len(wires) <= LONGEST_LOOP.bit_length()):
            return 0
        for wire in wires:
            qml.Hadamard(wire)
        qml.ctrl(step, wires[0])
        qml.adjoint(qml.QFT(wires))
        return len(wires)

    run = run_on_operator(evaluator, outline, False, route.rule.name, request)
    if not run.returned:
        return None
    captured: Any = run.block.code
    *hadamards, step, inverse_transform = captured
    code = list(hadamards)
    for place, hadamard in enumerate(hadamards):
        controlled = replace(step, wires=(*hadamard.wires, *step.wires[1:]))
        code += _repeated(controlled, 2 ** (len(hadamards) - 1 - place))
    return replace(run, block=replace(run.block, code=[*code, inverse_transform]))


def _is_only_repeated(op: Any, chosen: Collection[str]) -> bool:
    """Whether no rule, gate or warning is there for the operator's powers, but to repeat it."""
    cls = type(op)
    if not cls.__module__.startswith("pennylane.templates.") or len(op.wires) < 2:
        return False
    with_power = next(parent for parent in cls.__mro__ if "pow" in vars(parent))
    if with_power is not qml.operation.Operator or may_have_construction(cls):
        return False
    powers = f"Pow({op.name})", f"{op.name}**"
    return not any(p in name for name in (*chosen, *private.registered_rules()) for p in powers)


def _repeated(gate: Gate, times: int) -> list[Instruction]:
    if times <= MOST_COPIES:
        return [replace(gate) for _ in range(times)]
    limits = index(0), index(times), index(1)
    return [Loop(*limits, (), Block((loop_counter(*limits),), [gate]), ())]
