"""The meanings of arithmetic templates, as permutations computed in Python's integers."""

import copy
import math
from collections.abc import Callable, Sequence
from typing import Any

import pennylane as qml

from peval.simulation.meanings.steps import (
    SWAP,
    Definition,
    H,
    Matrix,
    Promise,
    Register,
    Step,
    Update,
    X,
    check_length,
    framed,
    inverse,
    phase_shift,
    zero,
)

MISUSED_AND = "the target of a TemporaryAND is not zero before it, or after its adjoint"

_FINEST_TURN = 64
"""A turn by 2**-64 of a circle is lost in a float64's rounding."""


def _register(op: Any, name: str) -> Register:
    return tuple(op.hyperparameters[name])


def _below(op: Any, mod: int, *registers: Register) -> list[Step]:
    text = f"a register of {op.name} is not below its modulus"
    return [Promise(wires, mod, text) for wires in registers if mod < 2 ** len(wires)]


def _addition(
    target: Register, reads: Sequence[Register], mod: int, amount: Callable[..., int]
) -> Update:
    def adding(sign: int) -> Callable[..., int]:
        return lambda x, *read: (x + sign * amount(*read)) % mod if x < mod else x

    return Update(target, tuple(reads), adding(1), adding(-1), _edges(mod))


def _multiplication(
    target: Register, reads: Sequence[Register], mod: int, factor: Callable[..., int]
) -> Update:
    return Update(
        target,
        tuple(reads),
        lambda x, *read: x * factor(*read) % mod if x < mod else x,
        lambda x, *read: x * pow(factor(*read), -1, mod) % mod if x < mod else x,
        _edges(mod),
    )


def _edges(mod: int) -> tuple[int, ...]:
    return mod - 1, max(mod - 2, 0), mod // 2, (mod + 1) // 2


def _out_of_place(op: Any, reads: Sequence[Register], amount: Callable[..., int]) -> list[Step]:
    output = _register(op, "output_wires")
    mod = int(op.hyperparameters.get("mod") or 2 ** len(output))
    # With the full modulus, an input that is wider than the output only wraps around.
    steps = _below(op, mod, output, *reads) if mod < 2 ** len(output) else []
    if op.hyperparameters.get("output_wires_zeroed"):
        steps.append(zero(output, f"the output of {op.name} does not start at zero"))
    return [*steps, _addition(output, reads, mod, amount)]


def _signed(value: int, register: Register) -> int:
    return value - (value >> (len(register) - 1) << len(register))


def _adder(op: Any) -> list[Step]:
    x, k, mod = _register(op, "x_wires"), op.hyperparameters["k"], int(op.hyperparameters["mod"])
    return [*_below(op, mod, x), _addition(x, (), mod, lambda: int(k))]


def fourier_transform(wires: Register) -> list[Step]:
    """|x> to the sum of exp(2πi xy/N) |y>, as a product over the bits of y."""
    check_length(len(wires) * min(len(wires), _FINEST_TURN))
    turns = [phase_shift(math.pi / 2**gap) for gap in range(1, _FINEST_TURN)]
    steps: list[Step] = []
    for position, wire in enumerate(wires):
        steps.append(Matrix(H, (wire,)))
        lower = zip(turns, wires[position + 1 : position + _FINEST_TURN], strict=False)
        steps += (Matrix(turn, (wire,), ((other, True),)) for turn, other in lower)
    return steps + [Matrix(SWAP, (wires[i], wires[-1 - i])) for i in range(len(wires) // 2)]


def _phase_adder(op: Any) -> list[Step]:
    x, data = _register(op, "x_wires"), op.hyperparameters
    k, mod = int(data["k"]), int(data["mod"])
    if mod == 2 ** len(x):
        turns = (k % 2**bits / 2**bits for bits in range(1, len(x) + 1))
        return [Matrix(phase_shift(math.tau * t), (w,)) for t, w in zip(turns, x, strict=True)]
    transform = fourier_transform(x)
    domain = _below(op, min(mod, 2 ** (len(x) - 1)), x)
    return framed(inverse(transform), [*domain, _addition(x, (), mod, lambda: k)])


def raised(op: Any, exponent: int) -> Any:
    """A power of an adder or multiplier of a constant, as one of them. Of others, `None`."""
    if type(op) not in (qml.Adder, qml.PhaseAdder, qml.Multiplier):
        return None
    power = copy.deepcopy(op)
    k, mod = int(op.hyperparameters["k"]), int(op.hyperparameters["mod"])
    is_product = type(op) is qml.Multiplier
    power.hyperparameters["k"] = pow(k, exponent, mod) if is_product else k * exponent % mod
    return power


def _semi_adder(op: Any) -> list[Step]:
    x, y = _register(op, "x_wires"), _register(op, "y_wires")
    return [_addition(y, [x], 2 ** len(y), lambda value: value)]


def _incrementer(op: Any) -> list[Step]:
    work = set(op.hyperparameters["work_wires"])
    x = tuple(wire for wire in op.wires if wire not in work)
    return [_addition(x, (), 2 ** len(x), lambda: 1)]


def _out_adder(op: Any) -> list[Step]:
    reads = _register(op, "x_wires"), _register(op, "y_wires")
    return _out_of_place(op, reads, lambda x, y: x + y)


def _out_multiplier(op: Any) -> list[Step]:
    reads = _register(op, "x_wires"), _register(op, "y_wires")
    return _out_of_place(op, reads, lambda x, y: x * y)


def _signed_out_multiplier(op: Any) -> list[Step]:
    xs, ys = _register(op, "x_wires"), _register(op, "y_wires")
    return _out_of_place(op, [xs, ys], lambda x, y: _signed(x, xs) * _signed(y, ys))


def _out_square(op: Any) -> list[Step]:
    return _out_of_place(op, [_register(op, "x_wires")], lambda x: x * x)


def _signed_out_square(op: Any) -> list[Step]:
    xs = _register(op, "x_wires")
    return _out_of_place(op, [xs], lambda x: _signed(x, xs) ** 2)


def _out_poly(op: Any) -> list[Step]:
    function = op.hyperparameters["polynomial_function"]
    reads = [tuple(register) for register in op.hyperparameters["input_registers"]]
    return _out_of_place(op, reads, lambda *values: int(function(*values)))


def _multiplier(op: Any) -> list[Step]:
    x, k, mod = _register(op, "x_wires"), op.hyperparameters["k"], int(op.hyperparameters["mod"])
    return [*_below(op, mod, x), _multiplication(x, (), mod, lambda: int(k))]


def _mod_exp(op: Any) -> list[Step]:
    x, output = _register(op, "x_wires"), _register(op, "output_wires")
    base, mod = int(op.hyperparameters["base"]), int(op.hyperparameters["mod"])
    powers: dict[int, int] = {}  # At 2,048 bits, each takes tens of milliseconds.

    def power(exponent: int) -> int:
        if exponent not in powers:
            powers[exponent] = pow(base, exponent, mod)
        return powers[exponent]

    return [*_below(op, mod, output), _multiplication(output, [x], mod, power)]


def _comparator(op: Any) -> list[Step]:
    x, target = _register(op, "control_wires"), _register(op, "target_wires")
    value, geq = int(op.hyperparameters["value"]), bool(op.hyperparameters["geq"])

    def flip(bit: int, number: int) -> int:
        return bit ^ ((number >= value) == geq)

    return [Update(target, (x,), flip, flip, near(value, len(x)))]


def near(value: int, width: int) -> list[int]:
    """A value, its neighbours, and those that differ from it in one bit."""
    return [value, max(value - 1, 0), value + 1, *(value ^ 1 << bit for bit in range(width))]


def temporary_and(op: Any) -> list[Step]:
    """A Toffoli with the operator's control values, whose target must start at zero."""
    *inputs, target = op.wires
    controls = tuple(zip(inputs, map(bool, op.hyperparameters["control_values"]), strict=True))
    return [zero([target], MISUSED_AND), Matrix(X, (target,), controls)]


MEANINGS: dict[str, Definition] = {
    "Adder": _adder,
    "Incrementer": _incrementer,
    "IntegerComparator": _comparator,
    "ModExp": _mod_exp,
    "Multiplier": _multiplier,
    "OutAdder": _out_adder,
    "OutMultiplier": _out_multiplier,
    "OutPoly": _out_poly,
    "OutSquare": _out_square,
    "PhaseAdder": _phase_adder,
    "QFT": lambda op: fourier_transform(tuple(op.wires)),
    "SemiAdder": _semi_adder,
    "SignedOutMultiplier": _signed_out_multiplier,
    "SignedOutSquare": _signed_out_square,
    "TemporaryAND": temporary_and,
}
