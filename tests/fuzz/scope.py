"""What a part of a random program may use, and random expressions made from that."""

import random
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

_ROUND_ANGLES = ["0.0", "-0.0", "np.pi", "-np.pi", "np.pi / 2", "-np.pi / 2", "np.pi / 4"]
_ROUND_ANGLES += ["3 * np.pi / 4", "2 * np.pi", "-2 * np.pi", "3 * np.pi", "4 * np.pi"]
_AWKWARD_ANGLES = ["1", "-2", "0", "7", "1e-9", "1e-5", "-3e-4", "100.5", "np.pi - 1e-5"]
_AWKWARD_ANGLES += ["2 * np.pi + 1e-5", "np.pi / 2 + 1e-9", "np.float64(0.3)", "jnp.array(1.1)"]


@dataclass(frozen=True)
class Scope:
    random: random.Random
    counter: count
    wires: tuple[str, ...]
    """These are in any state."""
    clean: tuple[str, ...]
    """These are in |0>, and must be left so."""
    angles: tuple[str, ...] = ()
    integers: tuple[str, ...] = ()
    outcomes: tuple[str, ...] = ()
    may_measure: bool = False
    may_allocate: bool = True
    is_dense: bool = False
    """Whether its gates are of few kinds, so that many of them can merge."""

    def but(self, **changes):
        return replace(self, **changes)

    def without(self, wires):
        return self.but(
            wires=tuple(wire for wire in self.wires if wire not in wires),
            clean=tuple(wire for wire in self.clean if wire not in wires),
        )

    def constants_only(self):
        return self.but(angles=(), integers=(), outcomes=())

    def name(self, stem):
        return f"{stem}{next(self.counter)}"

    def chance(self, probability):
        return self.random.random() < probability

    def one_of(self, *choices):
        return self.random.choice(choices)

    def numpy_random(self):
        return np.random.default_rng(self.random.getrandbits(32))

    def bits(self, length):
        return [self.random.randrange(2) for _ in range(length)]

    def some_wires(self, fewest, most=None):
        if fewest > len(self.wires):
            raise NoRoom
        number = self.random.randint(fewest, min(most or fewest, len(self.wires)))
        return self.random.sample(self.wires, number)

    def clean_wires(self, number):
        if number > len(self.clean):
            raise NoRoom
        return self.random.sample(self.clean, number)

    def moving_wires(self, number):
        """Distinct wires, of which some may depend on an integer."""
        wires = self.some_wires(number)
        if not (self.integers and self.chance(0.2) and all(map(str.isdigit, self.wires))):
            return wires
        fixed = wires[: self.random.randrange(number)]
        others, shift = ", ".join(self.without(fixed).wires), self.integer()
        moving = [f"pick([{others}], {shift} + {k})" for k in range(number - len(fixed))]
        return self.random.sample(fixed + moving, number)

    def integer(self):
        if not self.integers or self.chance(0.15):
            return str(self.random.randint(0, 3))
        first, second = self.random.choices(self.integers, k=2)
        return self.one_of(first, first, f"({first} + 1)", f"({first} - {second} * 2)")

    def constant_angle(self):
        plain = [f"{self.random.uniform(-4, 4):.3f}"]
        return self.random.choice(self.one_of(plain, plain, _ROUND_ANGLES, _AWKWARD_ANGLES))

    def angle(self):
        constant, other = self.constant_angle(), self.constant_angle()
        if not self.angles or self.chance(0.5):
            return constant
        if self.outcomes and self.chance(0.2):
            return f"{self.one_of(*self.outcomes)} * 0.9"
        variable, integer = self.one_of(*self.angles), self.integer()
        return self.one_of(
            variable,
            variable,
            f"-{variable}",
            f"{variable} + {constant}",
            integer,
            f"np.pi / 4 * {integer}",
            f"jnp.array([{constant}, {other}, 0.4])[{integer} % 3]",
            f"jnp.array([{variable}, {constant}])[{integer} % 2]",
            f"jnp.where({variable} > 0.512, {constant}, {other})",
            f"jnp.cos(0.3 * {integer})",
        )

    def test(self):
        if self.outcomes and self.chance(0.7):
            first, second = self.random.choices(self.outcomes, k=2)
            return self.one_of(first, f"{first} == 0", f"{first} + {second} == 1")
        integer, angle = self.integer(), self.one_of(*self.angles)
        return self.one_of(f"{integer} % 2 == 0", f"{integer} > 1", f"{angle} > 0.512")

    def draw(self, makers, *arguments):
        """The result of one of the weighted makers for which there are enough wires."""
        while True:
            (make,) = self.random.choices(list(makers), list(makers.values()))
            try:
                return make(self, *arguments)
            except NoRoom:
                continue


class NoRoom(Exception):
    """The scope has too few wires, or forbids the construct."""
