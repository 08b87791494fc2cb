"""Applies symbolic maps exactly, and gives the depth as a formula in the program's arguments.

A map is linear, so it is applied to each form's constants on their own, as plain numbers.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product
from typing import Any

from peval.counting.depth.curves import curves
from peval.counting.depth.maps import (
    NEVER,
    Chain,
    Map,
    Power,
    Repetition,
    Step,
    Time,
    inner_maps,
    is_whole_loop,
)
from peval.counting.depth.running import Runner
from peval.counting.depth.terms import Comparer, Form, Ramp, Terms
from peval.counting.work_limit import TooHard

_LONGEST_START = 6
"""The steps that a loop around a symbolic one may take to fall into step."""
_MOST_UNROLLED = 10_000
_STEPS_PER_PORT = 4
_STEPS_PER_MAP = 50


def symbolic_depth(program: Map, runner: Runner) -> Any:
    """The latest time after a map, if all are 0 before it. Raises `TooHard` if that is too slow."""
    comparer = Comparer(runner.budget)
    times = _SymbolicRunner(runner, comparer).run(program, [{Form(): 0}] * program.width)
    return comparer.formula(comparer.latest(times))


class _SymbolicRunner:
    def __init__(self, runner: Runner, comparer: Comparer) -> None:
        self._runner = runner
        self._comparer = comparer

    def run(self, applied: Map, times: list[Terms]) -> list[Terms]:
        if not applied.is_symbolic:
            return self._by_form(times, lambda plain: _constants(self._runner.run(applied, plain)))
        if type(applied) is Chain:
            return self._chain(applied, times)
        assert isinstance(applied, Power | Repetition)
        runner = self._runner
        outer, runner.site = runner.site, runner.site or applied.site
        if isinstance(applied, Power) or any(phase.is_symbolic for phase in applied.phases):
            times = self._nest(applied, times)
        else:
            loop = applied
            times = self._by_form(times, lambda plain: curves(loop, plain, runner))
        runner.site = outer
        return times

    def _by_form(self, times: list[Terms], run: Callable[[list[Time]], list[Terms]]) -> list[Terms]:
        options: list[list[Terms]] = [[] for _ in times]
        for form in dict.fromkeys(form for terms in times for form in terms):
            self._runner.budget.spend(_STEPS_PER_PORT * len(times))
            results = run([terms.get(form, NEVER) for terms in times])
            for found, terms in zip(options, results, strict=True):
                found.append({form.plus(f) if any(f) else form: n for f, n in terms.items()})
        return [self._comparer.latest(found) for found in options]

    def _chain(self, chain: Chain, given: list[Terms]) -> list[Terms]:
        times = given + [{}] * (chain.slots - chain.width)
        for inner, delay, reads, writes in chain.steps:
            read = [times[slot] for slot in reads]
            if inner is None:
                found = [self._comparer.latest(read, delay)] * len(writes)
            else:
                found, writes = self.run(inner, read), reads
            for slot, terms in zip(writes, found, strict=True):
                times[slot] = terms
        return times[: chain.width]

    def _nest(self, loop: Power | Repetition, times: list[Terms]) -> list[Terms]:
        """A loop whose steps hold symbolic loops."""
        is_short = isinstance(loop, Power) and loop.count <= _LONGEST_START
        if not (is_short or loop.reset):
            found = self._skipped(loop, times, Form()) or self._by_cases(loop, times)
            if found is not None:
                return found
        if not isinstance(loop, Power) or loop.count > _MOST_UNROLLED:
            raise TooHard
        for _ in range(loop.count):
            times = self.run(loop.step, times)
        return times

    def _by_cases(self, loop: Power | Repetition, times: list[Terms]) -> list[Terms] | None:
        """An inner loop may be what holds the wires in step, unless it is very short.

        Fewer steps never take longer, so the times for one length also bound those for longer ones.
        """
        comparer = self._comparer
        lengths = [trips for trips in self._inner_lengths(loop) if trips != loop.count]
        for least in range(1, _LONGEST_START + 1):
            assumed = Form.of({}, dict.fromkeys(lengths, least))
            if full := self._skipped(loop, self._assuming(assumed, times), assumed):
                cases = [full]
                for trips, steps in product(lengths, range(least)):
                    found = self.run(self._fixed(loop, trips, steps), times)
                    cases.append(self._assuming(Form.of({}, {trips: steps}), found))
                return [comparer.latest(options) for options in zip(*cases, strict=True)]
        return None

    def _assuming(self, needs: Form, times: list[Terms]) -> list[Terms]:
        return [self._comparer.added(terms, {needs: 0}) for terms in times]

    def _inner_lengths(self, applied: Map) -> dict[Any, None]:
        self._runner.budget.spend(_STEPS_PER_MAP)
        lengths = {applied.count: None} if type(applied) is Repetition else {}
        for inner in dict.fromkeys(inner_maps(applied)):
            lengths |= self._inner_lengths(inner) if inner.is_symbolic else {}
        return lengths

    def _fixed(self, applied: Map, trips: Any, count: int) -> Map:
        """The map for when the loops of this length take so many steps."""
        if not applied.is_symbolic:
            return applied
        self._runner.budget.spend(_STEPS_PER_MAP + len(inner_maps(applied)))
        if type(applied) is Power:
            step = self._fixed(applied.step, trips, count)
            return replace(applied, step=step, is_symbolic=step.is_symbolic)
        if type(applied) is Repetition:
            phases = tuple(self._fixed(phase, trips, count) for phase in applied.phases)
            if applied.count != trips:
                return replace(applied, phases=phases)
            taken = range(count - applied.first)[: applied.length]
            ports = tuple(range(applied.width))
            steps: list[Step] = [(phases[n % len(phases)], 0, ports, ()) for n in taken]
            slots = applied.width
        else:
            assert type(applied) is Chain
            steps = [(m and self._fixed(m, trips, count), d, r, w) for m, d, r, w in applied.steps]
            slots = applied.slots
        shape = applied.width, applied.written, applied.reset, applied.takes_time
        return Chain(*shape, steps, slots, is_symbolic=any(m and m.is_symbolic for m, *_ in steps))

    def _skipped(
        self, loop: Power | Repetition, times: list[Terms], assumed: Form
    ) -> list[Terms] | None:
        """The times after a nest whose steps soon delay all its wires alike."""
        if isinstance(loop, Repetition) and not is_whole_loop(loop):
            return None
        comparer, (step,) = self._comparer, inner_maps(loop)
        found = self._in_step(step, times, assumed)
        if found is None:
            return None
        trace, rate = found
        done = len(trace) - 1
        if isinstance(loop, Power):
            rest = loop.count - done
            stages, delay = [], {form.times(rest): n * rest for form, n in rate.items()}
        else:
            stages = [(Form.of({}, {loop.count: n}), stage) for n, stage in enumerate(trace)]
            delay = {stages[-1][0].plus(f): 0 for f in _multiples(rate, Ramp(loop.count, done))}
        stages.append((Form(), times))  # Times only rise, so earlier ones may stay as terms.
        return [
            comparer.latest(
                [comparer.added(last, delay) if port in step.written else last]
                + [comparer.added(stage[port], {needs: 0}) for needs, stage in stages]
            )
            for port, last in enumerate(trace[-1])
        ]

    def _in_step(
        self, step: Map, times: list[Terms], assumed: Form
    ) -> tuple[list[list[Terms]], Terms] | None:
        """The times up to a step from which each one delays them all alike, and that delay.

        If a step takes x to x + d, it takes x + d to x + 2d, whatever the arguments are. The ports
        that are only read do not move, so it must reach x + d without them.
        """
        comparer, ports, zero = self._comparer, range(step.width), {assumed: 0}
        cycles, before = [zero], list(times)
        for port in sorted(step.written):
            unit = [zero if other == port else {} for other in ports]
            cycles.append((paths := self.run(step, unit))[port])
            if paths == unit:  # Nothing waits for it, so its head start does not matter here.
                before[port] = {}
        rate, trace = comparer.latest(cycles), []
        for _ in range(_LONGEST_START):
            trace.append(before)
            after = self.run(step, before)
            own = [before[port] if port in step.written else {} for port in ports]
            least = after if own == before else self.run(step, own)
            wanted = {port: comparer.added(before[port], rate) for port in step.written}
            if all(
                comparer.covers(terms, after[port]) and comparer.covers(least[port], terms)
                for port, terms in wanted.items()
            ):
                return trace, rate
            before = after
        return None


def _multiples(terms: Terms, factor: Ramp) -> Iterator[Form]:
    """Each term times a ramp. A product of two ramps counts as the length of another loop."""
    for form, constant in terms.items():
        parts = {Ramp(factor.formula() * ramp.formula(), 0): n for ramp, n in form.parts}
        yield Form.of({**parts, factor: constant}, dict(form.needs))


def _constants(times: list[Time]) -> list[Terms]:
    return [{} if time is NEVER else {Form(): time} for time in times]
