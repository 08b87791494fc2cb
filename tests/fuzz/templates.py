"""Random uses of templates and matrices, each with its documented meaning."""

import math
from functools import reduce

import numpy as np
from scipy.linalg import block_diag, expm
from scipy.stats import unitary_group

from tests.fuzz import matrices
from tests.fuzz.language import Gate, listed
from tests.fuzz.matrices import permutation, phases, rotation
from tests.fuzz.scope import NoRoom
from tests.fuzz.state import Step, matrix_of


def _fixed(text, wires, matrix):
    return Gate(text, wires, lambda: matrix)


def _array(array):
    return f"np.array({np.asarray(array).tolist()})"


def _in_turn(factors):
    return reduce(lambda done, factor: factor @ done, factors)


def _registers(scope, *most):
    """Disjoint registers of one wire or more."""
    wires = scope.some_wires(len(most), sum(most))
    registers = [[wires.pop()] for _ in most]
    for wire in wires:
        scope.one_of(*(r for r, m in zip(registers, most, strict=True) if len(r) < m)).append(wire)
    return registers


def _word(scope, length):
    return "".join(scope.random.choices("IXYZ", k=length))


def pauli_rotation(scope):
    wires = scope.some_wires(1, 3)
    word = "Z" * len(wires) if scope.chance(0.3) else _word(scope, len(wires))
    head = "qml.MultiRZ({}" if set(word) == {"Z"} else f"qml.PauliRot({{}}, {word!r}"
    return Gate(f"{head}, {listed(wires)})", wires, lambda a: rotation(word, a), (scope.angle(),))


def multi_controlled_x(scope):
    wires = scope.some_wires(2, 5)
    values, kind = scope.bits(len(wires) - 1), scope.one_of("zeroed", "borrowed")
    work = (scope.clean if kind == "zeroed" else scope.without(wires).wires)[
        : scope.one_of(0, 1, 2)
    ]
    text = f"qml.MultiControlledX({listed(wires)}, {values}, {listed(work)}, {kind!r})"
    flip = permutation([1] * len(wires), lambda *b: (*b[:-1], b[-1] ^ (list(b[:-1]) == values)))
    return _fixed(text, wires, flip)


def _unitary(scope, wires):
    """Half are close to a matrix that needs fewer gates."""
    generator, size = scope.numpy_random(), 2**wires
    generic = unitary_group.rvs(size, random_state=generator)
    if scope.chance(0.4):
        return generic
    local = reduce(np.kron, [unitary_group.rvs(2, random_state=generator) for _ in range(wires)])
    shuffled = np.eye(size)[generator.permutation(size)]
    diagonal = phases(*generator.uniform(-3, 3, size))
    special = scope.one_of(np.eye(size), -np.eye(size), local, shuffled, diagonal, local @ shuffled)
    nudge = scope.one_of(0, 0, 1e-9, 1e-6, 1e-4, 1e-2)
    return special @ expm(1j * nudge * (generic + generic.conj().T))


def unitary(scope):
    wires = scope.some_wires(scope.one_of(1, 1, 1, 2, 2, 2, 2, 2, 2, 3))
    matrix = _unitary(scope, len(wires))
    if len(wires) < 3 and scope.chance(0.3 / len(wires) ** 2):
        text = f"qml.QubitUnitary({_array(matrix)} * jnp.exp(1j * ({{}})), {listed(wires)})"
        return Gate(text, wires, lambda a: matrix * np.exp(1j * a), (scope.angle(),))
    return _fixed(f"qml.QubitUnitary({_array(matrix)}, {listed(wires)})", wires, matrix)


def controlled_unitary(scope):
    controls, targets = _registers(scope, 3, scope.one_of(1, 1, 1, 2))
    matrix, values = _unitary(scope, len(targets)), scope.bits(len(controls))
    rows = np.ndindex(*[2] * len(controls))
    whole = block_diag(*(matrix if list(row) == values else np.eye(len(matrix)) for row in rows))
    wires = controls + targets
    text = f"qml.ControlledQubitUnitary({_array(matrix)}, {listed(wires)}, control_values={values})"
    return _fixed(text, wires, whole)


def layers(scope):
    wires, depth = scope.some_wires(2, 3), scope.one_of(1, 2)
    ring = [(k, (k + 1) % len(wires)) for k in range(1 if len(wires) == 2 else 3)]
    cnots = [Step(matrices.controlled(matrices.X), pair) for pair in ring]

    def matrix(*angles):
        rows = np.reshape(angles, (depth, -1))
        turns = [[Step(rotation("X", a), (k,)) for k, a in enumerate(row)] for row in rows]
        return matrix_of([step for row in turns for step in row + cnots], range(len(wires)))

    table = listed([listed(["{}"] * len(wires))] * depth)
    angles = tuple(scope.angle() for _ in range(depth * len(wires)))
    return Gate(
        f"qml.BasicEntanglerLayers(jnp.array({table}), {listed(wires)})", wires, matrix, angles
    )


def diagonal(scope):
    wires = scope.some_wires(1, 2)
    angles = tuple(scope.angle() for _ in range(2 ** len(wires)))
    entries = f"jnp.exp(1j * jnp.array({listed(['{}'] * len(angles))}))"
    return Gate(f"qml.DiagonalQubitUnitary({entries}, {listed(wires)})", wires, phases, angles)


def multiplexer(scope):
    wires, axis = scope.some_wires(2, 3), scope.one_of(*"XYZ")
    angles = tuple(scope.angle() for _ in range(2 ** (len(wires) - 1)))
    table = f"jnp.array({listed(['{}'] * len(angles))}, float)"
    text = f"qml.SelectPauliRot({table}, {listed(wires[:-1])}, {wires[-1]}, {axis!r})"
    return Gate(text, wires, lambda *a: block_diag(*(rotation(axis, each) for each in a)), angles)


def projector_phase(scope):
    wires = scope.some_wires(1, 3)
    size = 2 ** len(wires)
    dim = scope.random.randint(0, size)
    signs = np.where(np.arange(size) < dim, 1, -1)
    text = f"qml.PCPhase({{}}, {dim}, {listed(wires)})"
    return Gate(text, wires, lambda a: phases(*a * signs), (scope.angle(),))


def fourier(scope):
    wires = scope.some_wires(1, 3)
    return _fixed(f"qml.QFT({listed(wires)})", wires, matrices.fourier(len(wires)))


def grover(scope):
    wires = scope.some_wires(2, 4)
    size, work = 2 ** len(wires), scope.clean[: scope.one_of(0, 1)]
    text = f"qml.GroverOperator({listed(wires)}, {listed(work)})"
    return _fixed(text, wires, 2 * np.ones((size, size)) / size - np.eye(size))


def flip_sign(scope):
    wires = scope.some_wires(1, 3)
    state = scope.random.randrange(2 ** len(wires))
    signs = np.where(np.arange(2 ** len(wires)) == state, -1, 1)
    return _fixed(f"qml.FlipSign({state}, {listed(wires)})", wires, np.diag(signs))


def permute(scope):
    wires = scope.some_wires(2, 4)
    order = scope.random.sample(range(len(wires)), len(wires))
    matrix = permutation([1] * len(wires), lambda *bits: [bits[k] for k in order])
    return _fixed(f"qml.Permute({listed(wires[k] for k in order)}, {listed(wires)})", wires, matrix)


def comparator(scope):
    wires, geq = scope.some_wires(2, 4), scope.chance(0.5)
    value = scope.random.randint(0, 2 ** (len(wires) - 1) + 1)
    matrix = permutation([len(wires) - 1, 1], lambda x, t: (x, t ^ ((x >= value) == geq)))
    return _fixed(
        f"qml.IntegerComparator({value}, geq={geq}, wires={listed(wires)})", wires, matrix
    )


def _addend(scope):
    return scope.one_of(0, 1, 3, 5, -1, -6, 2**53 + 1, 2**64 + 3)


def adder(scope):
    wires, k = scope.some_wires(1, 3), _addend(scope)
    matrix = permutation([len(wires)], lambda x: [(x + k) % 2 ** len(wires)])
    if scope.chance(0.6):
        return _fixed(f"qml.Adder({k}, {listed(wires)})", wires, matrix)
    basis = matrices.fourier(len(wires))
    return _fixed(f"qml.PhaseAdder({k}, {listed(wires)})", wires, basis @ matrix @ basis.conj().T)


def semi_adder(scope):
    x, y = _registers(scope, 2, 3)
    work = scope.clean_wires(len(y) - 1)
    matrix = permutation([len(x), len(y)], lambda a, b: (a, (a + b) % 2 ** len(y)))
    return _fixed(f"qml.SemiAdder({listed(x)}, {listed(y)}, {listed(work)})", x + y, matrix)


def multiplier(scope):
    wires, k = scope.some_wires(1, 2), scope.one_of(1, 3, 7, -1)
    mod, work = 2 ** len(wires), scope.clean_wires(len(wires))
    text = f"qml.Multiplier({k}, {listed(wires)}, {mod}, {listed(work)})"
    return _fixed(text, wires, permutation([len(wires)], lambda x: [x * k % mod]))


def out_of_place(scope):
    x, y, out = _registers(scope, 2, 1, 2)
    a, b = scope.random.randint(-2, 3), scope.random.randint(-2, 5)
    polynomial = f"{a} * x * y + x + {b}"
    head, formula = scope.one_of(
        (f"OutAdder({listed(x)}, {listed(y)}", "x + y"),
        (f"OutMultiplier({listed(x)}, {listed(y)}", "x * y"),
        (f"OutPoly(lambda x, y: {polynomial}, [{listed(x)}, {listed(y)}]", polynomial),
    )
    function, mod = eval(f"lambda x, y: {formula}"), 2 ** len(out)
    matrix = permutation(
        [len(x), len(y), len(out)], lambda p, q, r: (p, q, (r + function(p, q)) % mod)
    )
    return _fixed(f"qml.{head}, {listed(out)})", x + y + out, matrix)


def _hamiltonian(scope, wires, words):
    weights = [round(scope.random.uniform(-1.5, 1.5), 2) or 1.0 for _ in words]
    terms = [
        " @ ".join(f"qml.{letter}({wire})" for letter, wire in zip(word, wires, strict=True))
        for word in words
    ]
    maker = scope.one_of("qml.Hamiltonian", "qml.dot")
    return f"{maker}({weights}, {listed(terms)})", list(zip(weights, words, strict=True))


def _exponentials(terms, time):
    return [rotation(word, 2 * weight * time) for weight, word in terms]


def evolution(scope):
    wires = scope.some_wires(1, 3)
    source, terms = _hamiltonian(scope, wires, [_word(scope, len(wires))])
    text = scope.one_of(f"qml.evolve({source}, {{}})", f"qml.exp({source}, -1j * ({{}}))")
    return Gate(text, wires, lambda t: _exponentials(terms, t)[0], (scope.angle(),))


def product_formula(scope):
    wires, steps = scope.some_wires(1, 2), scope.one_of(1, 1, 2)
    words = [_word(scope, len(wires)) for _ in range(scope.random.randint(1, 3))]
    source, terms = _hamiltonian(scope, wires, words)
    if len(words) == 1 or scope.chance(0.5):
        text = f"qml.ApproxTimeEvolution({source}, {{}}, {steps})"
        # It has one factor for each distinct word, in the place where the word first stands.
        terms = [(sum(c for c, w in terms if w == word), word) for word in dict.fromkeys(words)]
    else:
        # The second order is symmetric, and TrotterProduct approximates exp(+iHt).
        text = f"qml.TrotterProduct({source}, {{}}, {steps}, order=2)"
        terms = [(-weight / 2, word) for weight, word in terms + terms[::-1]]
    angles = (scope.angle(),)
    return Gate(text, wires, lambda t: _in_turn(_exponentials(terms, t / steps) * steps), angles)


def commuting_evolution(scope):
    wires = scope.some_wires(2)
    family = scope.one_of(["XX", "YY", "ZZ", "II"], ["ZI", "IZ", "ZZ", "II"], ["XY", "YX"])
    source, terms = _hamiltonian(scope, wires, scope.random.sample(family, scope.one_of(1, 2)))
    text = f"qml.CommutingEvolution({source}, {{}})"
    return Gate(text, wires, lambda t: _in_turn(_exponentials(terms, t)), (scope.angle(),))


def embedding(scope):
    wires, axis = scope.some_wires(1, 3), scope.one_of(*"XYZ")
    text = (
        f"qml.AngleEmbedding(jnp.array({listed(['{}'] * len(wires))}), {listed(wires)}, {axis!r})"
    )
    angles = tuple(scope.angle() for _ in wires)
    return Gate(text, wires, lambda *a: reduce(np.kron, [rotation(axis, x) for x in a]), angles)


def reflection(scope):
    (wire,), tilt = scope.some_wires(1), round(scope.random.uniform(-3, 3), 2)
    column = rotation("Y", tilt)[:, :1]
    text, projector = f"qml.Reflection(qml.RY({tilt}, {wire}), {{}})", column @ column.conj().T
    angles = (scope.angle(),)
    return Gate(text, [wire], lambda a: (1 - np.exp(1j * a)) * projector - np.eye(2), angles)


ANY_STATE = {pauli_rotation: 3, multi_controlled_x: 2, unitary: 4, evolution: 2, product_formula: 2}
ANY_STATE |= dict.fromkeys([diagonal, multiplexer, projector_phase, fourier, grover, flip_sign], 1)
ANY_STATE |= dict.fromkeys([permute, comparator, adder, semi_adder, out_of_place, embedding], 1)
ANY_STATE |= {
    commuting_evolution: 1,
    reflection: 0.5,
    multiplier: 0.3,
    controlled_unitary: 1,
    layers: 1,
}
"""These are defined on every state of their wires. The numbers are weights."""


def temporary_and(scope):
    inputs, (target,), values = scope.some_wires(2), scope.clean_wires(1), scope.bits(2)
    matrix = permutation([1, 1, 1], lambda a, b, t: (a, b, t ^ ([a, b] == values)))
    wires = [*inputs, target]
    return _fixed(f"qml.TemporaryAND({listed(wires)}, {tuple(values)})", wires, matrix)


def look_up(scope):
    inputs, targets = scope.some_wires(1, 3), scope.clean_wires(scope.one_of(1, 1, 2))
    rows = [scope.bits(len(targets)) for _ in range(scope.random.randint(1, 2 ** len(inputs)))]
    work = scope.without(targets).clean[: scope.random.randint(0, 3)]
    table = [int("".join(map(str, row)), 2) for row in rows] + [0] * 2 ** len(inputs)
    matrix = permutation([len(inputs), len(targets)], lambda i, t: (i, t ^ table[i]))
    text = f"qml.QROM({_array(rows)}, {listed(inputs)}, {listed(targets)}, {listed(work)})"
    return _fixed(text, inputs + targets, matrix)


def copy(scope):
    wires = scope.some_wires(1) + scope.clean_wires(1)
    return _fixed(f"qml.CNOT({listed(wires)})", wires, matrices.controlled(matrices.X))


INTO_ZEROS = {temporary_and: 2, look_up: 2, copy: 1}
"""These write a function of some wires to clean ones."""


def preparation(scope):
    wires, generator = scope.some_wires(1, 3), scope.numpy_random()
    size = 2 ** len(wires)
    if scope.chance(0.25):
        bits = scope.bits(len(wires))
        state = reduce(np.kron, [np.eye(2)[bit] for bit in bits])
        text = f"qml.BasisState({_array(bits)}, {listed(wires)})"
    else:
        state = generator.normal(size=size) + scope.one_of(0, 1j) * generator.normal(size=size)
        state[generator.permutation(size)[: scope.random.randrange(size)]] *= scope.one_of(0, 1e-5)
        state /= np.linalg.norm(state)
        name = scope.one_of("StatePrep", "MottonenStatePreparation")
        text = f"qml.{name}({_array(state)}, wires={listed(wires)})"
    return _fixed(text, wires, np.outer(state, np.eye(size)[0])), 1


def modular(scope):
    wires = scope.some_wires(2, 3)
    mod, k = scope.random.randrange(3, 2 ** len(wires)), _addend(scope)
    if len(wires) == 2 and len(scope.clean) >= 4 and scope.chance(0.3):
        if math.gcd(k, mod) != 1:
            raise NoRoom
        name, work, table = "Multiplier", scope.clean_wires(4), [x * k for x in range(mod)]
    else:
        name, work, table = "Adder", scope.clean_wires(2), [x + k for x in range(mod)]
    matrix = permutation([len(wires)], lambda x: [table[x] % mod if x < mod else x])
    return _fixed(f"qml.{name}({k}, {listed(wires)}, {mod}, {listed(work)})", wires, matrix), mod


OPENINGS = {preparation: 2, modular: 1}
"""Each also gives a bound. It is defined only where its wires hold a number below that."""
