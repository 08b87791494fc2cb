"""Running the passes in their order. With `PEVAL_VERIFY_IR=1`, the IR is verified after each."""

import os
from collections.abc import Sequence
from functools import partial
from importlib import import_module

from peval.ir.nodes import Module
from peval.ir.verifier import verify_pass
from peval.operators.options import Options
from peval.passes import Host, Pass, PassContext
from peval.passes.specialize import new_decomposition
from peval.pipeline.order import ORDER, PASS_NAMES, SYNTHESIS, Group
from peval.progress.stages import show_count, stage

TO_RESIDUAL = Group.SPECIALIZE | Group.RESIDUAL
"""From a captured module to the specialised program. `specialize` runs `OPTIMIZE` as it goes."""
TO_CATALYST = Group.DEVICE | Group.LAYOUT
"""From there to code that Catalyst can run."""

_PASSES: dict[str, Pass] = {name: import_module(f"peval.passes.{name}").run for name in PASS_NAMES}


def new_context(options: Options, host: Host | None = None, last: str | None = None) -> PassContext:
    """The context of one compilation. It optimises with no pass that comes after `last`."""
    optimize = partial(_optimize, _names(Group.OPTIMIZE, last))
    decomposition = new_decomposition(options.limits, optimize)
    show_count(decomposition.counts)
    return PassContext(options, decomposition, host)


def run_passes(
    module: Module, context: PassContext, groups: Group, last: str | None = None
) -> Module:
    """The module after these groups' passes, up to `last`. All but `LAYOUT` need a session."""
    return _run(_names(groups, last), module, context)


def _names(groups: Group, last: str | None) -> list[str]:
    reached = PASS_NAMES[: PASS_NAMES.index(last) + 1] if last else PASS_NAMES
    return [name for group in ORDER if group in groups for name in ORDER[group] if name in reached]


def _optimize(names: Sequence[str], module: Module, context: PassContext) -> Module:
    wanted = [name for name in names if context.options.optimize or name == SYNTHESIS]
    return _run(wanted, module, context)


def _run(names: Sequence[str], module: Module, context: PassContext) -> Module:
    for name in names:
        with stage(name):
            before, module = module, _PASSES[name](module, context)
        if module is not before:
            context.decomposition.changed_by.add(name)
            if os.environ.get("PEVAL_VERIFY_IR") == "1":
                verify_pass(name, before, module)
    return module
