"""The work of `peval.decompose` on a plxpr: a plxpr goes in, and a decomposed one comes out."""

from collections.abc import Mapping
from typing import Any

from jax.extend.core import ClosedJaxpr

from peval.backends.plxpr import to_plxpr
from peval.capture.directives import Directive
from peval.core.frame_stack import in_one_stack_chunk
from peval.core.recursion import deep_recursion
from peval.pipeline.decorate import Decoration, lowered
from peval.pipeline.subjects import plxpr_function, types_of
from peval.progress.stages import stage


@in_one_stack_chunk
def decompose_plxpr(plxpr: ClosedJaxpr, keywords: Mapping[str, Any]) -> ClosedJaxpr:
    """The plxpr that the function would have had under `peval.decompose`."""
    directive, types = Directive(keywords), types_of(plxpr)
    function = plxpr_function(plxpr, len(types))
    with stage("writing the plxpr"), deep_recursion(directive.limits):
        module, inputs = lowered(Decoration(function, (directive,)), function, types, {})
        return to_plxpr(module, inputs[len(types) :])
