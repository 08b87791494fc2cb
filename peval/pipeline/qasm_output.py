"""From a residual module to OpenQASM text, by way of the gates that the version can spell."""

import warnings
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np

from peval.backends.qasm.bodies import with_definable_bodies
from peval.backends.qasm.circuit import circuit_of, with_plain_measurements
from peval.backends.qasm.flatten import flattened
from peval.backends.qasm.gates import standard_names, standard_spelling
from peval.backends.qasm.syntax import Names, check_version
from peval.backends.qasm.text import to_text
from peval.backends.qasm.writer import Text
from peval.core.errors import Code, PevalError
from peval.core.limits import Limits
from peval.core.values import Cause, Source, Unknown, Value
from peval.ir.gate_table import meaning_of
from peval.ir.nodes import Block, Gate, Instruction, Kind, Measure, Module
from peval.ir.sizes import fewest_steps
from peval.ir.walk import census
from peval.operators.make_gate import make_gate
from peval.operators.options import Options
from peval.passes import Host, PassContext, relabel_wires, rotate_measurements, write_out_tables
from peval.passes.specialize import specialize_module
from peval.pipeline.compilation import flat_arguments
from peval.pipeline.pass_runner import new_context

_LONGEST_DEFINITION = 2000
"""A gate that takes more standard gates is decomposed where it stands, and keeps its loops."""


def to_qasm(
    module: Module, options: Options, args: Sequence[Any], version: int, unroll: bool
) -> str:
    """The text of a program, with the values of its first arguments. Call it inside a session."""
    check_version(version)
    limits = options.limits
    circuit = circuit_of(module, _arguments(module, args), limits)
    context = new_context(options, Host(circuit.labels, is_simulator=True))
    module = rotate_measurements.run(circuit.module, context)
    if any(type(step) is Measure and step.pauli_word for step in census(module).others):
        module = with_plain_measurements(module)
    module = write_out_tables.run(module, context)
    lowering = _Lowering(version, context)
    defined = {
        kind: block
        for kind in census(module).kinds
        if not standard_spelling(kind, version) and (block := lowering.definition(kind))
    }
    module = relabel_wires.run(lowering.lowered(module, defined), context)
    return to_text(
        replace(circuit, module=module), defined, version, unroll or version == 2, limits
    )


def _arguments(module: Module, args: Sequence[Any]) -> list[Value]:
    """A constant for each input that is given a value, and the input itself for each other one."""
    inputs = module.main.inputs
    absent = module.in_tree.unflatten([_Absent(variable) for variable in inputs])
    leaves = (*args, *absent[len(args) :])
    try:
        flat = module.in_tree.flatten_up_to(leaves)
    except (ValueError, TypeError):
        return list(flat_arguments(module, args))  # It says what does not match.
    is_absent = [isinstance(leaf, _Absent | jax.ShapeDtypeStruct) for leaf in flat]
    filled = [
        np.broadcast_to(np.zeros((), leaf.dtype), leaf.shape) if flag else leaf
        for leaf, flag in zip(flat, is_absent, strict=True)
    ]
    values = flat_arguments(module, module.in_tree.unflatten(filled))
    return [v if flag else x for v, x, flag in zip(inputs, values, is_absent, strict=True)]


class _Absent:
    def __init__(self, variable: Unknown) -> None:
        self.shape, self.dtype = variable.aval.shape, variable.aval.dtype


@dataclass(frozen=True, eq=False, kw_only=True)
class _Spellable(Options):
    version: int
    defined: Collection[Kind] = ()

    def accepts(self, kind: Kind) -> bool:
        return kind in self.defined or standard_spelling(kind, self.version) is not None


class _Lowering:
    """Takes the gates that a version lacks to those that it has, by PennyLane's rules."""

    def __init__(self, version: int, context: PassContext) -> None:
        self._version = version
        self._limits: Limits = context.options.limits
        self._rules = context.decomposition
        gate_set = dict.fromkeys(sorted(standard_names(version)), 1.0)
        self._options = _Spellable(
            version=version, gate_set=gate_set, cache=False, limits=self._limits
        )

    def lowered(self, module: Module, defined: Collection[Kind]) -> Module:
        options = replace(self._options, defined=defined)
        if all(map(options.accepts, census(module).kinds)):
            return module
        module = replace(module, main=with_definable_bodies(module.main, self._limits))
        try:
            return specialize_module(module, self._rules, options)
        except PevalError as error:
            error.message = f"OpenQASM has no gate for one of the gate set. {error.message}"
            if error.code is Code.NO_ROUTE:
                error.fix = "Give it a rule with qml.add_decomps, or a decomposition() method."
            raise

    def definition(self, kind: Kind) -> Block | None:
        """Flat code for a gate on the wires 0, 1 and so on, if one serves for all its angles."""
        if not kind.num_wires or any(shape or dtype.kind != "f" for dtype, shape in kind.signature):
            return None
        meaning = meaning_of(kind)
        if meaning and meaning.is_and and len(meaning.controls) == 2:
            return Block((), _toffoli(meaning.controls))  # A gate cannot measure.
        cause = Cause(Source.RULE_PARAMETER)
        angles = tuple(Unknown(jax.core.ShapedArray((), t), cause) for t, _ in kind.signature)
        alone = Module(
            kind.name, Block(angles, [Gate(kind, angles, tuple(range(kind.wire_count)))])
        )
        try:
            with warnings.catch_warnings(action="ignore"):
                main = specialize_module(alone, self._rules, self._options).main
            if fewest_steps(main.code) > _LONGEST_DEFINITION:
                return None
            block = flattened(main, self._limits)
            if not all(_is_on_own_wires(step, kind) for step in block.code):
                return None
            version, names = self._version, Names(self._version)
            Text(version, self._limits, 0, {kind: block}, names).spelling(kind)
        except PevalError:  # Decomposing it in place gives the error, if its values do not help.
            return None
        return block


def _toffoli(controls: Sequence[bool]) -> list[Gate]:
    flips = [make_gate("PauliX", [wire], None) for wire in (0, 1) if not controls[wire]]
    return [*flips, make_gate("Toffoli", [0, 1, 2], None), *flips]


def _is_on_own_wires(step: Instruction, kind: Kind) -> bool:
    return type(step) is Gate and all(wire in range(kind.wire_count) for wire in step.wires)
