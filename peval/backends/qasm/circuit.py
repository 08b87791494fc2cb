"""The one circuit of a program: its QNode's code, with the given arguments put in.

Terminal measurements have no form in OpenQASM, except that samples of wires become measurements.
"""

import warnings
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import jax
import numpy as np

from peval.backends.qasm.arrays import indices
from peval.backends.qasm.register import register_for, widened
from peval.backends.qasm.syntax import inexpressible
from peval.backends.unroller import CallbackInterpreter
from peval.capture.transforms import transform_name
from peval.core.errors import PevalWarning
from peval.core.evaluator import Evaluator
from peval.core.limits import Limits
from peval.core.provenance import causes
from peval.core.values import Cause, Compute, Known, Source, Unknown, Value
from peval.ir.classical_code import INDEX
from peval.ir.interpreter import Env
from peval.ir.nodes import Block, Instruction, Kernel, Measure, Module, Readout, Wire, Wrapped
from peval.ir.unrolling import Demand
from peval.ir.walk import prune, rewrite_blocks
from peval.operators.make_gate import make_gate

_ONE_CIRCUIT = "Specialise the QNode alone, and export that."
_TO_Z = {"X": [("Hadamard", False)], "Y": [("S", True), ("Hadamard", False)], "Z": []}
"""The gates that turn a Pauli into Z: the name of each, and whether it is inverted."""


class Output(NamedTuple):
    """A classical variable that the program returns."""

    name: str
    size: int | None
    """Absent for a scalar."""


@dataclass(frozen=True)
class Circuit:
    """What one OpenQASM text describes."""

    module: Module
    """It has no kernel. It takes the arguments that were not given, and gives the outputs."""
    labels: tuple[Hashable, ...]
    """The wire that each qubit of the register stands for, before any that are allocated."""
    outputs: tuple[Output, ...]
    """Each takes the next of the module's results, which are scalars."""
    remarks: tuple[str, ...]
    """Sentences on what the text leaves out."""

    def results(self) -> Iterator[tuple[Output, Sequence[Value]]]:
        values = iter(self.module.main.results)
        for output in self.outputs:
            yield output, [next(values) for _ in range(1 if output.size is None else output.size)]

    def with_main(self, main: Block) -> "Circuit":
        return replace(self, module=replace(self.module, main=main))

    def with_outputs(self, named: Sequence[tuple[Output, Sequence[Value]]]) -> "Circuit":
        main, results = self.module.main, tuple(value for _, values in named for value in values)
        circuit = self.with_main(Block(main.inputs, prune(main.code, results), results))
        return replace(circuit, outputs=tuple(output for output, _ in named))


def circuit_of(
    module: Module, arguments: Sequence[Value], limits: Limits, *, has_device: bool, is_flat: bool
) -> Circuit:
    """`arguments` has a constant for each input that is given, and else the input itself."""
    opener = _Opener(Evaluator(limits), Demand(limits))
    with opener.evaluator.scope() as code:
        returned = opener.run(module.main, arguments, {})
        labels = opener.labels if has_device else widened(opener.labels, code, is_flat)
        named = [*opener.outputs(module.out_tree.unflatten(returned)), *opener.samples(labels)]
    remarks = [f"The program returns the {what}." for what in opener.unread]
    circuit = Circuit(module, register_for(labels), (), tuple(remarks))
    inputs = tuple(value for value in arguments if isinstance(value, Unknown))
    return circuit.with_main(Block(inputs, code)).with_outputs(named)


class _Opener(CallbackInterpreter):
    def __init__(self, evaluator: Evaluator, demand: Demand) -> None:
        super().__init__(evaluator, demand)
        self.labels: Sequence[Hashable] = ()
        self.unread: dict[str, None] = {}
        self._kernels = self._depth = 0
        self._read: set[Value] = set()
        self._sampled: list[tuple[Sequence[Wire], Sequence[Value]]] = []
        """The wires, or else the outcomes, of each sample. With neither it is of all wires."""

    def nest(self, block: Block, inputs: Sequence[Any], env: Env) -> Block:
        self._depth += 1
        try:
            return super().nest(block, inputs, env)
        finally:
            self._depth -= 1

    def kernel(self, kernel: Kernel, env: Env) -> Sequence[Value]:
        self._kernels += 1
        if self._kernels > 1 or self._depth:
            what = "a workflow that may run more than one circuit"
            raise inexpressible(what, _ONE_CIRCUIT, kernel.site)
        _check_later_transforms(kernel)
        self.labels = kernel.labels
        return self.run(kernel.block, (), env)

    def wrapped(self, wrapped: Wrapped, env: Env) -> Sequence[Value]:
        raise inexpressible("a derivative", _ONE_CIRCUIT, wrapped.site)

    def readout(self, readout: Readout) -> Sequence[Value]:
        statistic = readout.statistic
        outcomes = [readout.params[place] for place in statistic.outcomes]
        if statistic.name in ("sample", "counts") and not statistic.terms and not self._depth:
            self._sampled.append((readout.wires, outcomes))
        else:
            self.unread[f"{statistic.name} of {'outcomes' if outcomes else 'this circuit'}"] = None
            if outcomes:
                self.emit(readout)  # It keeps them from being dropped.
        cause = Cause(Source.MEASUREMENT, site=readout.site)
        results = [Unknown(output.aval, cause) for output in readout.outputs]
        self._read.update(results)
        return results

    def _evaluate(self, instruction: Instruction, block: Block, env: Env) -> Sequence[Value]:
        if isinstance(instruction, Compute) and not instruction.outputs:
            return ()  # Such as a debugging print.
        return super()._evaluate(instruction, block, env)

    def samples(self, labels: Sequence[Wire]) -> Iterator[tuple[Output, Sequence[Value]]]:
        """One register for each sample. A wire is measured once, however many it is in."""
        template = (Unknown(INDEX, Cause(Source.MEASUREMENT)),)
        measured: dict[Wire, Value] = {}
        for wires, outcomes in self._sampled:
            wires = () if outcomes else wires or labels
            for wire in (wire for wire in wires if wire not in measured):
                (measured[wire],) = self.measure(Measure((wire,), template))
            bits = outcomes or [measured[wire] for wire in wires]
            yield Output("samples", len(bits)), bits

    def outputs(self, returned: Any) -> Iterator[tuple[Output, Sequence[Value]]]:
        """Each entry of a returned dict, or else what is returned, if outcomes decide it."""
        is_named = isinstance(returned, Mapping)
        for name, entry in returned.items() if is_named else [("result", returned)]:
            leaves = [v for v in jax.tree.leaves(entry) if self._read.isdisjoint(causes([v]))]
            sources = {root.producer.source for root in causes(leaves)}  # type: ignore[union-attr]
            if leaves and (is_named or Source.MEASUREMENT in sources):
                values = [element for leaf in leaves for element in self._elements(leaf)]
                is_scalar = isinstance(entry, Known | Unknown) and not entry.aval.shape
                if values:
                    yield Output(str(name), None if is_scalar else len(values)), values

    def _elements(self, value: Value) -> list[Value]:
        if not value.aval.shape:
            return [value]
        places = range(len(indices(value.aval.shape)))
        return [self.evaluator.trace(_element, value, Known(np.array(i))) for i in places]


def _check_later_transforms(kernel: Kernel) -> None:
    """They would run after peval. One on tapes may change what the circuit does, and a pass not."""
    for transform in () if kernel.qnode is None else kernel.qnode.compile_pipeline:
        name = transform_name(transform)
        if not transform.pass_name:
            fix = "Apply it to program.tape(), and specialise that tape."
            raise inexpressible(f"the transform {name}, which runs after peval", fix, kernel.site)
        message = f"The OpenQASM text is the circuit before {name}, which is left for Catalyst."
        warnings.warn(message, PevalWarning, stacklevel=2)


def _element(array: Any, place: Any) -> Any:
    return array.ravel()[place]


def with_plain_measurements(module: Module) -> Module:
    """Each measurement of a Pauli word as that of one wire, between gates that undo each other."""

    def rewrite(block: Block) -> Block:
        code: list[Instruction] = []
        for step in block.code:
            is_pauli = type(step) is Measure and step.pauli_word
            code += _around_one_wire(step) if is_pauli else [step]  # type: ignore[arg-type]
        return replace(block, code=code)

    return rewrite_blocks(module, rewrite)


def _around_one_wire(measure: Measure) -> list[Instruction]:
    wires, factors = measure.wires, zip(measure.wires, measure.pauli_word or "", strict=True)
    steps = [(name, [wire], flag) for wire, pauli in factors for name, flag in _TO_Z[pauli]]
    steps += [("CNOT", list(pair), False) for pair in pairwise(wires)]
    return [
        *(make_gate(name, on, measure.origin, adjoint=flag) for name, on, flag in steps),
        replace(measure, wires=(wires[-1],), pauli_word=None),
        *(make_gate(name, on, measure.origin) for name, on, _ in reversed(steps)),
    ]
