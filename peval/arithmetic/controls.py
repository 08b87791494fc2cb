"""Flipping a wire or the sign when several wires are all 1, with whatever spare wires there are."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import pennylane as qml

from peval.arithmetic.circuit import AND, CNOT, SWAP, TOFFOLI, UNAND, Circuit, Foreign, Register, X


def flip(circuit: Circuit, controls: Register, target: int) -> None:
    """An X with these controls. With no spare wire at all, it is left to PennyLane's rules."""
    if len(controls) <= 2:
        _flip_on_few(circuit, controls, target)
    elif circuit.prices.keeps_many_controls:
        _leave_whole(circuit, controls, target)
    elif circuit.free:
        # All clean wires but one each join two controls, and the last does for the rest.
        joined = min(len(controls) - 2, circuit.free)
        joined -= joined < len(controls) - 2
        with conjunction(circuit, controls[: joined + 1]) as first:
            rest = [first, *controls[joined + 1 :]]
            if len(rest) == 2:
                _flip_on_few(circuit, rest, target)
            else:
                with conjunction(circuit, rest[:2]) as guard:
                    _flip_if_guarded(circuit, rest, guard, target)
    elif spare := circuit.borrow(1, [*controls, target]):
        for _ in range(2):  # Only the change in the borrowed wire counts.
            circuit.gate(TOFFOLI, controls[0], controls[1], spare[0])
            _flip_if_guarded(circuit, controls, spare[0], target)
    else:
        _leave_whole(circuit, controls, target)


def _leave_whole(circuit: Circuit, controls: Register, target: int) -> None:
    circuit.append(Foreign(lambda *wires: qml.MultiControlledX(wires), (*controls, target)))


def _flip_on_few(circuit: Circuit, controls: Register, target: int) -> None:
    if len(controls) == 2 and circuit.free and circuit.prices.and_beats_toffoli:
        with conjunction(circuit, controls) as both:
            circuit.gate(CNOT, both, target)
    else:
        circuit.gate((X, CNOT, TOFFOLI)[len(controls)], *controls, target)


def _flip_if_guarded(circuit: Circuit, controls: Register, guard: int, target: int) -> None:
    """Flip the target on the guard and the other controls, provided that the first two are 1.

    Controls that are known to be 1 serve as clean wires (Khattar and Gidney, arXiv:2407.17966).
    """
    pairs = range(2, len(controls) - 1, 2)
    steps = [(controls[i], controls[i + 1], controls[i - 1]) for i in pairs]
    product = controls[-1] if len(controls) % 2 else None
    for i in reversed(pairs):
        if product is not None:
            steps.append((controls[i - 1], product, controls[i - 2]))
        product = controls[i - 1] if product is None else controls[i - 2]
    assert product is not None

    def store_products() -> None:
        for first, second, known in steps:
            circuit.gate(X, known)
            circuit.gate(TOFFOLI, first, second, known)

    with circuit.around(store_products):
        circuit.gate(TOFFOLI, guard, product, target)


@contextmanager
def conjunction(circuit: Circuit, wires: Register, reserve: int = 0) -> Iterator[int]:
    """A wire that holds the AND of these. Unless there is only one, it needs a clean wire.

    It holds each partial product too, which halves the cost, if that leaves `reserve` wires free.
    """
    if len(wires) == 1:
        yield wires[0]
    elif len(wires) == 2 or circuit.free - reserve >= len(wires) - 1:
        with circuit.clean(len(wires) - 1) as partial:
            rungs = list(zip([wires[0], *partial], wires[1:], partial, strict=False))
            for rung in rungs:
                circuit.gate(AND, *rung)
            yield partial[-1]
            for rung in reversed(rungs):
                circuit.gate(UNAND, *rung)
    else:
        with circuit.clean(1) as (product,), circuit.around(lambda: flip(circuit, wires, product)):
            yield product


@contextmanager
def fused(
    circuit: Circuit, controls: Register, needed: int = 0, wanted: int = 0
) -> Iterator[Register]:
    """The controls as at most one wire, unless that would leave fewer than `needed` wires free."""
    with ExitStack() as stack:
        if len(controls) > 1 and circuit.free > needed:
            controls = [stack.enter_context(conjunction(circuit, controls, max(needed, wanted)))]
        yield controls


def swap(circuit: Circuit, controls: Register, one: int, other: int) -> None:
    """Exchange two wires if the controls are all 1."""
    if controls:
        with circuit.around(lambda: circuit.gate(CNOT, one, other)):
            flip(circuit, [*controls, other], one)
    else:
        circuit.gate(SWAP, one, other)


def flip_sign(circuit: Circuit, wires: Register) -> None:
    """Multiply the state in which these wires are all 1 by -1."""
    if not wires:
        circuit.append(Foreign(lambda: qml.GlobalPhase(math.pi), ()))
    elif len(wires) <= 2:
        circuit.gate(("PauliZ", "CZ")[len(wires) - 1], *wires)
    else:
        with circuit.around(lambda: circuit.gate("Hadamard", wires[-1])):
            flip(circuit, wires[:-1], wires[-1])


def flip_all(circuit: Circuit, controls: Register, targets: Register) -> None:
    """Flip each target if the controls are all 1."""
    if len(controls) > 1:
        spread(circuit, lambda first: flip(circuit, controls, first), targets)
    else:
        for target in targets:
            flip(circuit, controls, target)


def spread(circuit: Circuit, flip_one: Callable[[int], None], targets: Register) -> None:
    """Flip each target whenever `flip_one` would flip one. It runs once."""

    def fan_out() -> None:
        for other in targets[1:]:
            circuit.gate(CNOT, targets[0], other)

    if targets:
        with circuit.around(fan_out):
            flip_one(targets[0])
