"""Choosing how many bits each look-up reads, and stepping through a register in such windows.

The estimates here only steer the choice. Every count comes from the circuit that is built.
"""

import math
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from peval.arithmetic.circuit import Circuit, Offset, Register
from peval.arithmetic.modular import is_power_of_two, width_of

GATES_PER_TOFFOLI = 10
"""About how many gates an adder has for each Toffoli or AND."""

_WIDEST = 12
_FEW_SOURCES = 8
"""Up to this many, an adder reads a table's parities directly, and saves a register."""
_MOST_DIRECT_LOADS = 2**15
"""Sources times places, past which a table's entry is too long to be read directly."""


class Job(NamedTuple):
    """A multiplication by look-ups and additions."""

    modulus: int
    selector_bits: int
    bits: int
    """Of the register that is multiplied."""
    is_controlled: bool
    is_in_place: bool = False
    """Whether each window is added to the places above it, which only a power of two allows."""
    passes: int = 1
    starts_at_zero: bool = False


class Plan(NamedTuple):
    """The widths of the two windows, and how the circuit holds its tables."""

    selector_bits: int
    window_bits: int
    in_register: bool
    is_rolled: bool
    """Whether loops stay rolled, with tables that are worked out later."""
    toffolis: float
    """About how many one pass over the register takes."""


def adder_size(width: int, free: int, is_register: bool) -> float:
    """About how many Toffolis and ANDs an addition takes with so many clean wires."""
    if free >= width - 2 or is_register:
        return width + max(width - 2 - free, 0)
    if free * (free + 1) >= 2 * width:
        return 3 * width
    return (6 if free else 12) * width * math.log2(width / (free + 2))


def best_plan(circuit: Circuit, job: Job) -> Plan | None:
    """The cheapest plan that fits the free wires, if one does."""
    selectors = range(1, min(job.selector_bits, _WIDEST) + 1) or range(1)
    choices = list(product(selectors, range(1, min(job.bits, _WIDEST) + 1), (False, True)))
    if job.is_controlled and not job.is_in_place:
        choices.append((0, 1, False))  # Each bit of the selector is one more control.
    priced = [found for choice in choices if (found := _priced(circuit, job, *choice))]
    return min(priced)[-1] if priced else None


def _priced(
    circuit: Circuit, job: Job, selector_bits: int, window_bits: int, in_register: bool
) -> tuple[float, float, Plan] | None:
    """The cost, the number of gates and the plan for these windows, if they fit."""
    width, is_modular = width_of(job.modulus), not is_power_of_two(job.modulus)
    sources = (2**window_bits - 1) << selector_bits
    ands, held = _products(job, selector_bits, window_bits)
    free = circuit.free - held - is_modular - width * in_register
    # A table takes fewer wires than a register would, which also keeps small cases simulable.
    if free < 0 or held > max(width - 2, 1 + job.is_controlled):
        return None
    is_too_long = sources * width > _MOST_DIRECT_LOADS and sources > 2
    if (in_register and sources <= _FEW_SOURCES) or (is_too_long and not in_register):
        return None
    span = max(width - window_bits, 0) // 2 + 1 if job.is_in_place else width
    toffolis = adder_size(span, free, in_register)
    if is_modular:
        comparison = span + (1 if in_register else 3) * max(span - free, 0)
        toffolis += adder_size(span, free, False) + comparison
    loads = (2 + is_modular) * span if in_register else 3 * toffolis
    cnots = 6 * toffolis + loads * sources / 2
    lookups = -(-job.bits // window_bits)
    additions = lookups - (job.starts_at_zero or job.is_in_place)
    toffolis, cnots = additions * toffolis + lookups * ands, additions * cnots
    if job.is_in_place and window_bits > 1:  # Each window is multiplied a bit at a time.
        toffolis += job.bits * ((window_bits - 1) / 2 + 2**selector_bits - 1)
    times = job.passes * max(-(-job.selector_bits // max(selector_bits, 1)), 1)
    prices, gates = circuit.prices, times * (2 * toffolis + cnots)
    cost = times * (toffolis * min(prices.and_pair, 2 * prices.toffoli) + cnots * prices.cnot)
    is_rolled = gates > circuit.most_written
    return cost, gates, Plan(selector_bits, window_bits, in_register, is_rolled, toffolis)


def _products(job: Job, selector_bits: int, window_bits: int) -> tuple[int, int]:
    """The ANDs of one look-up, and the wires that it holds with those of the selector."""
    values, selectors = 2**window_bits - 1, 2**selector_bits
    # In place, the controls are part of the selector, and otherwise of the window.
    ands = values * selectors - window_bits * (job.is_in_place or not job.is_controlled)
    shared = selectors - 1 - selector_bits * (not (job.is_in_place and job.is_controlled))
    return ands, ands + (shared if selector_bits > 1 else 0)


def windows(
    circuit: Circuit, register: Register, width: int, is_rolled: bool, start: int = 0
) -> Iterator[tuple[Offset, Register]]:
    """Each window of a register from `start` on, with the place where it begins.

    A rolled loop always reads the same wires, and rotates the next window into them.
    """
    stop = len(register) - (len(register) - start) % width
    if is_rolled and stop - start > width:
        with circuit.repeat(range(start, stop, width)) as place:
            yield place, register[start : start + width]
            circuit.rotate(register[start:stop], width)
        start = stop
    for first in range(start, len(register), width):
        yield first, register[first : first + width]
