"""Random nests of loops, branches, calls, measurements and allocation, and depth on a tape."""

import jax.numpy as jnp
import pennylane as qml

WIRES = 6
GATE_SET = {"H", "T", "Adjoint(T)", "RZ", "CNOT", "MidMeasure", "GlobalPhase"}
_NO_LAYER = ("GlobalPhase", "Allocate", "Deallocate")
_COUNTED = {"T": ("T", "Adjoint(T)"), "rotations": ("RZ",)}


def tape_depth(tape, layers="gates"):
    """The longest path, if every conditional gate runs."""
    free, depth = {}, 0
    for op in tape.operations:
        is_conditional = isinstance(op, qml.ops.Conditional)
        name = op.base.name if is_conditional else op.name
        if name in _NO_LAYER:
            continue
        outcomes = [m.meas_uid for m in op.meas_val.measurements] if is_conditional else []
        time = max(free.get(wire, 0) for wire in [*op.wires, *outcomes])
        time += layers == "gates" or name in _COUNTED[layers]
        free.update(dict.fromkeys([*op.wires, getattr(op, "meas_uid", None)], time))
        depth = max(depth, time)
    return depth


def loop(*limits):
    """Runs the decorated function for each index, as a rolled loop."""

    def run(body):
        def step(i):
            body(i)

        qml.for_loop(*limits)(step)()

    return run


def random_circuit(rng, lengths, measures=True, picks=True):
    """A function of `n` and `m`. A loop's length is one of `lengths`, or a function of them."""

    def first_wire(indices):
        if not (indices and picks) or rng.random() < 0.5:
            wire = rng.randrange(WIRES)
            return lambda _: wire
        i, j, shift = rng.randrange(indices), rng.randrange(indices), rng.randrange(WIRES)
        table = jnp.array([rng.randrange(WIRES) for _ in range(4)])
        return rng.choice(
            [
                lambda v: (v[i] + shift) % WIRES,
                lambda v: (v[i] + v[j]) % 3,
                lambda v: (v[i] * v[j] - v[0] // 2) % 4,
                lambda v: table[v[i] % 4],
                lambda v: v[i] // 2 % WIRES,
            ]
        )

    def leaf(indices):
        first, gap = first_wire(indices), rng.randrange(1, WIRES)

        def allocated(a, b):
            with qml.allocate(1, "zero", restored=False) as (spare,):
                qml.T(spare), qml.T(spare), qml.CNOT([spare, a]), qml.T(spare)

        def corrected(a, b):
            qml.cond(qml.measure(a), qml.T)(b)

        apply = rng.choice(
            [
                *[lambda a, b: qml.CNOT([a, b]), lambda a, b: qml.T(a)] * 3,
                lambda a, b: qml.H(a),
                lambda a, b: qml.RZ(0.3, a),
                lambda a, b: qml.CRZ(0.4, [a, b]),
                lambda a, b: qml.PhaseShift(0.5, a),
                lambda a, b: qml.measure(a),
                allocated,
                *[corrected] * measures,
            ]
        )
        return lambda v, _: apply(first(v), (first(v) + gap) % WIRES)

    def statement(indices, levels):
        kind = rng.choice(["leaf", "leaf", "for", "for", "if"]) if levels else "leaf"
        if kind == "leaf" or (kind == "if" and not (indices and picks)):
            return leaf(indices)
        if kind == "if":
            i, arms = rng.randrange(indices), [block(indices, levels - 1) for _ in range(2)]
            test = rng.choice([lambda k: k % 3 == 1, lambda k: k < 3, lambda k: k == 1])
            return lambda v, given: qml.cond(test(v[i]), *(_bound(a, v, given) for a in arms))()
        body, length = block(indices + 1, levels - 1), rng.choice(lengths)

        def run(v, given):
            stop = length(*given, *v) if callable(length) else length
            loop(stop)(lambda i: body([*v, i], given))

        return run

    def block(indices, levels):
        parts = [statement(indices, levels) for _ in range(rng.randint(1, 4))]
        return lambda v, given: [part(v, given) for part in parts]

    whole = block(0, rng.randint(1, 3))

    def circuit(n, m):
        whole([], (n, m))
        return qml.probs(wires=range(WIRES))

    return circuit


def _bound(part, indices, given):
    def arm():
        part(indices, given)

    return arm
