"""Unrolls a circuit into gates and measurements, under branches that each test one outcome.

That is all the control flow that version 2 has, and that Qiskit reads of version 3. The code holds
no `Compute`: an angle that depends on an input is written from its history.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from peval.backends.qasm.scalars import GIVE_ARGUMENTS
from peval.backends.qasm.syntax import Inexpressible
from peval.backends.tape import MAX_OPERATORS
from peval.backends.unroller import Unroller
from peval.core.choices.batch_evaluation import evaluate
from peval.core.errors import Code, PevalError, Site
from peval.core.evaluator import Evaluator
from peval.core.limits import Limits
from peval.core.provenance import causes, definitions, history
from peval.core.values import Array, Cause, Compute, Known, Source, Unknown, Value
from peval.ir.classical_code import index
from peval.ir.interpreter import Env, read, read_wires, select
from peval.ir.nodes import Block, Branch, Gate, Instruction, Measure
from peval.ir.sizes import fewest_steps
from peval.ir.unrolling import Demand
from peval.ir.walk import is_allocated, nested

KEEP_ROLLED = "Use version 3, and do not unroll."

_MOST_IN_A_CONDITION = 16
_MOST_IN_A_GATE = 12


def flattened(block: Block, limits: Limits) -> Block:
    _check_size(fewest_steps(block.code), None)
    flattener = _Flattener(Evaluator(limits), Demand(limits))
    code, results = flattener.apart(block, block.inputs, {})
    return Block(block.inputs, code, results)


def not_flat(what: str, fix: str, site: Site | None) -> Inexpressible:
    message = f"Flat OpenQASM, such as version 2, cannot express {what}."
    return Inexpressible(Code.UNSUPPORTED, message, fix, site)


def _check_size(steps: int, site: Site | None) -> None:
    if steps > MAX_OPERATORS:
        message = f"Flat OpenQASM would take more than {MAX_OPERATORS:,} gates and loop steps."
        raise PevalError(Code.LIMIT, message, KEEP_ROLLED, site)


def _arguments_among(roots: Sequence[Unknown]) -> str:
    found = [r.producer for r in roots if isinstance(r.producer, Cause)]
    names = [cause.name for cause in found if cause.source is Source.ARGUMENT]
    return f"the argument {', '.join(names)}" if names else ""


class _Flattener(Unroller):
    def __init__(self, evaluator: Evaluator, demand: Demand) -> None:
        super().__init__(evaluator, demand)
        self._code: list[Instruction] = []
        self._outcomes: dict[Value, int] = {}
        """Each outcome, with its place in time."""

    def emit(self, instruction: Instruction) -> None:
        self._code.append(instruction)

    def apart(
        self, block: Block, inputs: Sequence[Value], env: Env
    ) -> tuple[list[Instruction], tuple[Value, ...]]:
        outer, self._code = self._code, []
        results = self.run(block, inputs, env)
        code, self._code = self._code, outer
        return code, results

    def check_size(self, steps: int, site: Site | None) -> None:
        _check_size(steps, site)

    def unknown_length(self, limits: Sequence[Value], site: Site | None) -> PevalError:
        if arguments := _arguments_among(causes(limits)):
            what = f"a loop whose length depends on {arguments}"
            return not_flat(what, f"{GIVE_ARGUMENTS} Or: {KEEP_ROLLED}", site)
        return not_flat("a loop whose length depends on a measurement", KEEP_ROLLED, site)

    def measure(self, measure: Measure) -> Sequence[Value]:
        if chosen := self._chosen(measure.wires):
            cause = _arguments_among(causes(chosen)) or "another measurement"
            raise not_flat(f"measuring a wire that {cause} chooses", KEEP_ROLLED, measure.site)
        outcomes = super().measure(measure)
        self._outcomes[outcomes[0]] = len(self._outcomes)
        return outcomes

    def gate(self, gate: Gate) -> None:
        self.count(1, gate.site)
        unknown = self._chosen((*gate.params, *gate.wires))
        if not unknown:
            self.emit(gate)
            return
        if arguments := _arguments_among(causes(self._chosen(gate.wires))):
            raise not_flat(f"a wire that {arguments} chooses", GIVE_ARGUMENTS, gate.site)
        outcomes = self._in_order(causes(unknown), _MOST_IN_A_GATE, gate.site)
        behind = history(unknown, lambda v: isinstance(v.producer, Compute)) if outcomes else []
        steps, table = definitions(behind), []
        cases: dict[tuple[object, ...], int] = {}
        for bits in product(map(index, (0, 1)), repeat=len(outcomes)):
            operands = self._operands(gate, steps, dict(zip(outcomes, bits, strict=True)))
            table.append(cases.setdefault(operands, len(cases)))
        arms = [[replace(gate, params=params, wires=wires)] for params, wires in cases]  # type: ignore[arg-type]
        self._code += self._tree(outcomes, np.array(table), arms, gate.site)

    def _operands(self, gate: Gate, steps: Sequence[Compute], env: Env) -> tuple[object, ...]:
        """The gate's parameters and wires, which `steps` compute from the outcomes in `env`."""
        for step in steps:
            results = self.evaluator.apply(step.primitive, step.params, read(env, step.inputs))
            env.update(zip(step.outputs, results, strict=True))
        return read(env, gate.params), read_wires(env, gate.wires)

    def branch(self, branch: Branch, env: Env) -> Sequence[Value]:
        (selector,) = read(env, [branch.selector])
        if isinstance(selector, Known):
            return self.run(branch.arms[int(selector.value)], (), env)
        roots = causes([selector])
        if arguments := _arguments_among(roots):
            what = f"a branch on {arguments}"
            raise not_flat(what, f"{GIVE_ARGUMENTS} Or: {KEEP_ROLLED}", branch.site)
        if not all(root in self._outcomes for root in roots):
            raise not_flat("a branch on a callback", "Leave the callback out.", branch.site)
        arms, columns, fresh = [], [], []
        for arm in branch.arms:
            first = len(self._outcomes)
            code, results = self.apart(arm, (), env)
            arms.append(code)
            columns.append(results)
            fresh.append(range(first, len(self._outcomes)))
        self._code += self._decided(selector, arms, branch.site)
        return [self._joined(selector, options, fresh) for options in zip(*columns, strict=True)]

    def _decided(
        self, selector: Unknown, arms: Sequence[Sequence[Instruction]], site: Site | None
    ) -> Sequence[Instruction]:
        """Code that runs `arms[selector]`. Each term of an `and` is tested alone, in turn."""
        is_and = (
            isinstance(selector.producer, Compute) and selector.producer.primitive.name == "and"
        )
        terms = selector.producer.inputs if is_and and selector.aval.dtype == bool else ()
        if terms and all(isinstance(term, Unknown) for term in terms):
            first, second = terms
            if set(causes([first])).isdisjoint(causes([second])):
                return self._decided(first, [arms[0], self._decided(second, arms, site)], site)  # type: ignore[arg-type]
        outcomes = self._in_order(causes([selector]), _MOST_IN_A_CONDITION, site)
        bits = np.indices((2,) * len(outcomes)).reshape(len(outcomes), -1)
        (table,) = evaluate([selector], dict(zip(outcomes, bits, strict=True)))
        return self._tree(outcomes, table.astype(int), arms, site)

    def _joined(self, selector: Value, options: Sequence[Value], fresh: Sequence[range]) -> Value:
        """A bit that one arm measures into is 0 where another arm runs, so it needs no choice."""
        others = [
            (option, measured)
            for option, measured in zip(options, fresh, strict=True)
            if not isinstance(option, Known) or option.value.any()
        ]
        if len(others) == 1:
            ((option, measured),) = others
            if (outcome := outcome_behind(option)) and self._outcomes[outcome] in measured:
                return option
        return self.evaluator.trace(select, selector, *options)

    def _tree(
        self,
        outcomes: Sequence[Unknown],
        table: Array,
        arms: Sequence[Sequence[Instruction]],
        site: Site | None,
    ) -> Sequence[Instruction]:
        """Code that runs `arms[table[k]]`, where the outcomes are the bits of k, highest first."""
        if (table == table[0]).all():
            arm = arms[table[0]]
            self.count(sum(1 for _ in nested(arm)) - 1 if arm else 0, site)
            return arm
        halves = np.split(table, 2)
        if np.array_equal(halves[0], halves[1]):
            return self._tree(outcomes[1:], halves[0], arms, site)
        self.count(1, site)
        blocks = tuple(Block((), self._tree(outcomes[1:], half, arms, site)) for half in halves)
        return [Branch(outcomes[0], blocks, site=site)] if any(b.code for b in blocks) else []

    def _chosen(self, operands: Sequence[object]) -> list[Unknown]:
        return [v for v in operands if isinstance(v, Unknown) and not is_allocated(v)]

    def _in_order(self, roots: Sequence[Unknown], most: int, site: Site | None) -> list[Unknown]:
        outcomes = sorted((r for r in roots if r in self._outcomes), key=self._outcomes.__getitem__)
        if len(outcomes) > most:
            what = f"a gate that depends on {len(outcomes)} outcomes, or on more than {most}"
            raise not_flat(what, KEEP_ROLLED, site)
        return outcomes


def outcome_behind(value: Value) -> Unknown | None:
    """The outcome of a measurement that a scalar always equals, in whatever type."""
    if not isinstance(value, Unknown) or value.aval.shape:
        return None
    match causes([value]):
        case [Unknown(producer=Cause(source=Source.MEASUREMENT)) as root]:
            between = definitions(history([value], lambda variable: variable is not root))
            if all(step.pure for step in between):
                (bits,) = evaluate([value], {root: np.arange(2)})
                return root if bits.tolist() == [0, 1] else None
    return None
