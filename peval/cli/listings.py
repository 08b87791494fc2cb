"""The text of `show`, `diff`, `resources` and `run`."""

import difflib
import warnings
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import numpy as np

from peval.analysis.explain.generic_circuit import generic_circuit
from peval.analysis.resources import Resources, count_resources, table_text
from peval.analysis.wording import table
from peval.capture.directives import directives_in
from peval.cli.compile_target import Compiled
from peval.cli.target_options import Listing
from peval.core._jax import quantum_config
from peval.core.describe_value import describe
from peval.core.errors import PevalError, PevalWarning
from peval.core.recursion import deep_recursion
from peval.ir.printer import jaxpr_text
from peval.pipeline.compilation import module_after
from peval.pipeline.order import ORDER, SYNTHESIS, Group

_LONGEST_MATCHED = 10_000
"""The most lines that difflib is given, as its time is quadratic."""


def listing(compiled: Compiled, which: Listing) -> str:
    """What `peval show --stage` prints: the captured or residual jaxpr, the plxpr or the MLIR."""
    compilation = compiled.compilation
    if which in (Listing.MLIR, Listing.DEVICE):
        return compiled.program.mlir(for_device=which is Listing.DEVICE)
    if which is Listing.PLXPR:
        with deep_recursion():
            return str(compiled.program.plxpr)
    with quantum_config():
        if which is Listing.RESIDUAL:
            return jaxpr_text(compilation.module)
        comment = partial(describe, limits=compilation.options.limits)
        return jaxpr_text(compilation.captured, comment)


def listing_after(compiled: Compiled, name: str) -> str:
    """The IR after a pass."""
    directives = directives_in(compiled.compilation.captured)
    runs = any(d.options.optimize or (name == SYNTHESIS and d.options.epsilon) for d in directives)
    if name in ORDER[Group.OPTIMIZE] and not runs:
        message = f"{name} only runs on code that is under optimize=True. Add --optimize."
        warnings.warn(message, PevalWarning, stacklevel=1)
    module = module_after(compiled.compilation, name)
    with quantum_config():
        return jaxpr_text(module)


def difference(compiled: Compiled, counts_only: bool) -> str:
    """What `peval diff` prints: generic and specialised counts, and then a diff of the IR."""
    specialised = compiled.program.resources()
    try:
        generic = generic_circuit(compiled.compilation)
    except PevalError as error:
        return f"The program has no generic circuit: {error.message}\n\n{specialised}"
    with quantum_config():
        lines = _side_by_side(count_resources(generic.module), specialised) + generic.notes()
        if not counts_only:
            modules = generic.module, compiled.compilation.module
            lines += ["", *_changes(*(jaxpr_text(module).splitlines() for module in modules))]
    return "\n".join(lines)


def _side_by_side(generic: Resources, specialised: Resources) -> list[str]:
    before, after = generic.gates, specialised.gates
    rows: list[list[Any]]
    rows = [[name, before.get(name, 0), after.get(name, 0)] for name in sorted({*before, *after})]
    rows.append(["Total", sum(before.values()), sum(after.values())])
    for row in rows:
        is_number = isinstance(row[1], int) and isinstance(row[2], int)
        row.append(row[1] - row[2] if is_number else "")
    lines = table([["Gate", "Generic", "Specialised", "Saved"], *rows])
    return lines if generic.exact and specialised.exact else [*lines, "These are upper bounds."]


def _changes(before: list[str], after: list[str]) -> list[str]:
    if before == after:
        return ["The two programs are the same."]
    if max(len(before), len(after)) > _LONGEST_MATCHED:
        header = ["--- generic", "+++ specialised", f"@@ -1,{len(before)} +1,{len(after)} @@"]
        return [*header, *(f"-{line}" for line in before), *(f"+{line}" for line in after)]
    return list(difflib.unified_diff(before, after, "generic", "specialised", lineterm=""))


def resources_text(resources: Resources, detailed: bool, with_depth: bool, with_tree: bool) -> str:
    """What `peval resources` prints. With `detailed`, gates are counted by graph op ID."""
    if detailed:
        least = resources.lower
        lower = None if resources.exact else replace(least, gates=least.detailed)
        resources = replace(resources, gates=resources.detailed, _lower=lower)
    text = table_text(resources, with_depth)
    return f"{text}\n\n{resources.tree}" if with_tree else text


def result_text(result: Any) -> str:
    """A result as a Python literal, whole and with every digit."""
    return repr(jax.tree.map(lambda leaf: np.asarray(leaf).tolist(), result))
