"""Specialising PennyLane's own rules ahead of time, for `peval rules build`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pennylane as qml

from peval.cache.caching_context import CachingContext
from peval.capture.directives import Directive, under_directive
from peval.core.errors import Code, PevalError
from peval.core.values import Cause, Source, Unknown
from peval.ir.nodes import Block, Gate, Module
from peval.ir.walk import bodies
from peval.operators import _pennylane as private
from peval.operators.kinds import split
from peval.operators.options import base_name, gate_name
from peval.pipeline.order import Group
from peval.pipeline.pass_runner import new_context, run_passes
from peval.session import session


def _registers(*sizes: int) -> list[range]:
    return [range(*ends) for ends in pairwise(accumulate(sizes, initial=0))]


SIZED: dict[str, Callable[[int], Any]] = {
    "AngleEmbedding": lambda n: qml.AngleEmbedding(np.zeros(n), range(n)),
    "BasisState": lambda n: qml.BasisState(np.zeros(n, int), range(n)),
    "CosineWindow": lambda n: qml.CosineWindow(range(n)),
    "GlobalPhase": lambda n: qml.GlobalPhase(0.0, range(n)),
    "GroverOperator": lambda n: qml.GroverOperator(range(n)),
    "Identity": lambda n: qml.Identity(range(n)),
    "MultiControlledX": lambda n: qml.MultiControlledX(range(n)),
    "MultiRZ": lambda n: qml.MultiRZ(0.0, range(n)),
    "OutAdder": lambda n: qml.OutAdder(*_registers(n, n, n)),
    "OutMultiplier": lambda n: qml.OutMultiplier(*_registers(n, n, n)),
    "QFT": lambda n: qml.QFT(range(n)),
    "SemiAdder": lambda n: qml.SemiAdder(*_registers(n, n, n - 1)),
}
"""The operators that a size fixes: that of each register, or else the number of wires."""

_ARGUMENT = Cause(Source.ARGUMENT, "a parameter")


@dataclass(frozen=True)
class Job:
    """One operator to specialise, at one size."""

    name: str
    """As in PennyLane's registry of rules, such as `Adjoint(T)`."""
    size: int | None = None

    def __str__(self) -> str:
        return self.name if self.size is None else f"{self.name}:{self.size}"


def plan(operators: Sequence[tuple[str, Sequence[int]]], sizes: Sequence[int]) -> list[Job]:
    """The jobs for these operators with their own sizes, or else for all that have rules."""
    every = [(name, ()) for name in sorted(private.registered_rules())]
    jobs = []
    for name, own in [(gate_name(name), own) for name, own in operators] or every:
        if base_name(name) in SIZED:
            jobs += [Job(name, size) for size in own or sizes]
        elif own:
            fix = f"These take one: {', '.join(SIZED)}."
            raise PevalError(Code.BAD_ARGUMENT, f"{name} does not take a size.", fix)
        else:
            jobs.append(Job(name))
    return list(dict.fromkeys(jobs))


class Builder:
    """Specialises jobs as a program would, with run-time parameters, and so fills the library."""

    def __init__(self, keywords: dict[str, Any]) -> None:
        self._directive = Directive(keywords)
        self._context = new_context(self._directive.options)
        self._used: set[tuple[str, str]] = set()
        self._unstored: dict[tuple[str, str], str] = {}
        self._skipped: dict[Job, str] = {}
        self.built: list[Job] = []
        self.failed: list[Job] = []
        """The jobs that were skipped for another reason than that there was nothing to do."""

    @property
    def retraces(self) -> int:
        return self._context.decomposition.counts.retraces

    @property
    def is_stored(self) -> bool:
        decomposition = self._context.decomposition
        assert isinstance(decomposition, CachingContext)
        return all(store.takes_writes for store in decomposition.stores.values())

    def build(self, job: Job) -> None:
        with session():
            try:
                gates = _gates(job)
                if self._directive.options.accepts(gates[0].kind):
                    self._skipped[job] = "the operator is in the gate set"
                    return
                for gate in gates:
                    self._specialise(gate)
                self.built.append(job)
            except PevalError as error:
                if error.code is Code.BAD_OPTION:
                    raise
                self._skipped[job] = _shortened(error)
                self.failed.append(job)

    def skipped(self) -> Iterator[tuple[str, list[str], str]]:
        """Each operator with rules that are not in the library, their names, and why."""
        registered = private.registered_rules()
        for job, reason in self._skipped.items():
            yield str(job), [rule.name for rule in registered.get(job.name, ())], reason
        for name in dict.fromkeys(job.name for job in self.built):
            rules = [rule.name for rule in registered.get(name, ())]
            if unused := [rule for rule in rules if (name, rule) not in self._used]:
                yield name, unused, "another rule is cheaper, or this one does not apply"
        for (name, rule), note in self._unstored.items():
            yield name, [rule], note

    def _specialise(self, gate: Gate) -> None:
        inputs = tuple(value for value in gate.params if isinstance(value, Unknown))
        main = Block(inputs, under_directive(self._directive, Block((), [gate])))
        module = run_passes(Module(gate.kind.name, main), self._context, Group.SPECIALIZE)
        for decision in [body.decision for body in bodies(module.main.code) if body.decision]:
            rule = private.to_name(decision.kind.name), decision.rule
            self._used.add(rule)
            self._unstored.update((rule, n) for n in decision.notes if n.startswith("Not stored"))


def _gates(job: Job) -> list[Gate]:
    """The operator with Python floats for its angles, and with array elements, which differ."""
    try:
        kind, params, wires = split(_operator(job.name, job.size))
    except PevalError:
        raise
    except Exception as error:
        raise PevalError(Code.BAD_ARGUMENT, f"PennyLane cannot make it: {error}") from error
    variants = {
        tuple(v.aval.update(weak_type=weak and not v.aval.shape) for v in params): None
        for weak in (True, False)
    }
    return [
        Gate(kind, tuple(Unknown(aval, _ARGUMENT) for aval in avals), wires) for avals in variants
    ]


def _operator(name: str, size: int | None) -> Any:
    modifier, bracket, inner = name.partition("(")
    if bracket and modifier == "Pow":
        raise PevalError(Code.UNSUPPORTED, "its circuit depends on the exponent")
    if bracket:
        base = _operator(inner[:-1], size)
        controlled = partial(qml.ctrl, control=max(base.wires, default=0) + 1)
        return qml.adjoint(base) if modifier == "Adjoint" else controlled(base)
    if size is not None:
        return SIZED[name](size)
    cls: Any = next((c for c in private.operator_classes() if c.__name__ == name), None)
    wires, params = getattr(cls, "num_wires", None), getattr(cls, "num_params", None)
    ranks = getattr(cls, "ndim_params", ())
    if not (isinstance(wires, int) and isinstance(params, int)) or (
        isinstance(ranks, tuple) and any(ranks)
    ):
        raise PevalError(Code.UNSUPPORTED, "it needs more than a size, which only a program gives")
    return cls(*[0.0] * params, wires=range(wires))


def _shortened(error: PevalError) -> str:
    """The message, without the gate set that every line of a report would repeat."""
    if error.code is Code.NO_ROUTE:
        return f"{error.message.partition(' to the gates')[0]} to the gate set"
    return error.message.rstrip(".")
