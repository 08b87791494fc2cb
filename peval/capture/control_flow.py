"""Capturing PennyLane's `for_loop`, `while_loop` and `cond` as `Loop`, `While` and `Branch`.

A loop is kept only if one trace of its body holds for every step. Otherwise it is unrolled.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import count
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.core import ShapedArray
from pennylane.queuing import QueuingManager

from peval.capture.jax_trace import is_traced
from peval.capture.modifier_queue import ModifierQueue, dequeue_operators, is_operator
from peval.capture.operator_queue import Capture
from peval.capture.readouts import read_out_now
from peval.capture.side_effects import BranchEffects, LoopEffects, Trace, TracedLoop
from peval.core.errors import Code, PevalError
from peval.core.intervals import size
from peval.core.recursion import TooDeep
from peval.core.values import Cause, Known, Source, Unknown, Value
from peval.introspection.placeholders import LABEL_TYPES
from peval.introspection.source_lines import is_autograph_module, user_site
from peval.introspection.unsettled_state import SideEffect
from peval.ir.classical_code import INDEX, index, index_domain, known_range
from peval.ir.nodes import Block, Branch, Loop, While

_ARRAYS = (bool, int, float, complex, np.ndarray, np.generic, jax.Array)
_FAILURES = "_peval_failed_loops"
_MOST_RETRIED = 11
"""How many nested loops may be unrolled after one and the same error, before it is final."""
_Check = Callable[[Trace], TracedLoop]


class _Body:
    """A loop's body, which gives its carries as a tuple.

    Under capture a body may return its one carry inside a tuple, and the loop then does so too.
    """

    def __init__(self, function: Callable[..., Any], state: Sequence[Any]) -> None:
        self._function = function
        self._state = state
        # Autograph's always does, which must be known for a loop of no steps.
        is_autographs = is_autograph_module(getattr(function, "__module__", ""))
        self._is_wrapped = is_autographs and len(state) == 1 and not _is_sequence(state[0])

    def __call__(self, *args: Any) -> tuple[Any, ...]:
        returned, count = self._function(*args), len(self._state)
        self._is_wrapped = count == 1 and _holds_one_like(returned, args[-1])
        return tuple(returned) if count > 1 or self._is_wrapped else (returned,) * count

    def result(self, state: Sequence[Any]) -> Any:
        """The final carries, as the loop returns them."""
        return state[0] if len(state) == 1 and not self._is_wrapped else tuple(state)


def _is_sequence(item: Any) -> bool:
    return type(item) in (tuple, list)


def _holds_one_like(returned: Any, carry: Any) -> bool:
    if not _is_sequence(returned) or len(returned) != 1:
        return False
    if not _is_sequence(carry):
        return True
    return len(carry) != 1 and _is_sequence(returned[0]) and len(returned[0]) == len(carry)


def _typed_like(item: Any, model: Any) -> Any:
    """The item with lists and tuples where the model has them. Capture does not tell them apart."""
    if _is_sequence(item) and _is_sequence(model) and len(item) == len(model):
        return type(model)(map(_typed_like, item, model))
    return item


def for_loop(capture: Capture, loop: Any, *state: Any) -> Any:
    """Emit a `Loop`, or unroll it if its body cannot be traced. Gives the final carries."""
    body = _Body(loop.body_fn, state)
    limits = [_as_index(capture, limit) for limit in (loop.start, loop.stop, loop.step)]
    if isinstance(limits[2], Known) and not limits[2].value:
        raise PevalError(Code.BAD_ARGUMENT, "A loop's step is 0.", "Use another.", user_site())
    steps = known_range(*limits)
    length = None if steps is None else size(steps)
    unrolls = length is not None and length <= capture.evaluator.limits.unroll
    problem = None
    if not unrolls or (length not in (0, 1) and _keeps_loops(capture)):
        effects = LoopEffects(capture, loop.body_fn)
        check = partial(effects.checked, steps=length, unrolls=unrolls)
        try:
            build = partial(_rolled_for, capture, limits, body, state, effects, check)
            return capture.structured(build)
        except Exception as error:
            # The body needs a real index, to read a Python list for example.
            if steps is None or _is_final(error) or (type(error) is SideEffect and not unrolls):
                raise
            if not unrolls:
                raise _too_long(capture, error) from error
            problem = error
        effects.undo()
    assert steps is not None
    capture.repeats += len(steps) if problem else 0
    with _counting_failures(problem):
        for step in steps:
            state = body(step, *state)
    return body.result(state)


def while_loop(capture: Capture, loop: Any, *state: Any) -> Any:
    """Emit a `While`, or unroll it while its condition is known. Gives the final carries."""
    body = _Body(loop.body_fn, state)

    def rolled(effects: LoopEffects, unrolls: bool) -> Any:
        check = partial(effects.checked, steps=None, unrolls=unrolls)
        build = partial(_rolled_while, capture, loop.cond_fn, body, state, effects, check)
        return capture.structured(build)

    watch = partial(LoopEffects, capture, loop.cond_fn, loop.body_fn)
    problem = None
    if _keeps_loops(capture):
        effects = watch()
        try:
            return rolled(effects, unrolls=True)
        except Exception as error:
            if _is_final(error):
                raise
            problem = error
        effects.undo()
    with _counting_failures(problem):
        for step in count():
            more = loop.cond_fn(*state)
            is_long = step >= capture.evaluator.limits.unroll
            if is_traced(more) or (more and is_long and type(problem) is SideEffect):
                return rolled(watch(), unrolls=False)
            if not more:
                break
            if is_long:
                raise _too_long(capture, problem) from problem
            state = body(*state)
    return body.result(state)


@contextmanager
def _counting_failures(problem: Exception | None) -> Iterator[None]:
    """Count on an error that unrolling failed as tracing did, so outer loops can stop retrying."""
    try:
        yield
    except Exception as error:
        if type(error) is type(problem) and str(error) == str(problem):
            vars(error)[_FAILURES] = vars(error).get(_FAILURES, 0) + 1
        raise


def _is_final(error: Exception) -> bool:
    failures: int = vars(error).get(_FAILURES, 0)
    return isinstance(error, TooDeep | RecursionError) or failures >= _MOST_RETRIED


def cond(capture: Capture, conditional: Any, *args: Any, **kwargs: Any) -> Any:
    """Emit a `Branch` over the run-time predicates. Known predicates are decided here."""
    wires = args[0] if len(args) == 1 and type(args[0]) in (list, tuple) else args
    are_labels = not kwargs and LABEL_TYPES.issuperset(map(type, wires))
    if not are_labels:
        dequeue_operators((args, kwargs))
    predicates, functions, otherwise = [], [], conditional.otherwise_fn
    for predicate, function in zip(conditional.preds, conditional.branch_fns, strict=True):
        if is_traced(predicate):
            predicates.append(_as_bool(predicate))
            functions.append(function)
        elif predicate:
            otherwise = function
            break
    if not predicates:
        return otherwise and otherwise(*args, **kwargs)

    # The first arm is `otherwise`, so that a lone predicate is its own selector.
    selector = predicates[0]
    if len(predicates) > 1:
        selector = 0
        for position, predicate in reversed(list(enumerate(predicates, start=1))):
            selector = jnp.where(predicate, position, selector)
    arms = [function and partial(function, *args, **kwargs) for function in (otherwise, *functions)]
    return capture.structured(partial(_branch, capture, capture.tracing.value_of(selector), arms))


def _branch(capture: Capture, selector: Value, functions: list[Callable[[], Any] | None]) -> Any:
    site = capture.tracing.site()
    codes, returned = [], []
    effects = BranchEffects(capture, selector, functions)
    for function in (*functions[1:], functions[0]):  # In the order that PennyLane calls them.
        with capture.frame() as code:
            result = read_out_now(capture, function and function())
        effects.end_arm()
        codes.append(code)
        returned.append(jax.tree.map(_drop_operator, result, is_leaf=is_operator))
    effects.end()
    codes, returned = [codes[-1], *codes[:-1]], [returned[-1], *returned[:-1]]
    returned = [_typed_like(result, returned[1]) for result in returned]
    if not any(map(_leaves, returned)):
        returned = [returned[0] for _ in returned]
    tree: Any = jax.tree.structure(returned[0])
    if any(jax.tree.structure(result) != tree for result in returned):
        problem = "has no else branch" if functions[0] is None else "returns other things elsewhere"
        message = f"A condition that is only known at run time returns a value, and {problem}."
        fix = "Return the same kinds of value from every branch, the else branch too."
        raise PevalError(Code.CAPTURE, message, fix, user_site())
    rows = [tree.flatten_up_to(result) for result in returned]

    merged, outputs = [], []
    results: list[list[Value]] = [[] for _ in codes]
    for options in zip(*rows, strict=True):
        if all(option is options[0] for option in options):
            merged.append(options[0])
            continue
        aval = _common_type(capture, options)
        for code, found, option in zip(codes, results, options, strict=True):
            with capture.frame() as conversion:
                found.append(_convert(capture, option, aval))
            code += conversion
        cause = Cause(Source.BRANCH_RESULT, "", site, (selector, *(found[-1] for found in results)))
        outputs.append(Unknown(aval, cause))
        merged.append(capture.tracing.wrap(outputs[-1]))
    arms = tuple(Block((), code, tuple(found)) for code, found in zip(codes, results, strict=True))
    capture.evaluator.code.append(Branch(selector, arms, tuple(outputs), site))
    return tree.unflatten(merged)


def _types_of(capture: Capture, state: Sequence[Any]) -> list[ShapedArray]:
    return [_common_type(capture, [leaf]) for leaf in _leaves(tuple(state))]


def _trace_body(
    capture: Capture,
    body: _Body,
    counter: tuple[Unknown, ...],
    state: Sequence[Any],
    avals: list[ShapedArray],
    effects: LoopEffects,
) -> TracedLoop:
    """Trace until the carries' types, `avals`, reach a fixed point. They are widened in place."""
    tree: Any
    leaves, tree = jax.tree.flatten(tuple(state), is_leaf=is_operator)
    while True:
        cause = Cause(Source.LOOP_CARRY, site=capture.tracing.site())
        carries = tuple(Unknown(aval, cause) for aval in avals)
        tracers = [capture.tracing.wrap(variable) for variable in (*counter, *carries)]
        with capture.frame() as code:
            returned = body(*tracers[: len(counter)], *tree.unflatten(tracers[len(counter) :]))
            following = tree.flatten_up_to(_typed_like(returned, tuple(state)))
            pairs = zip(tracers[len(counter) :], following, strict=True)
            joined = [_common_type(capture, pair) for pair in pairs]
            if joined == avals:
                results = tuple(map(partial(_convert, capture), following, avals))
                break
        avals[:] = joined  # A sum that starts at the integer 0 becomes a float, for example.
        effects.undo()
    first = tuple(map(partial(_convert, capture), leaves, avals))
    outputs = tuple(
        Unknown(aval, Cause(Source.LOOP_RESULT, "", cause.site, (start, result)))
        for aval, start, result in zip(avals, first, results, strict=True)
    )
    return TracedLoop(first, Block((*counter, *carries), code, results), outputs, tree)


def _rolled_for(
    capture: Capture,
    limits: list[Value],
    body: _Body,
    state: Sequence[Any],
    effects: LoopEffects,
    check: _Check,
) -> Any:
    site = capture.tracing.site()
    start, stop, step = limits
    cause = Cause(Source.LOOP_INDEX, "", site, tuple(limits), index_domain(start, stop, step))
    avals = _types_of(capture, state)
    traced = check(
        lambda: _trace_body(capture, body, (Unknown(INDEX, cause),), state, avals, effects)
    )
    loop = Loop(start, stop, step, traced.first, traced.block, traced.outputs, site)
    capture.evaluator.code.append(loop)
    return body.result(traced.tree.unflatten(map(capture.tracing.wrap, traced.outputs)))


def _rolled_while(
    capture: Capture,
    condition: Callable[..., Any],
    body: _Body,
    state: Sequence[Any],
    effects: LoopEffects,
    check: _Check,
) -> Any:
    avals = _types_of(capture, state)

    def trace() -> TracedLoop:
        traced = _trace_body(capture, body, (), state, avals, effects)
        inputs = tuple(Unknown(carry.aval, carry.producer) for carry in traced.block.inputs)
        with capture.frame() as code:
            more = condition(*traced.tree.unflatten(map(capture.tracing.wrap, inputs)))
            traced.tests = (Block(inputs, code, (capture.tracing.value_of(_as_bool(more)),)),)
        return traced

    traced = check(trace)
    (test,) = traced.tests
    site = capture.tracing.site()
    capture.evaluator.code.append(While(traced.first, test, traced.block, traced.outputs, site))
    return body.result(traced.tree.unflatten(map(capture.tracing.wrap, traced.outputs)))


def _keeps_loops(capture: Capture) -> bool:
    queue = QueuingManager.active_context()
    is_ours = queue is capture or (isinstance(queue, ModifierQueue) and not queue.unrolls)
    return capture.keeps_loops and is_ours


def _too_long(capture: Capture, problem: Exception | None) -> PevalError:
    reason = f", and its body cannot be traced ({type(problem).__name__})" if problem else ""
    return PevalError(
        Code.LIMIT,
        f"A loop has more than {capture.evaluator.limits.unroll} steps{reason}.",
        fix="Index jnp arrays and not Python lists, or pass limits=peval.Limits(unroll=...).",
        site=user_site(),
    )


def _as_index(capture: Capture, limit: Any) -> Value:
    if np.ndim(limit) or jnp.issubdtype(jnp.result_type(limit), jnp.inexact):
        message = f"A loop's bounds must be integers, and one is {jax.typeof(limit).str_short()}."
        raise PevalError(Code.BAD_ARGUMENT, message, "Convert it to an integer.", user_site())
    return _convert(capture, limit, INDEX) if is_traced(limit) else index(int(limit))


def _as_bool(predicate: Any) -> Any:
    if np.ndim(predicate):
        message = f"A condition must be a scalar, and this one has shape {np.shape(predicate)}."
        raise PevalError(Code.BAD_ARGUMENT, message, "Use jnp.all or jnp.any.", user_site())
    return predicate if jnp.result_type(predicate) == np.bool_ else jnp.not_equal(predicate, 0)


def _common_type(capture: Capture, options: Sequence[Any]) -> ShapedArray:
    if not all(isinstance(option, _ARRAYS) for option in options):
        found = ", ".join(type(option).__name__ for option in options)
        message = f"Run-time control flow can only pass on numbers and arrays, and got {found}."
        raise PevalError(Code.CAPTURE, message, "Close over other objects.", user_site())
    avals = [capture.tracing.value_of(option).aval for option in options]
    if len({aval.shape for aval in avals}) > 1:
        message = f"A value changes shape in control flow: {', '.join(map(str, avals))}."
        raise PevalError(Code.UNSUPPORTED, message, "Give it one shape.", user_site())
    dtype, weak = jax.dtypes.result_type(*options, return_weak_type_flag=True)
    return ShapedArray(avals[0].shape, dtype, weak_type=weak)


def _convert(capture: Capture, data: Any, aval: ShapedArray) -> Value:
    if jnp.result_type(data) != aval.dtype:
        data = lax.convert_element_type(data, aval.dtype)
    return capture.tracing.value_of(data)


def _drop_operator(item: Any) -> Any:
    return None if is_operator(item) else item


def _leaves(tree: Any) -> list[Any]:
    return jax.tree.leaves(tree, is_leaf=is_operator)
