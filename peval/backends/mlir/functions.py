"""Writes IR instructions as the MLIR of one function, with control flow in the `scf` dialect."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from peval.backends.catalyst.allocations import preparation
from peval.backends.catalyst.control_flow import is_normal, normalised
from peval.backends.catalyst.derivatives import lone_kernel
from peval.backends.mlir.arithmetic import lower
from peval.backends.mlir.qubits import Qubits
from peval.backends.mlir.syntax import REGISTER, listed, real_literal, tensor_type, types_of
from peval.backends.mlir.values import Writer
from peval.core.values import Compute, Unknown, Value
from peval.ir.classical_code import index
from peval.ir.nodes import (
    Allocate,
    Block,
    Body,
    Branch,
    Call,
    Gate,
    Instruction,
    Kernel,
    Loop,
    Measure,
    Readout,
    Release,
    While,
    Wrapped,
)
from peval.ir.op_id import type_text
from peval.ir.walk import blocks, free_variables, has_effect


class Symbols(Protocol):
    """The enclosing MLIR module, in which a function defines its callees and gets their names."""

    def rule(self, body: Body) -> str: ...

    def kernel(self, kernel: Kernel, free: Sequence[Unknown]) -> str: ...

    def function(self, name: str, block: Block) -> str: ...

    def unique(self, name: str) -> str: ...

    def add(self, lines: Sequence[str]) -> None: ...


def parameter_type(variable: Unknown) -> str:
    """A rule takes angles and wires as bare scalars."""
    aval = variable.aval
    is_bare = not aval.shape and aval.dtype in (np.float64, np.int64)
    return type_text(aval.dtype) if is_bare else tensor_type(aval)


class Function:
    """Emits the instructions of one function into its `writer`."""

    def __init__(self, symbols: Symbols) -> None:
        self._symbols = symbols
        self.writer = Writer()
        self.qubits = Qubits(self.writer)

    def code(self, code: Sequence[Instruction]) -> None:
        # JAX takes milliseconds to start on each group of equations, so they move ahead of gates.
        arithmetic: list[Compute] = []
        waiting: list[Instruction] = []
        for instruction in code:
            if isinstance(instruction, Compute):
                arithmetic.append(instruction)
                continue
            waiting.append(instruction)
            if getattr(instruction, "outputs", ()):
                self._group(arithmetic, waiting)
                arithmetic, waiting = [], []
        self._group(arithmetic, waiting)

    def _group(self, arithmetic: Sequence[Compute], others: Sequence[Instruction]) -> None:
        if arithmetic:
            snippet = lower(arithmetic)
            arguments = self.writer.tensors(snippet.inputs)
            lines, names, helpers = snippet.renamed(self._symbols.unique("jax"), arguments)
            for line in lines:
                self.writer.line(line)
            self.writer.bind(snippet.outputs, names)
            self._symbols.add(helpers)
        for instruction in others:
            self._instruction(instruction)

    def _instruction(self, instruction: Instruction) -> None:
        match instruction:
            case Gate():
                self.qubits.gate(instruction)
            case Call():
                self._call(instruction)
            case Measure():
                self.qubits.measure(instruction)
            case Readout():
                self.qubits.readout(instruction)
            case Allocate(outputs, state, _, site):
                for wire in outputs:
                    self.qubits.allocate(wire, 1)
                    self.qubits.prepare(wire, preparation(state, site))
            case Release(wires):
                for released in wires:
                    self.qubits.release(released)
            case Loop() | Branch() if not is_normal(instruction):
                self.code(normalised(instruction))
            case Loop():
                self._loop(instruction)
            case While():
                self._while(instruction)
            case Branch():
                self._branch(instruction)
            case Kernel():
                free = free_variables(Block((), [instruction]))
                self._invoke(self._symbols.kernel(instruction, free), free, instruction.outputs)
            case Wrapped():
                self._derivative(instruction)

    def _call(self, call: Call) -> None:
        body, writer = call.body, self.writer
        wires = (wire if isinstance(wire, Unknown) else index(wire) for wire in call.wires)  # type: ignore[arg-type]
        types = [parameter_type(variable) for variable in (*body.params, *body.wires)]
        names = [
            writer.tensor(value) if type_.startswith("tensor") else writer.scalar(value, type_)
            for value, type_ in zip((*call.params, *wires), types, strict=True)
        ]
        self.qubits.put_back()
        operands = listed([self.qubits.registers[None], *names])
        signature = f"({listed([REGISTER, *types])}) -> {REGISTER}"
        text = f"func.call @{self._symbols.rule(body)}({operands}) : {signature}"
        self.qubits.registers[None] = writer.define(text, "r")

    def _invoke(
        self, head: str, arguments: Sequence[Value], outputs: Sequence[Unknown], tail: str = ""
    ) -> None:
        signature = f"({listed(types_of(arguments))}) -> ({listed(types_of(outputs))})"
        text = f"{head}({listed(self.writer.tensors(arguments))}){tail} : {signature}"
        self.writer.bind(outputs, self.writer.define_many(len(outputs), text))

    def _derivative(self, wrapped: Wrapped) -> None:
        block, params = wrapped.block, wrapped.params
        free = free_variables(block)
        inputs = (*block.inputs, *free)
        if kernel := lone_kernel(wrapped):
            callee = self._symbols.kernel(kernel, inputs).partition("@")[2]
        else:
            callee = self._symbols.function(
                "differentiated", Block(inputs, block.code, block.results)
            )
        name = {"jacobian": "grad"}.get(wrapped.primitive.name, wrapped.primitive.name)
        varied = list(params["argnums"])
        settings = f"diffArgIndices = dense<{varied}> : tensor<{len(varied)}xi64>"
        settings += f", finiteDiffParam = {real_literal(float(params['h']))} : f64"
        arguments, extras, outputs = [*wrapped.arguments, *free], wrapped.extras, wrapped.outputs
        if name != "grad":
            values = 0 if name == "vjp" and len(outputs) == len(varied) else len(block.results)
            settings += f", resultSegmentSizes = array<i32: {values}, {len(outputs) - values}>"
        if name in ("jvp", "vjp"):
            settings += f", operandSegmentSizes = array<i32: {len(arguments)}, {len(extras)}>"
        tail = f' {{method = "{params["method"]}", callee = @{callee}, {settings}}}'
        self._invoke(f'"gradient.{name}"', [*arguments, *extras], outputs, tail)

    def _threaded(self, instruction: Instruction) -> list[Any]:
        """The keys of the registers that a loop or branch must carry as SSA values."""
        if not has_effect(instruction):
            return []
        self.qubits.put_back()
        used = {None, *(v for block in blocks(instruction) for v in free_variables(block))}
        return [key for key in self.qubits.registers if key in used]

    def _state(self, keys: Sequence[Any], values: Sequence[Value]) -> list[str]:
        return [*(self.qubits.registers[key] for key in keys), *self.writer.tensors(values)]

    def _bind(self, keys: Sequence[Any], variables: Sequence[Unknown], names: list[str]) -> None:
        self.qubits.registers.update(zip(keys, names, strict=False))
        self.writer.bind(variables, names[len(keys) :])

    def _yield(self, block: Block, keys: Sequence[Any], types: Sequence[str]) -> None:
        outer = list(self.qubits.registers)
        self.code(block.code)
        if keys:
            self.qubits.put_back()
        state = listed(self._state(keys, block.results))
        self.qubits.registers = {key: self.qubits.registers[key] for key in outer}
        self.writer.line(f"scf.yield {state} : {listed(types)}" if types else "scf.yield")

    def _loop(self, loop: Loop) -> None:
        writer, keys = self.writer, self._threaded(loop)
        start, stop, step = (writer.scalar(v, "index") for v in (loop.start, loop.stop, loop.step))
        types = [REGISTER] * len(keys) + types_of(loop.outputs)
        counter, carried = writer.fresh("i"), [writer.fresh() for _ in types]
        text = f"scf.for {counter} = {start} to {stop} step {step}"
        if types:
            first = listed(map("{} = {}".format, carried, self._state(keys, loop.carries)))
            text += f" iter_args({first}) -> ({listed(types)})"
        results = writer.define_many(len(types), text + " {")
        with writer.region():
            cast = writer.define(f"arith.index_cast {counter} : index to i64")
            writer.bind_scalar(loop.block.inputs[0], cast)
            self._bind(keys, loop.block.inputs[1:], carried)
            self._yield(loop.block, keys, types)
        writer.line("}")
        self._bind(keys, loop.outputs, results)

    def _while(self, loop: While) -> None:
        writer, keys = self.writer, self._threaded(loop)
        types = [REGISTER] * len(keys) + types_of(loop.outputs)
        tested, carried = ([writer.fresh() for _ in types] for _ in range(2))
        first = listed(map("{} = {}".format, tested, self._state(keys, loop.carries)))
        text = f"scf.while ({first}) : ({listed(types)}) -> ({listed(types)}) {{"
        results = writer.define_many(len(types), text)
        with writer.region():
            self._bind(keys, loop.test.inputs, tested)
            self.code(loop.test.code)
            passed = f" {listed(tested)} : {listed(types)}" if types else ""
            writer.line(f"scf.condition({writer.scalar(loop.test.results[0], 'i1')}){passed}")
        writer.line("} do {")
        writer.line(f"^body({listed(map('{}: {}'.format, carried, types))}):")
        with writer.region():
            self._bind(keys, loop.block.inputs, carried)
            self._yield(loop.block, keys, types)
        writer.line("}")
        self._bind(keys, loop.outputs, results)

    def _branch(self, branch: Branch) -> None:
        writer, keys = self.writer, self._threaded(branch)
        types = [REGISTER] * len(keys) + types_of(branch.outputs)
        text = f"scf.if {writer.scalar(branch.selector, 'i1')} -> ({listed(types)}) {{"
        results = writer.define_many(len(types), text)
        before = self.qubits.registers
        for arm, closing in (branch.arms[1], "} else {"), (branch.arms[0], "}"):
            self.qubits.registers = dict(before)
            with writer.region():
                self._yield(arm, keys, types)
            writer.line(closing)
        self._bind(keys, branch.outputs, results)
