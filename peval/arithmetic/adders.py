"""Adding into a register, modulo its size, by the cheapest circuit that the spare wires allow."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack

from peval.arithmetic.bits import (
    ONE,
    ZERO,
    Bit,
    as_register,
    bit_of,
    bits_of,
    fits_a_wire,
    on_a_wire,
    wires_of,
    xor,
    xor_product,
)
from peval.arithmetic.carries import (
    NO_CARRY,
    Carry,
    aligned,
    reach,
    ripple,
    ripple_in_place,
    xor_carry,
)
from peval.arithmetic.circuit import Circuit, Register
from peval.arithmetic.controls import conjunction, flip, fused, spread


def add(circuit: Circuit, x: Register, addend: Sequence[Bit], carry: Carry = NO_CARRY) -> None:
    """x += addend + carry. The addend does not depend on `x`."""
    x, addend = aligned(x, addend, carry)
    if len(x) <= 2:
        if len(x) == 2:
            xor_carry(circuit, x[:1], addend[:1], x[1], carry)
            xor(circuit, addend[1], x[1])
        if x:
            xor(circuit, addend[0] ^ carry.bit, x[0])
        return
    register, prices = as_register(_trimmed(addend)), circuit.prices
    fills = register is not None and len(register) >= len(x) - 1
    clean = min(len(x) - 2 + prices.and_beats_toffoli, reach(circuit, addend, carry))
    if fills and not prices.and_beats_two_toffolis:
        clean = 0
    if clean and (fills or clean >= len(x) - 2):
        with ripple(circuit, x[:clean], addend[:clean], carry, []) as carry:
            add(circuit, x[clean:], addend[clean:], carry)
    elif register and fills:
        _add_in_place(circuit, x, register, carry, [])
    else:
        _add_by_halves(circuit, x, addend, carry)


def subtract(circuit: Circuit, x: Register, addend: Sequence[Bit]) -> None:
    with circuit.inverted():
        add(circuit, x, addend)


def add_if(circuit: Circuit, controls: Register, x: Register, addend: Sequence[Bit]) -> None:
    """x += addend, if the controls are all 1. The addend is a constant or a register."""
    x, addend = aligned(x, addend, NO_CARRY)
    if not (controls and x):
        add(circuit, x, addend)
        return
    used = _trimmed(addend)
    register = as_register(used)
    with fused(circuit, controls, wanted=len(x)) as controls, ExitStack() as stack:
        if register is None and len(controls) == 1:
            add(circuit, x, [bit and bit_of(controls[0]) for bit in addend])
        elif register and len(used) < len(x) and circuit.free >= len(used) + len(x) - 2:
            pairs = [conjunction(circuit, [*controls, wire], len(x)) for wire in register]
            add(circuit, x, bits_of(list(map(stack.enter_context, pairs))))
        elif register and len(used) >= len(x) - 1:
            clean = min(len(used) - 1, circuit.free) * circuit.prices.and_beats_two_toffolis
            with ripple(circuit, x[:clean], addend[:clean], NO_CARRY, controls) as carry:
                _add_in_place(circuit, x[clean:], register[clean:], carry, controls)
        elif spare := circuit.borrow(1, [*x, *controls, *wires_of(addend)]):
            _add_twice(circuit, lambda wire: flip(circuit, controls, wire), spare[0], x, addend)
        else:
            add_if(circuit, controls, x[1:], addend[1:])
            with on_a_wire(circuit, addend[0]) as lowest:
                _increment_if(circuit, [*controls, *lowest], x)


def _trimmed(addend: Sequence[Bit]) -> Sequence[Bit]:
    return addend[: max((place + 1 for place, bit in enumerate(addend) if bit), default=0)]


def _add_in_place(
    circuit: Circuit, x: Register, addend: Register, carry: Carry, controls: Register
) -> None:
    """`x` is as long as the addend, or one longer."""
    if len(x) == 1:
        xor_product(circuit, controls, bit_of(addend[0]) ^ carry.bit, x[0])
        return
    if len(x) == len(addend) and not controls:  # Then the top place need not hold its d.
        xor(circuit, bit_of(addend[-1]), x[-1])
        addend = addend[:-1]
    has_top = len(x) > len(addend)
    if has_top:
        flip(circuit, [*controls, addend[-1]], x[-1])
    with ripple_in_place(circuit, x[: len(addend)], addend, carry, controls) as last:
        if has_top:
            xor_product(circuit, [*controls, x[-2]], last, x[-1])


def _add_by_halves(circuit: Circuit, x: Register, addend: Sequence[Bit], carry: Carry) -> None:
    """Pass the lower part's carry to the upper, and add in each (arXiv:1611.07995)."""
    used = _trimmed(addend)
    if len(used) + bool(carry.bit) == 1 and fits_a_wire(carry.bit or used[0]):
        with on_a_wire(circuit, carry.bit or used[0]) as controls:
            _increment_if(circuit, controls, x)
        return
    free = circuit.free
    spare = circuit.borrow(1, [*x, *wires_of([*addend, carry.bit])])
    if not (free or spare):
        add(circuit, x[1:], addend[1:])
        for lowest in filter(None, (addend[0], carry.bit)):
            add(circuit, x, [lowest])
        return
    # With enough clean wires, each block keeps its carry on one of them, and the cost is linear.
    in_blocks = free * (free + 1) >= 2 * len(x)
    split = min(free if in_blocks else (len(x) + 1) // 2, len(x) - 1)
    if not in_blocks and 0 < len(used) < len(x) and (as_register(used) or len(used) < split):
        split = len(used)
    lower, upper = x[:split], x[split:]

    def flip_on_carry(wire: int) -> None:
        xor_carry(circuit, lower, addend[:split], wire, carry)

    keeps_carry = in_blocks or free >= len(x).bit_length()
    if free:
        with circuit.clean(1) as (passed,), circuit.around(lambda: flip_on_carry(passed)):
            if keeps_carry:
                add(circuit, upper, addend[split:], Carry(passed))
            else:
                _increment_if(circuit, [passed], upper)
    else:
        _add_twice(circuit, flip_on_carry, spare[0], upper, [ONE])
    if not keeps_carry:
        add(circuit, upper, addend[split:])
    add(circuit, lower, addend[:split], carry)


def _add_twice(
    circuit: Circuit,
    flip_one: Callable[[int], None],
    spare: int,
    x: Register,
    addend: Sequence[Bit],
) -> None:
    """x += addend if `flip_one` flips its wire, with no clean wire (Gidney, arXiv:1706.07884).

    Between two complements, a subtraction is an addition. The borrowed wire is a place below `x`,
    so that adding twice there is adding once.
    """
    wider = [spare, *x]
    with circuit.around(lambda: add(circuit, wider, addend)):
        spread(circuit, flip_one, wider)
    spread(circuit, flip_one, wider)


def _increment_if(circuit: Circuit, controls: Register, x: Register) -> None:
    """As the low places of one register, the controls carry into `x` only if they are all 1."""
    _increment(circuit, [*controls, *x])
    with circuit.inverted():
        _increment(circuit, controls)


def _increment(circuit: Circuit, x: Register) -> None:
    spare = circuit.borrow(len(x) - 1, x) if x else []
    if len(x) <= circuit.free + 3:
        add(circuit, x, [ONE])
    elif len(spare) == len(x) - 1:  # Any number and its complement add up to -1.
        for _ in range(2):
            subtract(circuit, x, [*bits_of(spare), ZERO])
            circuit.negate(spare)
        circuit.negate(x[-1:])
    elif spare or circuit.free:
        lower, upper = x[: (len(x) + 1) // 2], x[(len(x) + 1) // 2 :]
        add_if(circuit, lower, upper, [ONE])
        _increment(circuit, lower)
    else:
        flip(circuit, x[:-1], x[-1])
        _increment(circuit, x[:-1])
