"""Branches and loops. `break`, `continue`, `return` and `end` set a variable that skips code."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
from openqasm3 import ast

from peval.core.intervals import Span, hull, size
from peval.introspection.source_lines import standing_for
from peval.qasm_reader.classical.casts import as_integer, cast, stored, timing_error
from peval.qasm_reader.classical.data import Data, both, either, equals, is_known, select
from peval.qasm_reader.classical.indexing import Selection, part_of, stacked
from peval.qasm_reader.classical.integers import add, arithmetic, check_narrow, compare
from peval.qasm_reader.classical.values import (
    BOOL,
    INT,
    Cell,
    Kind,
    Register,
    Type,
    Value,
    variable,
    zero,
)
from peval.qasm_reader.errors import invalid, too_large
from peval.qasm_reader.interpreter.gate_calls import GateCalls
from peval.qasm_reader.interpreter.state import RUNNING, cost_of_copying
from peval.qasm_reader.machines.checking import Checking
from peval.qasm_reader.machines.machine import Action
from peval.qasm_reader.quantum.qubits import Qubits
from peval.qasm_reader.text.nodes import calls_subroutine, else_ifs
from peval.qasm_reader.text.symbols import Effects, Exit

_LONGEST_SKIPPED = 4096
"""Up to this length, a `for` that is left at run time skips its other steps, to keep its bound."""
_MOST_FOLDED = 50_000
"""Statements of the loops that are run here: those that fill registers, or only compute."""
_LONGEST_NESTED = 8
"""The longest chain of `else if` that is kept as branches one inside another."""
_WIDEST_CARRIED = 64
_MOST_STEPS_TAKEN = 2**48
"""No loop gets further than this, which bounds an index whose end is not known."""
_ZERO = Value(INT, 0)


class ControlFlow(GateCalls):
    """Runs `if`, `switch`, `for` and `while`."""

    _folded = 0

    def is_running(self) -> Data:
        return equals(self.exit.value.data, Exit.NONE.value)

    def unless_leaving(self, action: Action, cells: list[Cell]) -> None:
        """Run code if no `break`, `continue`, `return` or `end` is under way."""

        def run() -> None:
            self.exit.value = RUNNING
            action()

        if is_known(running := self.is_running()):
            self.machine.branch(running, action)
        else:
            self.machine.branch(running, run, cells=list(dict.fromkeys([*cells, self.exit])))

    def arrive(self, reason: Exit, possible: frozenset[Exit]) -> None:
        """End one kind of exit, where it leads to. Only the `possible` ones can be under way."""
        if possible <= {reason}:
            self.exit.value = RUNNING
        elif reason in possible:
            data = self.exit.value.data
            self.exit.value = Value(INT, select(equals(data, reason.value), 0, data, np.int64))

    def branch(self, node: Any) -> None:
        # The check must see that each condition only runs if those before it fail.
        if (
            not isinstance(self.machine, Checking)
            and len(chain := else_ifs(node)) > _LONGEST_NESTED
        ):
            self._long_chain(chain)
            return
        then, otherwise = (partial(self.run_in_scope, b) for b in (node.if_block, node.else_block))
        test = self.test(node.condition)
        cells = [] if is_known(test) else self.cells_for(node.effects)
        self.machine.branch(test, then, otherwise, cells)

    def _long_chain(self, chain: list[Any]) -> None:
        arms: list[tuple[Data, Action]] = []
        default = chain[-1].else_block
        for link in chain:
            with standing_for(link.site):
                test = self.test(link.condition)
            if is_known(test) and test:
                default = link.if_block
                break
            arms.append((test, partial(self.run_in_scope, link.if_block)))
        self._choose(arms, partial(self.run_in_scope, default), self.cells_for(chain[0].effects))

    def switch(self, node: Any) -> None:
        target = as_integer(self.value(node.target), "What `switch` tests")
        seen: set[int] = set()
        arms: list[tuple[Data, Action]] = []
        for labels, block in node.cases:
            test: Data = False
            for number in (self.constant(label, "A case", -(2**63), 2**64) for label in labels):
                if number in seen:
                    raise invalid(f"A `switch` has the case {number} twice.")
                seen.add(number)
                test = either(test, compare("==", target, Value(INT, number)).data)
            arms.append((test, partial(self.run_in_scope, block.statements)))
        default = partial(self.run_in_scope, node.default.statements if node.default else [])
        self._choose(arms, default, self.cells_for(node.effects))

    def _choose(self, arms: list[tuple[Data, Action]], default: Action, cells: list[Cell]) -> None:
        """Run the first arm whose test holds. Halving keeps the nesting shallow."""
        if not arms:
            default()
            return
        early, late = arms[: (len(arms) + 1) // 2], arms[(len(arms) + 1) // 2 :]
        first = partial(self._choose, early[:-1], early[-1][1], cells)
        is_early = reduce(either, (test for test, _ in early))
        self.machine.branch(is_early, first, partial(self._choose, late, default, cells), cells)

    def for_loop(self, node: Any) -> None:
        of, effects = self.type_of(node.type), node.effects
        start, end, step, item = self._steps(node.set_declaration, of)
        if self.modifiers.is_inverse:
            start, end, step = _reversed(start, end, step)
        direction = select(compare(">", step, _ZERO).data, 1, -1, np.int64)
        stop = arithmetic("+", end, Value(INT, direction, (-1, 1)))
        span = _index_span(start, end, step)
        is_fixed = all(bound.is_known for bound in (start, end, step))
        steps = range(start.data, stop.data, step.data) if is_fixed else range(0)
        is_foreseen = bool(steps) and item(start).is_known

        def body(index: Data) -> None:
            counter = variable(stored(item(Value(INT, index, span)), of))
            with self.scope({node.identifier.name: counter}):
                self._step(node)

        def unless_left(index: Data) -> None:
            self.unless_leaving(partial(body, index), cells)

        cells = self._carried(effects)
        for bound in (start, stop, step):
            check_narrow(bound.span, INT)
        if is_foreseen and (self._folds(node, size(steps)) or self._fills(node, size(steps))):
            for index in steps:
                unless_left(index)
        elif effects.exits <= {Exit.CONTINUE}:
            self.machine.count(start.data, stop.data, step.data, body, cells)
        elif 0 < size(steps) <= _LONGEST_SKIPPED and not (is_foreseen and self._foresees(effects)):
            self.machine.count(start.data, stop.data, step.data, unless_left, cells)
        else:
            self._count_until_left(start, stop, step, body, cells)
        self._end_loop(effects)

    def _fills(self, node: Any, steps: int) -> bool:
        """Whether a loop sets the bits of a wide register one by one.

        Rolled, each step would carry every bit, which is more code than the steps written out.
        """
        widths = [len(h.cells) for h in map(self.lookup, node.fills) if isinstance(h, Register)]
        is_wide = max(widths, default=0) > _WIDEST_CARRIED
        return is_wide and steps <= sum(widths) and self._affords(steps * node.size)

    def _foresees(self, effects: Effects) -> bool:
        """Whether all that a loop computes is known, so that its steps can be counted exactly."""
        held = map(self.lookup, effects.reads)
        return not effects.measures and all(isinstance(h, Qubits) or h.value.is_known for h in held)

    def _steps(self, node: Any, of: Type) -> tuple[Value, Value, Value, Callable[[Value], Value]]:
        """A loop's first and last index and its step, and what gives the item for an index."""
        one = Value(INT, 1)
        if type(node) is ast.RangeDefinition:
            if node.start is None or node.end is None:
                raise invalid("A loop's range needs both a start and an end.")
            parts = node.start, node.end, node.step
            start, end, step = (self.integer(p, "A range's bound") if p else one for p in parts)
            if is_known(step.data) and not step.data:
                raise invalid("A range's step is 0.")
            return start, end, step, lambda index: index
        if of.kind is Kind.DURATION:  # Only their number matters.
            return _ZERO, Value(INT, self._count_durations(node) - 1), one, lambda _: zero(of)
        if type(node) is ast.DiscreteSet:
            if (of.width or 0) > 64 and not of.is_real:
                raise too_large(f"A set's elements may have 64 bits, and these are {of}.")
            row = Type(Kind.UINT, of.width) if of.kind is Kind.BITS else of
            items = stacked(
                list(map(self.value, node.values)), row._replace(shape=(len(node.values),))
            )
        else:
            held = self.entity(node)
            if isinstance(held, Qubits):
                raise invalid("A loop cannot go over qubits.", "Loop over their indices.")
            items = held.value
        if len(items.type.shape) != 1 and items.type.kind is not Kind.BITS:
            raise invalid(f"A loop cannot go over a value of type {items.type}.")
        last = Value(INT, (items.type.shape or [len(items.data)])[0] - 1)
        return _ZERO, last, one, lambda index: part_of(items, [Selection(index, is_single=True)])

    def _count_durations(self, node: Any) -> int:
        if type(node) is ast.DiscreteSet:
            return len(node.values)
        held = self.lookup(node.name) if type(node) is ast.Identifier else None
        if not isinstance(held, Cell) or len(held.value.type.shape) != 1:
            raise timing_error()
        return held.value.type.shape[0]

    def _step(self, node: Any) -> None:
        self.run_in_scope(node.block)
        self.arrive(Exit.CONTINUE, node.effects.exits)

    def _carried(self, effects: Effects) -> list[Cell]:
        """The cells that pass from one step to the next. A `continue` never does."""
        cells = self.cells_for(effects)
        return [cell for cell in cells if cell is not self.exit or effects.exits != {Exit.CONTINUE}]

    def _end_loop(self, effects: Effects) -> None:
        self.arrive(Exit.BREAK, effects.exits - {Exit.CONTINUE})

    def _folds(self, node: Any, steps: int) -> bool:
        """Whether to run these steps here, since they only compute with known values."""
        effects = node.effects
        if effects.is_quantum or not self._foresees(effects):
            return False
        copying = sum(cost_of_copying(self.lookup(name)) for name, _ in effects.writes)
        return self._affords(steps * (node.size + copying))

    def _affords(self, statements: int) -> bool:
        fits = self._folded + statements <= _MOST_FOLDED
        self._folded += statements * fits
        return fits

    def _count_until_left(
        self,
        start: Value,
        stop: Value,
        step: Value,
        body: Callable[[Data], None],
        cells: list[Cell],
    ) -> None:
        index, is_forwards = Cell(start), compare(">", step, _ZERO).data

        def goes_on() -> Data:
            if is_known(is_forwards):
                is_inside = compare("<" if is_forwards else ">", index.value, stop).data
            else:
                below, above = (compare(op, index.value, stop).data for op in "<>")
                is_inside = select(is_forwards, below, above, np.bool_)
            return both(self.is_running(), is_inside)

        def advance() -> None:
            self.exit.value = RUNNING
            body(index.value.data)
            index.value = cast(arithmetic("+", index.value, step), INT)

        self.machine.repeat(goes_on, advance, [*cells, index])

    def while_loop(self, node: Any) -> None:
        effects, test = node.effects, partial(self.test, node.while_condition)
        cells = self._carried(effects)
        # Its own variable, where the condition has effects or must not run after a `break`.
        needs_flag = effects.exits - {Exit.CONTINUE} or calls_subroutine(node.while_condition)
        flag = Cell(Value(BOOL, False))

        def update() -> None:
            flag.value = Value(BOOL, test())

        def body() -> None:
            self.exit.value = RUNNING
            self._step(node)
            if needs_flag:
                flag.value = Value(BOOL, False)
                self.unless_leaving(update, [*cells, flag])

        def goes_on() -> Data:
            return flag.value.data if needs_flag else test()

        if needs_flag:
            update()
        while self._folds(node, 1) and is_known(more := goes_on()) and more:
            body()
        if not is_known(more := goes_on()) or more:
            self.machine.repeat(goes_on, body, [*cells, flag] if needs_flag else cells)
        self._end_loop(effects)


def _reversed(start: Value, end: Value, step: Value) -> tuple[Value, Value, Value]:
    """The same indices from the last to the first."""
    beyond = arithmetic("+", arithmetic("-", end, start), step)
    # For an empty range the count is 0 or less, which puts the new start past the new end.
    taken = add(arithmetic("/", beyond, step), -1)
    last = arithmetic("+", start, arithmetic("*", taken, step))
    return last, start, arithmetic("-", _ZERO, step)


def _index_span(start: Value, end: Value, step: Value) -> Span:
    (low, high), reach = hull(start.span, end.span), max(map(abs, step.span)) * _MOST_STEPS_TAKEN
    low = start.span[0] if step.span[0] > 0 else low
    high = start.span[1] if step.span[1] < 0 else high
    high = max(end.span[1], low) if step.span[0] > 0 else high
    low = min(end.span[0], high) if step.span[1] < 0 else low
    return max(low, start.span[0] - reach), min(high, start.span[1] + reach)
