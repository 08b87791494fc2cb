"""Printing a module, as a jaxpr whose quantum primitives are for reading and cannot be run."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jax.core import Effect
from jax.extend.core import ClosedJaxpr, Jaxpr, Literal, Primitive, Var

from peval.core._jax import DebugInfo, JaxprPpContext, new_jaxpr_eqn, print_jaxpr
from peval.core.primitives import abstract_eval
from peval.core.values import Compute, Known, Unknown, Value
from peval.ir.classical_code import INDEX
from peval.ir.nodes import (
    Allocate,
    Block,
    Body,
    Branch,
    Call,
    Fanout,
    Gate,
    Instruction,
    Kernel,
    Loop,
    Measure,
    Module,
    Readout,
    While,
    Wrapped,
)
from peval.ir.walk import blocks, free_variables, has_effect, operands, outputs


class _QuantumEffect(Effect):
    def __str__(self) -> str:
        return "Quantum"


_QUANTUM = frozenset({_QuantumEffect()})
_PRIMITIVES: dict[str, Primitive] = {}


def _primitive(name: str) -> Primitive:
    if name not in _PRIMITIVES:
        _PRIMITIVES[name] = Primitive(name)
        _PRIMITIVES[name].multiple_results = True
    return _PRIMITIVES[name]


def as_jaxpr(module: Module) -> ClosedJaxpr:
    """The module as a jaxpr, in which each body is one shared jaxpr."""
    return _Builder().closed(module.name, module.main)


def jaxpr_text(module: Module, comment: Callable[[Value], str] | None = None) -> str:
    """The printed jaxpr. `comment` describes each variable, after the line that defines it."""
    builder, context = _Builder(), JaxprPpContext()
    main = builder.closed(module.name, module.main).jaxpr
    shared = {
        f"{body.name}_{i}": inner.jaxpr for i, (body, inner) in enumerate(builder.bodies.items())
    }
    text = print_jaxpr(main, shared, context)
    if comment is None:
        return text
    printed = {context.var_names[v]: x for v, x in builder.values.items() if v in context.var_names}

    def annotated(line: str) -> str:
        names = [name for name in re.findall(r"\b([a-z]+):\w+\[", line) if name in printed]
        notes = [f"{name}: {comment(printed.pop(name))}" for name in dict.fromkeys(names)]
        return f"{line}  # {'; '.join(notes)}" if notes else line

    return "\n".join(map(annotated, text.splitlines()))


class _Builder:
    def __init__(self) -> None:
        self.values: dict[Var, Value] = {}
        self.bodies: dict[Body, ClosedJaxpr] = {}

    def closed(self, name: str, block: Block, free: Sequence[Unknown] = ()) -> ClosedJaxpr:
        """The block's jaxpr takes `free`, and then the block's inputs."""
        variables: dict[Value, Var] = {}
        constants: list[Known] = []

        def define(value: Value) -> Var:
            variables[value] = Var(value.aval)
            self.values[variables[value]] = value
            return variables[value]

        def atom(operand: Any) -> Any:
            if not isinstance(operand, Known | Unknown):
                return Literal(operand, INDEX)
            if isinstance(operand, Known) and not operand.value.ndim:
                return Literal(operand.concrete(), operand.aval)
            if operand not in variables and isinstance(operand, Known):
                constants.append(operand)
                return define(operand)
            return variables[operand]

        invars = [define(variable) for variable in (*free, *block.inputs)]
        equations = []
        for instruction in block.code:
            read = dict.fromkeys(v for inner in blocks(instruction) for v in free_variables(inner))
            primitive, params, effects = self._describe(instruction, list(read))
            inputs = [atom(operand) for operand in (*operands(instruction), *read)]
            defined = [define(variable) for variable in outputs(instruction)]
            equations.append(new_jaxpr_eqn(inputs, defined, primitive, params, effects))
        results = [atom(result) for result in block.results]
        effects = frozenset().union(*(equation.effects for equation in equations))
        names = DebugInfo("peval", name, ("",) * len(invars), ("",) * len(results))
        constvars = [variables[known] for known in constants]
        jaxpr = Jaxpr(constvars, invars, results, equations, effects, names)
        return ClosedJaxpr(jaxpr, [np.array(known.value) for known in constants])

    def _describe(
        self, instruction: Instruction, free: Sequence[Unknown]
    ) -> tuple[Primitive, dict[str, Any], Any]:
        if isinstance(instruction, Compute):
            primitive, params = instruction.primitive, dict(instruction.params)
            avals = [value.aval for value in instruction.inputs]
            effects = () if instruction.pure else abstract_eval(primitive, params, avals)[1]
            return primitive, params, frozenset(effects)
        name = type(instruction).__name__.lower()
        inner = [self.closed(name, block, free) for block in blocks(instruction)]
        params = {}
        match instruction:
            case Gate(kind):
                params = {"name": kind.name}
            case Call(body):
                if body not in self.bodies:
                    self.bodies[body] = self.closed(body.name, body.as_block())
                params = {"name": body.name, "jaxpr": self.bodies[body]}
            case Measure():
                names = "reset", "postselect", "pauli_word", "plane"
                settings = {n: getattr(instruction, n) for n in names}
                params = {n: v for n, v in settings.items() if v is not None and v is not False}
            case Allocate():
                params = {"state": instruction.state, "restored": instruction.restored}
            case Readout(statistic):
                params = {"name": statistic.name}
            case Loop():
                params = {"body": inner[0]}
            case Fanout():
                params = {"targets": len(instruction.masks), "body": inner[0]}
            case While():
                name, params = "while_loop", {"test": inner[0], "body": inner[1]}
            case Branch():
                params = {"arms": tuple(inner)}
            case Kernel():
                name, params = "qnode", {"name": instruction.name, "body": inner[0]}
            case Wrapped():
                name, params = instruction.primitive.name, {"body": inner[0]}
        return _primitive(name), params, _QUANTUM if has_effect(instruction) else frozenset()
