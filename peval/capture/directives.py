"""Directives: what a decomposing decorator, or a transform before one, asks for the code under it.

Capture wraps that code in a `Wrapped` instruction, and the `specialize` pass carries it out.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from jax.extend.core import Primitive

from peval.core.errors import Code, PevalError
from peval.core.limits import Limits
from peval.core.values import Cause, Source, Unknown
from peval.ir.nodes import Block, Module, Wrapped
from peval.ir.walk import nested
from peval.operators.catalyst_rules import with_rules
from peval.operators.options import CLIFFORD_T, MEASUREMENTS, Options, parse_options

directive_p = Primitive("directive")

ACCEPT_ALL = Options()
"""Accepts every gate, and so only resolves control flow and modifiers."""


@dataclass(eq=False)
class Directive:
    """A decomposition with these keywords, or else one of PennyLane's circuit optimisations."""

    keywords: Mapping[str, Any]
    transform: Any = None
    rule_names: Mapping[str, Any] | None = None
    """The keywords of `graph_decomposition`, which name rules that the function registers."""

    @property
    def limits(self) -> Limits:
        return self.keywords.get("limits") or Limits()

    @cached_property
    def options(self) -> Options:
        if self.rule_names is not None:
            return parse_options(with_rules(self.keywords, self.rule_names))
        return ACCEPT_ALL if self.transform else parse_options(self.keywords)

    @cached_property
    def without_measurement(self) -> "Directive":
        """The same, but no rule measures unless nothing else reaches the gate set."""
        weights = self.options.gate_set or {}
        if MEASUREMENTS.isdisjoint(weights) or self.rule_names is not None:
            return self
        gate_set = {name: weights[name] for name in weights.keys() - MEASUREMENTS}
        return Directive({**self.keywords, "gate_set": gate_set})

    @cached_property
    def on_own_wires(self) -> "Directive":
        """The same, but `epsilon` implies neither work wires nor measurement.

        PennyLane's devices take a wire for each, which they may lack and which results would show.
        """
        if self.keywords.get("epsilon") is None:
            return self
        gate_set = self.keywords.get("gate_set")
        gate_set = CLIFFORD_T - MEASUREMENTS if gate_set is None else gate_set
        return Directive({"num_work_wires": 0, **self.keywords, "gate_set": gate_set})


def under_directive(directive: Directive, block: Block, allowance: Any = None) -> list[Wrapped]:
    """Code that applies a directive to a block, and defines a new variable for each of its results.

    `allowance` overrides the options' work wires and depth, for code that came out of a rule.
    """
    outputs = tuple(
        Unknown(v.aval, Cause(Source.DIRECTIVE_RESULT, inputs=(v,))) for v in block.results
    )
    params = {"directive": directive, "allowance": allowance}
    return [Wrapped(directive_p, params, False, (), (), block, outputs)]


def directives_in(module: Module) -> list[Directive]:
    """The directives of a captured module, outermost first."""
    wrapped = (i for i in nested(module.main.code) if type(i) is Wrapped)
    return [i.params["directive"] for i in wrapped if i.primitive is directive_p]


def out_of_order(name: str, has_pass: bool = True) -> PevalError:
    """The error for a transform that is set before a decomposition and that peval cannot run."""
    if not has_pass:
        return PevalError(
            Code.TRANSFORM_ORDER,
            f"The transform {name} needs the whole tape, which a captured program does not have.",
            fix="Apply it to a quantum function that only has gates, or to program.tape().",
        )
    return PevalError(
        Code.TRANSFORM_ORDER,
        f"The transform {name} is set to run before the decomposition, but it runs in Catalyst's "
        "compiler, which comes after peval.",
        fix=f"Put @{name} above the decomposing decorator, so that it runs afterwards.",
    )
