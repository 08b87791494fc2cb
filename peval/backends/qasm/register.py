"""Which wire each qubit of the register stands for, and that no wire falls outside it.

One that did would be invalid, or worse, land on the qubit of an allocated wire.
"""

from collections.abc import Hashable, Iterator, Sequence
from itertools import product
from numbers import Integral
from typing import Any

import numpy as np

from peval.backends.qasm.syntax import inexpressible
from peval.core.choices.batch_evaluation import evaluate
from peval.core.errors import Code, PevalError, Site
from peval.core.intervals import all_bounds
from peval.core.provenance import definitions, history
from peval.core.values import Compute, Unknown
from peval.ir.classical_code import known_range
from peval.ir.nodes import Call, Gate, Instruction, Loop, Measure
from peval.ir.walk import is_allocated, nested

_NUMBERED_WIRES = range(2**24)
_MOST_INDICES = 8


def off_the_device(wire: object, width: int, site: Site | None) -> PevalError:
    message = f"The wire {wire!r} is not among the device's {width} wires."
    return PevalError(Code.BAD_WIRES, message, "Give the device that wire.", site)


def register_for(labels: Sequence[Any]) -> tuple[Hashable, ...]:
    """Wires that are all numbers keep them, whatever their order on the device."""
    numbers = [int(w) for w in labels if isinstance(w, Integral) and int(w) in _NUMBERED_WIRES]
    return tuple(range(max(numbers, default=-1) + 1) if len(numbers) == len(labels) else labels)


def widened(
    labels: Sequence[Hashable], code: Sequence[Instruction], is_flat: bool
) -> Sequence[Hashable]:
    """The wires of a device that was inferred before any argument had its value."""
    if tuple(labels) != tuple(range(len(labels))):
        return labels
    steps = (step for step in nested(code) if isinstance(step, Gate | Call | Measure))
    used = {wire: step.site for step in steps for wire in step.wires}
    chosen = [wire for wire in used if isinstance(wire, Unknown) and not is_allocated(wire)]
    ranges = all_bounds(chosen)
    highest = [wire for wire in used if isinstance(wire, int)]
    for wire in chosen:
        if wire in ranges and ranges[wire][-1] in _NUMBERED_WIRES:
            highest.append(ranges[wire][-1])
        elif not is_flat:
            what = "a wire that is chosen at run time, where nothing bounds the number of qubits"
            raise inexpressible(what, "Use a QNode whose device lists its wires.", used[wire])
    return range(max([len(labels) - 1, *highest]) + 1)


def check_loop_wires(code: Sequence[Instruction], width: int) -> None:
    """Raise if a wire that loop indices choose is off the register at a first or a last step."""
    for wire, site, ends in _surely_used(code, {}):
        behind = history([wire], lambda variable: isinstance(variable.producer, Compute))
        roots = [variable for variable in behind if not isinstance(variable.producer, Compute)]
        is_plain = all(step.pure for step in definitions(behind)) and len(roots) <= _MOST_INDICES
        if is_plain and roots and all(root in ends for root in roots):
            corners = np.array(list(product(*(ends[root] for root in roots)))).T
            for value in evaluate([wire], dict(zip(roots, corners, strict=True)))[0].tolist():
                if value not in range(width):
                    raise off_the_device(value, width, site)


def _surely_used(
    code: Sequence[Instruction], ends: dict[Unknown, tuple[int, int]]
) -> Iterator[tuple[Unknown, Site | None, dict[Unknown, tuple[int, int]]]]:
    """The run-time wires that are under no branch, and the ends of the loops around each."""
    sites: dict[Unknown, Site | None] = {}
    for step in code:
        if type(step) is Loop and (steps := known_range(step.start, step.stop, step.step)):
            inner = {**ends, step.block.inputs[0]: (steps[0], steps[-1])}
            yield from _surely_used(step.block.code, inner)
        elif ends and isinstance(step, Gate | Call | Measure):
            sites.update({wire: step.site for wire in step.wires if isinstance(wire, Unknown)})
    yield from ((wire, site, ends) for wire, site in sites.items())
