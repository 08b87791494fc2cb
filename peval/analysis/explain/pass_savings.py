"""What each pass of the optimiser saved, found by stopping the optimiser after it."""

from peval.analysis.explain.explanation import Gates, PassSaving, difference
from peval.analysis.resources import count_resources
from peval.pipeline.compilation import Compilation, optimized_up_to
from peval.pipeline.order import SYNTHESIS


def pass_savings(compilation: Compilation, before: Gates, after: Gates) -> tuple[PassSaving, ...]:
    """A saving for each pass that changed the counts. They add up to `before` less `after`.

    What synthesis adds is no saving, and is left out.
    """
    names = compilation.optimized_by
    savings = []
    for name in names:
        is_last = name == names[-1]
        gates = after if is_last else count_resources(optimized_up_to(compilation, name)).gates
        if (saved := difference(before, gates)) != {} and name != SYNTHESIS:
            savings.append(PassSaving(name, saved))
        before = gates
    return tuple(savings)
