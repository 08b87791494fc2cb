"""Random gates, and operators that are made of other operators."""

from dataclasses import replace

import numpy as np

from tests.fuzz import matrices, templates
from tests.fuzz.language import Composite, Gate, evaluate, listed, names_for
from tests.fuzz.scope import NoRoom
from tests.fuzz.state import Step, inverse, matrix_of, under_control

_COMMON = ["RX", "RY", "RZ", "PhaseShift", "Rot", "Hadamard", "PauliX", "S", "T", "CNOT", "CZ"]


def named(name, wires, angles=()):
    text = f"qml.{name}({'{}, ' * len(angles)}wires={listed(wires)})"
    return Gate(text, wires, matrices.GATES[name][2], tuple(angles))


def gate(scope, depth=0):
    names = _COMMON if scope.chance(0.4) else matrices.GATES
    name = scope.one_of(*(name for name in names if matrices.GATES[name][0] <= len(scope.wires)))
    wires, angles, _ = matrices.GATES[name]
    return named(name, scope.moving_wires(wires), [scope.angle() for _ in range(angles)])


def global_phase(scope, depth=0):
    return Gate("qml.GlobalPhase({})", [], lambda a: matrices.phases(-a), (scope.angle(),))


def template(scope, depth=0):
    return scope.draw(templates.ANY_STATE)


def adjoint_of(part):
    return Composite("qml.adjoint({})", (part,), lambda _, steps: inverse(steps))


def adjoint(scope, depth):
    inverted = adjoint_of(operator(scope, depth - 1))
    return replace(inverted, text="qml.adjoint({}, lazy=False)") if scope.chance(0.2) else inverted


def controls(scope):
    """Control wires, their values, keywords for work wires, and the scope that is left."""
    if len(scope.wires) < 2:
        raise NoRoom
    wires = scope.some_wires(1, min(scope.one_of(1, 1, 2, 3), len(scope.wires) - 1))
    values = [str(int(scope.chance(0.7))) for _ in wires]
    scope, keywords = scope.without(wires), ""
    if scope.clean and scope.chance(0.25):
        work, kind = scope.clean_wires(min(len(scope.clean), scope.one_of(1, 2))), "zeroed"
    elif len(scope.wires) > 2 and scope.chance(0.2):
        work, kind = scope.some_wires(1), "borrowed"
    else:
        return wires, values, keywords, scope
    keywords = f", work_wires={listed(work)}, work_wire_type={kind!r}"
    return wires, values, keywords, scope.without(work)


def control_of(part, wires, values, keywords=""):
    def combine(names, steps):
        return under_control(steps, evaluate(wires, names), evaluate(values, names))

    text = f"qml.ctrl({{}}, {listed(wires)}, {listed(values)}{keywords})"
    return Composite(text, (part,), combine)


def controlled(scope, depth):
    wires, values, keywords, rest = controls(scope)
    return control_of(operator(rest, depth - 1), wires, values, keywords)


def power_of(part, exponent):
    def combine(names, steps):
        times = int(eval(exponent, names))
        return (steps if times > 0 else inverse(steps)) * abs(times)

    return Composite(f"qml.pow({{}}, {exponent})", (part,), combine)


def power(scope, depth):
    if scope.chance(0.15):
        run_time = [f"{scope.integer()} % 4 - 1"] if scope.integers else []
        return power_of(gate(scope), scope.one_of("8", "9", "-5", "33", *run_time))
    exponent = scope.one_of("-2", "-1", "0", "1", "2", "2", "3", "2.0", "-1.0", "0.0")
    raised = power_of(operator(scope, depth - 1), exponent)
    return replace(raised, text=f"({{}} ** {exponent})") if scope.chance(0.3) else raised


def root(scope, depth):
    """A fractional power of a known gate, which is the principal one of its matrix."""
    labels = tuple(wire for wire in scope.wires if wire.isdigit())
    if not labels:
        raise NoRoom
    known = scope.constants_only().but(wires=labels[:3])
    part, exponent = gate(known), scope.one_of(0.5, 0.25, -0.5, 1.5, 1 / 3)
    if scope.chance(0.2):
        part = scope.one_of(adjoint_of(part), power_of(part, "2"))

    def combine(names, steps):
        wires = steps[0].wires
        return [Step(matrices.principal_power(matrix_of(steps, wires), exponent), wires)]

    steps = part.steps(names_for())
    matrix = matrix_of(steps, steps[0].wires)
    # At an eigenvalue of -1, rounding picks the root, except for a matrix of zeros and signs.
    is_exact = isinstance(part, Gate) and not part.angles and np.isin(matrix, (0, 1, -1)).all()
    if np.abs(matrices.eigenphases(matrix)[0]).max() > np.pi - 1e-3 and not is_exact:
        raise NoRoom
    return Composite(f"qml.pow({{}}, {exponent})", (part,), combine)


def product(scope, depth):
    parts = tuple(operator(scope, depth - 1) for _ in range(2))
    return Composite("qml.prod({}, {})", parts, lambda _, left, right: right + left)


def change_of_basis(scope, depth):
    def combine(_, compute, target, uncompute=None):
        return compute + target + (inverse(compute) if uncompute is None else uncompute)

    parts = tuple(operator(scope, depth - 1) for _ in range(scope.one_of(2, 2, 3)))
    return Composite(f"qml.change_op_basis({', '.join(['{}'] * len(parts))})", parts, combine)


def select(scope, depth):
    if len(scope.wires) < 2:
        raise NoRoom
    wires = scope.some_wires(1, min(3, len(scope.wires) - 1))
    work = scope.clean[: scope.one_of(0, len(wires) - 1)]
    rest = scope.without([*wires, *work]).but(integers=())
    entries = scope.random.randint(1, min(5, 2 ** len(wires)))
    parts = tuple(operator(rest, 0) for _ in range(entries))

    def combine(names, *choices):
        rows = zip(choices, np.ndindex(*[2] * len(wires)), strict=False)
        return [s for steps, row in rows for s in under_control(steps, evaluate(wires, names), row)]

    text = f"qml.Select({listed(['{}'] * entries)}, {listed(wires)}, work_wires={listed(work)})"
    return Composite(text, parts, combine)


def controlled_sequence(scope, depth):
    if len(scope.wires) < 3:
        raise NoRoom
    wires = scope.some_wires(1, 2)

    def combine(names, steps):
        return _powers(steps, evaluate(wires, names))

    part = operator(scope.without(wires).but(integers=()), 0)
    return Composite(f"qml.ControlledSequence({{}}, {listed(wires)})", (part,), combine)


def phase_estimation(scope, depth):
    (wire,) = scope.some_wires(1)
    wires = scope.without([wire]).some_wires(1, 2)
    part = gate(scope.but(wires=(wire,), integers=()))

    def combine(names, steps):
        labels = evaluate(wires, names)
        spread = [Step(matrices.H, (label,)) for label in labels]
        return (
            spread + _powers(steps, labels) + inverse([Step(matrices.fourier(len(wires)), labels)])
        )

    text = f"qml.QuantumPhaseEstimation({{}}, estimation_wires={listed(wires)})"
    return Composite(text, (part,), combine)


def _powers(steps, wires):
    powers = enumerate(reversed(wires))
    return [s for k, wire in powers for s in under_control(steps * 2**k, [wire], [1])]


_SIMPLE = {gate: 12, global_phase: 1}
_ALL = {gate: 20, global_phase: 1, template: 9, adjoint: 4, controlled: 5, power: 3, root: 1}
_ALL |= {product: 1, change_of_basis: 2, select: 1, controlled_sequence: 0.5, phase_estimation: 0.3}


def operator(scope, depth):
    return scope.draw(_ALL if depth > 0 else _SIMPLE, depth)
