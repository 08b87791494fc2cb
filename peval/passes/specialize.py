"""Carry out each directive: replace its gates by calls of rules specialised to the known values.

What comes out has no directive and no `Region`, and each directive's gates are in its gate set.
"""

import warnings
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import jax.numpy as jnp

from peval.cache.caching_context import CachingContext, saving
from peval.cache.parallel import prefetch
from peval.capture.directives import ACCEPT_ALL, Directive, directives_in
from peval.capture.program_start import IS_FIRST, with_starts_marked
from peval.core.errors import Code, PevalError, PevalWarning, Site
from peval.core.limits import Limits
from peval.core.values import Value
from peval.decomposition.idle_wires import IdleWires
from peval.decomposition.requests import Allowance
from peval.decomposition.specializer import Context, Specializer
from peval.decomposition.unaffordable_rules import shortfalls_in
from peval.ir.interpreter import Env
from peval.ir.nodes import Block, Module, Wrapped
from peval.ir.walk import free_variables
from peval.operators.options import Options
from peval.passes import Pass, PassContext
from peval.passes.infer_device import with_wires_of
from peval.synthesis.stages import with_rotations_deferred
from peval.transforms.run_on_block import apply_transform

PORTION = "portion"
"""A parameter of a directive on PennyLane's operators, with capture off: its part of `epsilon`."""

_UNLIMITED_TRIES = 64
"""How many work wires `minimize_work_wires` tries one by one, where any number is allowed."""


def run(module: Module, context: PassContext) -> Module:
    labels = context.host.labels if context.host else None
    if any(directive.keywords.get("qubits_initially_zero") for directive in directives_in(module)):
        is_start = context.host is None or context.host.starts_in_zero
        module = replace(module, main=with_starts_marked(module.main, is_start))
    return specialize_module(module, context.decomposition, labels=labels or ())


def new_decomposition(limits: Limits, optimize: Pass) -> CachingContext:
    """An empty set of specialised rules. `optimize` runs on the code of a directive that asks."""
    return CachingContext(limits, partial(_run_directive, optimize))


def specialize_module(
    module: Module, context: Context, options: Options = ACCEPT_ALL, labels: Sequence[Hashable] = ()
) -> Module:
    """Carry out the directives, and then take what remains to the gate set of `options`.

    `labels` are the device's wires, if the module is the function of a QNode.
    """

    def attempt(context: Context) -> Block:
        specializer = _specializer(context, options)
        specializer.idle = IdleWires(labels, is_device=bool(labels))
        return specializer.nest(module.main, module.main.inputs, {})

    if any(directive.options.executor is not None for directive in directives_in(module)):
        prefetch(context, attempt)
    main = attempt(context)
    notes = [_limit_note(context.limits, name, site) for name, site in context.demand.stopped]
    context.demand.stopped.clear()
    for note in notes:
        warnings.warn(note, PevalWarning, stacklevel=2)
    return replace(module, main=main, notes=(*module.notes, *notes, *context.notes))


def _limit_note(limits: Limits, name: str, site: Site | None) -> str:
    where = f" at {site}" if site else ""
    return (
        f"The limit {name}={getattr(limits, name)} kept a value unknown{where}, so the generic "
        f"circuit is used. Pass limits=peval.Limits({name}=...) to raise it."
    )


def _specializer(context: Context, options: Options, outer: Any = None) -> Specializer:
    allowance = Allowance(options.num_work_wires, options.max_expansion)
    demand = outer.demand if outer else context.demand
    return Specializer(context, context.expander(options), allowance, demand)


def _run_directive(
    optimize: Pass, outer: Specializer, wrapped: Wrapped, env: Env
) -> Sequence[Value]:
    directive: Directive = wrapped.params["directive"]
    if outer.modifiers:  # A measurement has no adjoint, and takes no control.
        directive = directive.without_measurement
    options = with_rotations_deferred(directive.options, outer.context)
    inner = _specializer(outer.context, options, outer)
    inner.allowance = wrapped.params["allowance"] or inner.allowance
    if outer.idle.is_device and not outer.modifiers:
        inner.idle = outer.idle
    elif inner.may_borrow:
        inner.idle = IdleWires.named_in(wrapped.block)
    with saving(inner.expander):
        block = _with_fewest_work_wires(inner, lambda: inner.nest(wrapped.block, (), env))
    for shortfall in shortfalls_in(block) if options.fixed_decomps else ():
        shortfall.warn()
    if directive.transform:
        block = apply_transform(directive.transform, block, outer.evaluator, outer.context.leaves)
    if options.optimize or options.epsilon:
        part = Module("part", replace(block, inputs=tuple(free_variables(block))))
        context = PassContext(options, outer.context, starts_in_zero=IS_FIRST in wrapped.params)
        context.epsilon = options.epsilon and options.epsilon * wrapped.params.get(PORTION, 1.0)
        context.keeps_wires = _reason_to_keep_wires(part, wrapped, options)
        with saving(inner.expander):
            main = optimize(part, context).main
        outer.context.unoptimized.append(part.main)
        block = replace(with_wires_of(part.main, main, outer.idle.is_device), inputs=())
    if options.qubits_initially_zero and not options.optimize:
        message = "qubits_initially_zero has no effect without optimize=True."
        warnings.warn(message, PevalWarning, stacklevel=2)
    if outer.expander.options is ACCEPT_ALL and not outer.modifiers:
        outer.evaluator.code.extend(block.code)
        return block.results
    return outer.run(block, (), {})


def _reason_to_keep_wires(part: Module, wrapped: Wrapped, options: Options) -> str:
    """Under `epsilon` there is none: the user has asked for a fault-tolerant circuit."""
    if options.epsilon:
        return ""
    if PORTION in wrapped.params:
        return "PennyLane's device may have no wire to spare"
    has_floats = any(jnp.issubdtype(v.aval.dtype, jnp.inexact) for v in part.main.inputs)
    return "Catalyst cannot differentiate a circuit that allocates" if has_floats else ""


def _with_fewest_work_wires(inner: Specializer, attempt: Callable[[], Block]) -> Block:
    """Of the attempts that leave out the fewest fixed rules, the one with the fewest wires."""
    options, allowed, idle = inner.expander.options, inner.allowance, inner.idle
    if not options.minimize_work_wires:
        return attempt()
    most = _UNLIMITED_TRIES if options.num_work_wires is None else options.num_work_wires
    found: list[Block] = []
    for allowance in [*(allowed._replace(work_wires=count) for count in range(most)), allowed]:
        inner.allowance = allowance
        # Borrowing would save a wire at the cost of more gates than without `optimize`.
        inner.idle = idle if allowance is allowed else IdleWires()
        try:
            found.append(attempt())
        except PevalError as error:
            is_last_chance = allowance is allowed and not found
            if is_last_chance or error.code not in (Code.NO_ROUTE, Code.RULE_CYCLE):
                raise
        if found and not shortfalls_in(found[-1]):
            break
    return min(found, key=lambda block: len(shortfalls_in(block)))
