"""Seeded random programs of loops, branches and modifiers agree with default.qubit."""

import random
from contextlib import nullcontext

import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest

import peval
from tests.support import ROTATIONS, assert_close, compiled, qnode, simulate, spread, undecomposed
from tests.tiers import seeds

WIRES = 5
GATES = [qml.T, qml.SX, qml.RX, qml.PhaseShift, qml.CRY, qml.ISWAP, qml.IsingXY, qml.Toffoli]
GATE_SET = ROTATIONS | {"Hadamard", "T", "S", "PauliX"}


class Generator:
    """Each method gives a function of the scope: the angles and the integers that are visible."""

    def __init__(self, seed):
        self.random = random.Random(seed)

    def integer(self):
        place, offset = self.random.randrange(8), self.random.randrange(3)
        if self.random.random() < 0.3:
            return lambda angles, integers: offset + 1
        return lambda angles, integers: integers[place % len(integers)] + offset

    def angle(self):
        place, integer = self.random.randrange(8), self.integer()
        constant = self.random.choice([0.0, np.pi / 4, np.pi, -0.7, 1.3])
        return self.random.choice(
            [
                lambda a, n: constant,
                lambda a, n: a[place % len(a)] + constant,
                lambda a, n: jnp.array([0.0, np.pi / 2, 0.4])[integer(a, n) % 3],
                lambda a, n: jnp.array([a[0], constant])[integer(a, n) % 2],
                lambda a, n: jnp.where(a[-1] > 0.5, constant, 0.2),
                lambda a, n: jnp.cos(constant * integer(a, n)),
            ]
        )

    def gate(self, wires, depth):
        cls = self.random.choice([gate for gate in GATES if gate.num_wires <= len(wires)])
        angles = [self.angle() for _ in range(cls.num_params)]
        order, shift = self.random.sample(wires, len(wires)), self.integer()
        moves = self.random.random() < 0.3

        def gate(*scope):
            places = [(k + shift(*scope)) % len(order) for k in range(cls.num_wires)]
            chosen = [jnp.array(order)[place] for place in places] if moves else order
            labels = [w if qml.math.is_abstract(w) else int(w) for w in chosen[: cls.num_wires]]
            cls(*(angle(*scope) for angle in angles), wires=labels)

        return gate

    def loop(self, wires, depth):
        body, stop = self.block(wires, depth), self.integer()
        stride = self.random.choice([1, 1, 2, -1])

        def loop(angles, integers):
            def step(i, carried):
                body([*angles, carried], [*integers, i])
                return carried / 2 + 0.1

            end = stop(angles, integers) % 4
            last = qml.for_loop(*((0, end) if stride > 0 else (end, 0)), stride)(step)(0.9)
            qml.PhaseShift(last, wires[0])

        return loop

    def while_loop(self, wires, depth):
        body, first = self.block(wires, depth), self.angle()

        def loop(angles, integers):
            def step(carried):
                body([*angles, carried], integers)
                return carried + 0.83

            qml.while_loop(lambda carried: carried < 1.1)(step)(first(angles, integers))

        return loop

    def branch(self, wires, depth):
        arms, integer = [self.block(wires, depth) for _ in range(2)], self.integer()
        return lambda *s: qml.cond(integer(*s) % 2 == 0, lambda: arms[0](*s), lambda: arms[1](*s))()

    def adjoint(self, wires, depth):
        body = self.block(wires, depth)
        return lambda *scope: qml.adjoint(lambda: body(*scope))()

    def ctrl(self, wires, depth):
        control, *others = self.random.sample(wires, len(wires))
        if len(others) < WIRES - 2:
            return self.gate(wires, depth)
        body, value = self.block(others, depth), self.random.randrange(2)
        return lambda *scope: qml.ctrl(lambda: body(*scope), control, [value])()

    def block(self, wires, depth):
        nests = [self.loop, self.while_loop, self.branch, self.adjoint, self.ctrl] if depth else []
        makers = self.random.choices([self.gate, self.gate, *nests], k=self.random.randint(1, 3))
        parts = [make(wires, depth - 1) for make in makers]

        def block(*scope):
            for part in parts:
                part(*scope)

        return block


class WithAllocation(Generator):
    """Also borrows wires around a block: allocated ones, or else `spare` ones of the device."""

    def __init__(self, seed, spare):
        super().__init__(seed)
        self.spare, self.held = spare, []

    def gate(self, wires, depth):
        plain, angle = super().gate(wires, depth), self.angle()
        place, target = self.random.randrange(4), self.random.choice(wires)

        def gate(*scope):
            plain(*scope)
            if self.held:
                qml.PhaseShift(angle(*scope), self.held[place % len(self.held)])
                qml.CPhase(0.7, [self.held[(place + 1) % len(self.held)], target])

        return gate

    def borrowing(self, wires, depth):
        body = self.block(wires[2:], depth)

        def borrow(*scope):
            with nullcontext(self.spare) if self.spare else qml.allocate(2, restored=True) as work:
                self.held = [work[0], work[1]]
                copy = qml.CNOT([wires[0], work[0]]), qml.CNOT([wires[1], work[1]])
                body(*scope)
                for gate in copy:
                    qml.apply(gate)

        return borrow


@pytest.mark.parametrize("seed", seeds(2, 15, 30))
def test_random_circuit_with_allocated_wires(seed):
    def make(spare):
        body = WithAllocation(seed, spare).borrowing(list(range(WIRES + 1)), depth=2)

        def circuit(x, n):
            spread(WIRES + 1)
            for _ in range(2):
                body([x, 0.25], [n, 2])
            spread(WIRES + 1)
            return qml.probs(wires=range(WIRES + 1))

        return circuit

    wanted = undecomposed(make([WIRES + 1, WIRES + 2]), WIRES + 3, 0.3, 1)
    options = {"gate_set": GATE_SET, "layout": ("flat", "shared", "table")[seed % 3]}
    program = peval.specialize(qnode(make(None), WIRES + 1), 0.3, 1, **options)
    assert_close(program.run(0.3, 1), wanted)
    assert_close(compiled(make(None), WIRES + 1, **options)(0.3, 1), wanted)


@pytest.mark.parametrize("seed", seeds(5, 60, 120))
def test_random_circuit(seed):
    body = Generator(seed).block(list(range(WIRES)), depth=3)

    def circuit(x, n):
        spread(WIRES)
        body([x, 0.25], [n, 2])
        return qml.state()

    layout = ("flat", "shared", "table")[seed % 3]
    options = {"gate_set": GATE_SET, "layout": layout, "optimize": seed % 4 == 3}
    program = peval.specialize(qnode(circuit, WIRES), 0.3, 1, **options)
    function = compiled(circuit, WIRES, **options) if seed % 2 else program.run
    for args in (0.3, 1), (0.8, 2):
        wanted, tape = undecomposed(circuit, WIRES, *args), program.tape(*args)
        assert_close(simulate(tape, WIRES), wanted)
        assert_close(function(*args), wanted)

    resources, cnots = program.resources(), sum(op.name == "CNOT" for op in tape.operations)
    counts = (side.gates.get("CNOT", 0) for side in (resources.lower, resources))
    fewest, most = (c if isinstance(c, int) else c.subs("n", args[1]).doit() for c in counts)
    assert fewest <= cnots <= most
