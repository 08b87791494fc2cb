"""The depth of a module, found from its rolled code.

`translation` and `loops` turn the module into a max-plus map on the times of its wires. `running`
applies that exactly, `formulas` does so where a loop's length is an argument, and `rough` gives
bounds where either would take too long.
"""

import warnings
from contextlib import suppress
from functools import cached_property

from peval.core.errors import PevalWarning, Site, at_site
from peval.counting import symbolic
from peval.counting.depth.formulas import symbolic_depth
from peval.counting.depth.layers import Delays, Layers, QuietCounter
from peval.counting.depth.loops import LoopTranslator, Unbounded
from peval.counting.depth.maps import Budget, Map
from peval.counting.depth.rough import Roughener
from peval.counting.depth.running import Runner
from peval.counting.gates import Count, CountBounds, under_tag
from peval.counting.work_limit import TooHard
from peval.ir.nodes import Module
from peval.ir.walk import reachable

__all__ = ["Layers", "depth_bounds"]

_TRANSLATING_STEPS = 20_000_000
_RUNNING_STEPS = 20_000_000
_ROUGH_STEPS = 20_000_000
_STEPS_WITH_TABLES = 1_000_000
"""For an exact run of a map that is far from exact itself."""
_STEPS_PER_INSTRUCTION = 100
"""On top, so that the size of the rolled program alone never uses up a budget."""
_TOO_LONG = "working it out would take too long"


def depth_bounds(module: Module, layers: Layers) -> tuple[Count, Count]:
    """The least and the most that the depth can be. They are equal if it is exact."""
    search = _Search(module, layers)
    if not search.has_layers:
        return 0, 0
    upper = search.bound(is_upper=True)
    guesses = dict(search.guesses)
    lower = search.bound(is_upper=False) if guesses else upper
    if lower != upper and not search.has_tables and type(serial := search.in_series()) is int:
        upper = min(upper, serial) if type(upper) is int else upper
    if lower != upper and not search.has_tables and search.has_exact_counts():
        site, reason = next(iter(guesses.items()))
        message = (
            f"The depth is only an upper bound, because {reason}{at_site(site)}. "
            "Make the arguments static, or the control flow simpler."
        )
        warnings.warn(message, PevalWarning, stacklevel=2)
    return symbolic.tidy(lower), symbolic.tidy(upper)


class _Search:
    """Tries each way to a bound in turn, from the tightest to the cheapest."""

    def __init__(self, module: Module, layers: Layers) -> None:
        self._module = module
        self._delays = Delays(layers)
        code = list(reachable(module.main.code))
        self.has_layers = any(map(self._delays.takes_layer, code))
        self._linear = _STEPS_PER_INSTRUCTION * len(code)
        self._follows_values = True
        self._is_quick = True
        self.guesses: dict[Site | None, str] = {}
        self.has_tables = False

    def bound(self, is_upper: bool) -> Count:
        with suppress(TooHard):
            try:
                return self._depth(self._translated(is_upper), is_upper)
            except Unbounded:
                self.guesses.setdefault(None, _TOO_LONG)
        return self.in_series() if is_upper else 0

    def in_series(self) -> Count:
        """The depth if no two gates ran at once."""
        return symbolic.tidy(self._delays.of_counts(self._counts.upper))

    def has_exact_counts(self) -> bool:
        lower, upper = self._counts
        return lower is upper or under_tag("id", lower) == under_tag("id", upper)

    @cached_property
    def _counts(self) -> CountBounds:
        return QuietCounter().program(self._module)

    def _translated(self, is_upper: bool) -> Map:
        budget = Budget(_TRANSLATING_STEPS + self._linear)
        translator = LoopTranslator(self._delays, is_upper, self._follows_values, budget)
        try:
            return translator.program(self._module.main)
        except TooHard:
            translator.guess(None, _TOO_LONG)
            if not self._follows_values:
                raise
        finally:
            self.guesses = translator.guesses | self.guesses
            self.has_tables |= translator.has_tables
        self._follows_values = False
        return self._translated(is_upper)

    def _depth(self, program: Map, is_upper: bool) -> Count:
        if self._is_quick:
            runner = Runner(
                Budget(_STEPS_WITH_TABLES if self.has_tables else _RUNNING_STEPS + self._linear)
            )
            try:
                if program.is_symbolic:
                    return symbolic_depth(program, runner)
                return max(runner.run(program, [0] * program.width))
            except TooHard:
                self._is_quick = False
                self.guesses.setdefault(runner.site, _TOO_LONG)
        return Roughener(is_upper, Budget(_ROUGH_STEPS + self._linear)).depth(program)
