"""Specialising a program again, so that the calls which a second decomposition inlines count."""

import warnings

from peval.cache.caching_context import CachingContext
from peval.core.recursion import deep_recursion
from peval.ir.nodes import Body, Call, Module
from peval.operators.options import Options
from peval.pipeline.compilation import Compilation
from peval.pipeline.pass_runner import TO_RESIDUAL, new_context, run_passes
from peval.session import session


class _WithoutLibrary(CachingContext):
    """Stored bodies have no marks."""

    def store(self, options: Options) -> None:
        return None


def with_calls_marked(compilation: Compilation) -> Module:
    """The program, not optimised, with a call that runs nothing for each one that is inlined."""
    options = compilation.options
    context = new_context(options, last="specialize")
    run_directive = context.decomposition.run_directive
    context.decomposition = _WithoutLibrary(options.limits, run_directive, leaves=_mark)
    with deep_recursion(options.limits), session(), warnings.catch_warnings(action="ignore"):
        return run_passes(compilation.captured, context, TO_RESIDUAL)


def _mark(call: Call) -> list[Call]:
    return [Call(Body(call.body.name, (), (), []), (), (), call.origin)]
