"""Opening calls so that their gates meet, as far as `Limits.inline` lets the program grow.

Where not all fits, only small bodies are inlined. The others stay shared, and are optimised once.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from peval.core.limits import Limits
from peval.decomposition.special_angles import is_special
from peval.ir.inline import inline
from peval.ir.nodes import Block, Body, Call, Gate, Instruction, Measure
from peval.ir.walk import calls, nested, reachable
from peval.operators.make_gate import error_marker
from peval.optimizer.actions import Actions
from peval.optimizer.edits import Rewrite, with_blocks, with_code
from peval.optimizer.workspace import Workspace

_SMALL_BODY = 32
_GROWTH = 16
"""The user's own code may always grow by this factor, which is more than a Toffoli's gates."""


def is_measured_gate(call: Call, actions: Actions) -> bool:
    """Whether a call is a gate whose rule measures. Opening that would only hide what it does."""
    is_gate = actions.meaning(call) is not None
    return is_gate and any(type(step) is Measure for step in reachable(call.body.code))


def is_elementary(call: Call, actions: Actions) -> bool:
    """Whether a call is a Clifford gate, a rotation on one wire, or an exact gate that measures."""
    action = actions.of(call)
    if action is None or action.traits.meaning is None:
        return False
    is_simple = action.traits.kind.num_wires <= 1 or action.traits.clifford is not None
    if is_simple or action.params:
        return is_simple
    return is_measured_gate(call, actions) and not any(map(_turns, reachable(call.body.code)))


def _turns(step: Instruction) -> bool:
    """Whether it is a rotation that needs synthesis, and so is worth bringing to others."""
    if type(step) is not Gate or step.kind.name == "GlobalPhase":
        return False
    return bool(step.params) and not is_special(step.params)


def _always(call: Call) -> bool:
    return True


class InlinedSizes:
    """How many instructions there are once all calls are inlined but those that are `whole`."""

    def __init__(self, whole: Callable[[Call], bool]) -> None:
        self._whole = whole
        self._is_whole: dict[Body, bool] = {}
        self._sizes: dict[Body, int] = {}

    @staticmethod
    def allowed(code: Sequence[Instruction], limits: Limits) -> int:
        """The size that the user's code may grow to."""
        return limits.inline + _GROWTH * sum(1 for _ in nested(code))

    def is_whole(self, call: Call) -> bool:
        if call.body not in self._is_whole:
            is_error_marker = not call.body.code and bool(error_marker(call))
            self._is_whole[call.body] = is_error_marker or self._whole(call)
        return self._is_whole[call.body]

    def of(self, code: Sequence[Instruction], keeps: Callable[[Call], bool] | None = None) -> int:
        keeps = keeps or self.is_whole
        return sum(
            self.of_body(step.body) if type(step) is Call and not keeps(step) else 1
            for step in nested(code)
        )

    def of_body(self, body: Body) -> int:
        if body not in self._sizes:
            self._sizes[body] = self.of(body.code)
        return self._sizes[body]


class Opening:
    """Inlines the calls that are not `whole`, and applies `rewrite` to every block, inner first.

    Code that the rewrite leaves as it is keeps its calls, unless it is to be opened `always`.
    """

    def __init__(
        self,
        workspace: Workspace,
        whole: Callable[[Call], bool],
        rewrite: Rewrite,
        always: bool = False,
    ) -> None:
        self._always = always
        self._workspace = workspace
        self._sizes = InlinedSizes(whole)
        # Sharing is not given up for one pass if the next could then open nothing.
        actions = workspace.actions
        self._final_sizes = InlinedSizes(lambda call: whole(call) and is_elementary(call, actions))
        self._rewrite = rewrite
        self._left = workspace.limits.inline
        self._bodies: dict[Body, Body] = {}

    def run(self, main: Block) -> Block:
        """The rewritten code, or `main` itself if the rewrite changes nothing."""
        allowed = self._sizes.allowed(self._workspace.start.main.code, self._workspace.limits)
        if not calls(main.code) or self._final_sizes.of(main.code) <= allowed:
            return self._unit(main, self._sizes.is_whole)
        consequence = "kept some calls closed, so optimize did not merge across them"
        self._workspace.note_limit("inline", consequence)
        fits = self._sizes.of(main.code, self._is_large) <= allowed
        return self._unit(main, self._is_large if fits else _always)

    def _is_large(self, call: Call) -> bool:
        return self._final_sizes.of_body(call.body) > _SMALL_BODY or self._sizes.is_whole(call)

    def _unit(self, block: Block, keeps: Callable[[Call], bool]) -> Block:
        limits = self._workspace.limits
        opened = inline(block, keeps, limits, in_bodies=False, leaves=error_marker)
        rewritten = self._block(opened)
        return block if rewritten is opened and not self._always else rewritten

    def _block(self, block: Block) -> Block:
        code = [step if type(step) is Gate else self._step(step) for step in block.code]
        return with_code(block, self._rewrite(code))

    def _step(self, step: Instruction) -> Instruction:
        if type(step) is not Call:
            return with_blocks(step, self._block)
        body = step.body if self._sizes.is_whole(step) else self._body(step.body)
        return step if body is step.body else replace(step, body=body)

    def _body(self, body: Body) -> Body:
        if body not in self._bodies:
            block, size = body.as_block(), self._sizes.of(body.code, self._is_large)
            if size <= self._left:
                self._left -= size
                changed = self._unit(block, self._is_large)
            else:
                changed = self._callees(block)
            self._bodies[body] = body if changed is block else replace(body, code=changed.code)
        return self._bodies[body]

    def _callees(self, block: Block) -> Block:
        """A block that is too large to rewrite, with the bodies that it calls rewritten."""
        code = [
            step
            if type(step) is Gate
            else self._step(step)
            if type(step) is Call
            else with_blocks(step, self._callees)
            for step in block.code
        ]
        return with_code(block, code)
