"""From a residual module to OpenQASM text, by way of the gates that the version can spell."""

import warnings
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np
import pennylane as qml

from peval.backends.qasm.bodies import with_definable_bodies
from peval.backends.qasm.circuit import circuit_of, with_plain_measurements
from peval.backends.qasm.flatten import flattened
from peval.backends.qasm.gates import standard_names, standard_spelling
from peval.backends.qasm.syntax import Names, check_version, inexpressible
from peval.backends.qasm.text import to_text
from peval.backends.qasm.writer import Text
from peval.core.errors import Code, PevalError
from peval.core.limits import Limits
from peval.core.values import Cause, Source, Unknown, Value
from peval.ir.gate_table import GATES, meaning_of
from peval.ir.nodes import Block, Gate, Instruction, Kernel, Kind, Measure, Module
from peval.ir.sizes import fewest_steps
from peval.ir.walk import census, nested
from peval.operators.make_gate import make_gate
from peval.operators.options import Options, base_name
from peval.passes import Host, PassContext, relabel_wires, rotate_measurements, write_out_tables
from peval.passes.specialize import specialize_module
from peval.pipeline.compilation import Compilation, flat_arguments
from peval.pipeline.pass_runner import new_context

_PLAIN_GATES = (
    "pennylane.ops.qubit",
    "pennylane.ops.identity",
    "pennylane.ops.op_math.controlled_ops",
)
_LONGEST_DEFINITION = 2000
"""A gate that takes more standard gates is decomposed where it stands, and keeps its loops."""


def to_qasm(compilation: Compilation, args: Sequence[Any], version: int, unroll: bool) -> str:
    """The text of a program, with the values of its first arguments. Call it inside a session."""
    check_version(version)
    module, options, is_flat = compilation.module, compilation.options, unroll or version == 2
    limits, written = options.limits, nested(compilation.captured.main.code)
    has_device = any(type(step) is Kernel and step.labels for step in written)
    circuit = circuit_of(
        module, _arguments(module, args), limits, has_device=has_device, is_flat=is_flat
    )
    _check_angles(circuit.module)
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
    return to_text(replace(circuit, module=module), defined, version, is_flat, limits)


def _check_angles(module: Module) -> None:
    for kind, site in census(module).kinds.items():
        if kind.base in GATES and _is_plain(kind) and meaning_of(kind) is None and kind.signature:
            what = f"{kind.name} with a batch of angles, or a complex one"
            raise inexpressible(what, "Give it one real angle.", site)


def _is_plain(kind: Kind) -> bool:
    """Whether it is a gate of PennyLane's own, whose rules treat all wires alike."""
    return kind.base_class.__module__.startswith(_PLAIN_GATES)


def _arguments(module: Module, args: Sequence[Any]) -> list[Value]:
    """A constant for each input that is given a value, and the input itself for each other one."""
    inputs = module.main.inputs
    types = [jax.ShapeDtypeStruct(v.aval.shape, v.aval.dtype) for v in inputs]
    absent = module.in_tree.unflatten(types)
    leaves = (*args, *absent[len(args) :])
    try:
        flat = module.in_tree.flatten_up_to(leaves)
    except (ValueError, TypeError):
        return list(flat_arguments(module, args))  # It says what does not match.
    is_absent = [isinstance(leaf, jax.ShapeDtypeStruct) for leaf in flat]
    filled = [
        np.broadcast_to(np.zeros((), leaf.dtype), leaf.shape) if flag else leaf
        for leaf, flag in zip(flat, is_absent, strict=True)
    ]
    values = flat_arguments(module, module.in_tree.unflatten(filled))
    return [v if flag else x for v, x, flag in zip(inputs, values, is_absent, strict=True)]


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
        given = context.options
        offered = {name: list(rules) for name, rules in given.alt_decomps.items()}
        for name, rule in given.fixed_decomps.items():
            offered.setdefault(name, []).append(rule)
        # A user's rule for one of PennyLane's gates may only be approximate.
        own = {name: rules for name, rules in offered.items() if not hasattr(qml, base_name(name))}
        self._options = _Spellable(
            version=version, gate_set=gate_set, alt_decomps=own, cache=False, limits=self._limits
        )

    def lowered(self, module: Module, defined: Collection[Kind]) -> Module:
        options = replace(self._options, defined=defined)
        if all(map(options.accepts, census(module).kinds)):
            return module
        module = replace(module, main=with_definable_bodies(module.main, self._limits))
        try:
            return specialize_module(module, self._rules, options)
        except PevalError as error:
            if error.code is Code.NO_ROUTE:
                name = error.message.removeprefix("No rule takes ").partition(" to the gates")[0]
                error.message = f"OpenQASM has no gate for {name}, and no rule decomposes it."
                error.fix = "Give it a rule with qml.add_decomps, or a decomposition() method."
            raise

    def definition(self, kind: Kind) -> Block | None:
        """Flat code for a gate on the wires 0, 1 and so on, if one serves for all its angles."""
        meaning = meaning_of(kind)
        if meaning and meaning.is_and and len(meaning.controls) == 2:
            return Block((), _toffoli(meaning.controls))  # A gate cannot measure.
        takes_angles = all(dtype.kind == "f" and not shape for dtype, shape in kind.signature)
        if not (kind.num_wires and takes_angles and _is_plain(kind)):
            return None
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
