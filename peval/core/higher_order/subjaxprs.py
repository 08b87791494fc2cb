"""The jaxprs inside control flow, specialised in a scope of their own."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from jax.extend.core import ClosedJaxpr, Jaxpr

from peval.core.builder import Builder
from peval.core.errors import Site
from peval.core.jaxprs import captured, to_jaxpr
from peval.core.values import Compute, Unknown, Value

Values = Sequence[Value]


@dataclass
class Subjaxpr:
    """The residual of an inner jaxpr. It reads outer values directly, and not as arguments."""

    code: list[Compute]
    results: list[Value]

    @staticmethod
    def of(
        evaluator: Builder,
        jaxpr: ClosedJaxpr | Jaxpr,
        args: Values,
        site: Site | None,
        *,
        closed: bool = False,
    ) -> Subjaxpr:
        with evaluator.scope(closed=closed) as code:
            results = evaluator.run(jaxpr, args, site)
            outvars = jaxpr.outvars if isinstance(jaxpr, Jaxpr) else jaxpr.jaxpr.outvars
            pairs = zip(results, outvars, strict=True)
            return Subjaxpr(code, [evaluator.conform(result, var.aval) for result, var in pairs])

    @property
    def pure(self) -> bool:
        return all(compute.pure for compute in self.code)

    def only(self, positions: Sequence[int]) -> Subjaxpr:
        """The same code with only the results at these positions."""
        return Subjaxpr(self.code, [self.results[position] for position in positions])

    def captured(self, inputs: Sequence[Unknown] = ()) -> list[Value]:
        return captured(inputs, self.code, self.results)

    def jaxpr(self, inputs: Values) -> ClosedJaxpr:
        return to_jaxpr(inputs, self.code, self.results)


def merged(
    resolved: Sequence[Value | None], positions: Sequence[int], outputs: Values
) -> list[Value]:
    """The resolved results, with an equation's outputs put in at the remaining positions."""
    computed = dict(zip(positions, outputs, strict=True))
    return [computed[k] if value is None else value for k, value in enumerate(resolved)]


def unresolved(resolved: Sequence[Value | None]) -> list[int]:
    """The positions of the results that the residual equation must still compute."""
    return [position for position, value in enumerate(resolved) if value is None]
