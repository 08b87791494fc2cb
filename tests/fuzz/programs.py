"""Random whole programs, with their arguments, options and start states."""

import random
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from tests.fuzz import dense, language, operators, templates
from tests.fuzz.language import Gate, block_source, listed
from tests.fuzz.matrices import GATES
from tests.fuzz.scope import NoRoom, Scope

_ROTATIONS = ["RX", "RY", "RZ", "CNOT"]
_CLIFFORD_T = ["Hadamard", "S", "T", "Adjoint(S)", "Adjoint(T)", "PauliX", "PauliY", "PauliZ"]
GATE_SETS = [
    _ROTATIONS,
    ["RX", "RY", "RZ", "CZ", "Hadamard"],
    [*_CLIFFORD_T, "CNOT", "CZ", "RZ", "RY"],
    [*_ROTATIONS, "Toffoli", "PauliX", "Hadamard", "PhaseShift"],
    [*_ROTATIONS, *_CLIFFORD_T, "Toffoli", "TemporaryAND", "Adjoint(TemporaryAND)"],
    [*_ROTATIONS, "MultiControlledX", "PauliX", "PauliRot", "MultiRZ", "Rot", "C(RZ)", "SWAP"],
    [*GATES, "MultiControlledX", "MultiRZ", "PauliRot", "QubitUnitary"],
]
_WITH_T = [[*_CLIFFORD_T, "CNOT", "RZ"], ["Hadamard", "S", "T", "CNOT", "RZ"]]

TRANSFORMS = [
    "qml.transforms.cancel_inverses({})",
    "qml.transforms.cancel_inverses({}, recursive=False)",
    "qml.transforms.merge_rotations({})",
    "qml.transforms.merge_rotations({}, include_gates=['RX', 'Rot'])",
    "qml.transforms.commute_controlled({})",
    "qml.transforms.commute_controlled({}, direction='left')",
    "qml.transforms.single_qubit_fusion({})",
    "qml.transforms.single_qubit_fusion({}, exclude_gates=['RZ'])",
    "qml.transforms.combine_global_phases({})",
    "qml.transforms.unitary_to_rot({})",
    "qml.transforms.remove_barrier({})",
]


@dataclass(frozen=True)
class Case:
    seed: int
    block: tuple
    wires: tuple[int, ...]
    """Those that start in a random state. The device's other wires start in |0>."""
    width: int
    bound: tuple[tuple[int, ...], int]
    """A register, and a bound on the numbers that it holds at the start."""
    arguments: tuple[float, float, int]
    options: dict
    transforms: tuple[str, ...]
    """Those between the QNode and the decomposition."""
    route: str
    """`tape` for `Program.tape`, `eager` for capture off, `run` for `Program.run`, or `qjit`."""
    zero_opening: tuple = ()
    """What comes first if the program is to start from |0>, in place of the random state."""
    starts_in_zero: bool = False

    def from_zero(self):
        """The case for options that take all wires to start in |0>."""
        if self.starts_in_zero:
            return self
        return replace(self, block=self.zero_opening + self.block, starts_in_zero=True)

    def source(self):
        lines = [*block_source(self.block), "return qml.state()"]
        body = "".join(f"    {line}\n" for line in lines)
        device = f"qml.device('lightning.qubit', wires={self.width})"
        qnode = f"qml.QNode(circuit, {device})"
        for transform in self.transforms:
            qnode = transform.format(qnode)
        helpers = "".join(f"{text}\n" for name, text in language.HELPERS.items() if name in body)
        return f"{helpers}def circuit(x, y, n):\n{body}\nqnode = {qnode}\n"

    def start(self):
        """The amplitudes of `wires`. Compiled code starts from |0>, and spreads that with gates."""
        shape = [2] * len(self.wires)
        if self.starts_in_zero:
            return np.eye(2 ** len(shape))[0]
        generator = np.random.default_rng(self.seed)
        amplitudes = generator.normal(size=shape) + 1j * generator.normal(size=shape)
        register, bound = self.bound
        bits, number = np.indices(shape), np.zeros(shape, int)
        for wire in register:
            number = 2 * number + bits[self.wires.index(wire)]
        amplitudes[number >= bound] = 0
        return amplitudes / np.linalg.norm(amplitudes)

    def smaller(self):
        for block in language.smaller_blocks(self.block):
            yield replace(self, block=block)
        for k in range(len(self.transforms)):
            yield replace(self, transforms=self.transforms[:k] + self.transforms[k + 1 :])
        for dropped in sorted(self.options.keys() - {"gate_set"}):
            yield replace(self, options={k: v for k, v in self.options.items() if k != dropped})
        if self.options["gate_set"] != _ROTATIONS:
            yield replace(self, options=self.options | {"gate_set": _ROTATIONS})


def random_case(seed, route=None):
    choose = random.Random(seed)
    (drawn,) = choose.choices(["tape", "eager", "run", "qjit"], [93, 5, 1, 1])
    route = route or drawn
    data, width = (size := choose.randint(3, 6)), size + choose.randint(0, 4)
    labels = [str(label) for label in choose.sample(range(width), width)]
    scope = Scope(choose, count(1), tuple(labels[:data]), tuple(labels[data:]), ("x", "y"), ("n",))
    # A compiled measurement has a random outcome, and PennyLane's adjoint cannot hold allocation.
    scope = scope.but(may_measure=route == "tape", may_allocate=route != "eager")

    opening, register, bound = (), [], 1
    if scope.chance(0.12):
        first, bound = scope.draw(templates.OPENINGS)
        opening, register = (_modified(first, scope, is_invertible=bound > 1),), first.wires
    scope = scope.but(is_dense=not opening and scope.chance(0.4))
    if route in ("run", "qjit"):
        opening = (*_spread(scope.without(register)), *opening)

    options = {"gate_set": choose.choice(GATE_SETS + _WITH_T * 3 * scope.is_dense)}
    if scope.chance(0.4):
        options["num_work_wires"] = scope.one_of(1, 2, 3, None)
        options["minimize_work_wires"] = scope.chance(0.15)
    if scope.chance(0.1):
        options["gate_set"] = {name: scope.one_of(1, 1, 5, 50) for name in options["gate_set"]}
    if route in ("run", "qjit"):
        options["layout"] = scope.one_of("flat", "shared", "table")
    angles = [scope.one_of(0.3, 0.8, -1.9, 2.6, 7.1, 0.0, np.pi, 1e-5) for _ in range(2)]
    return Case(
        seed=seed,
        block=opening + block(scope, depth=scope.one_of(1, 2, 2, 3), most=3),
        wires=tuple(map(int, scope.wires)),
        width=width,
        bound=(tuple(map(int, register)), bound),
        arguments=(*angles, choose.randint(0, 3)),
        options=options,
        transforms=tuple(choose.sample(TRANSFORMS, scope.one_of(0, 0, 0, 0, 0, 0, 1, 2))),
        route=route,
        zero_opening=tuple(dense.product_state(scope.without(register))),
        starts_in_zero=route in ("run", "qjit"),
    )


def _modified(first, scope, is_invertible):
    rest = scope.without(first.wires)
    if is_invertible and scope.chance(0.3):
        first = operators.adjoint_of(first)
    if rest.wires and scope.chance(0.3):
        return operators.control_of(first, rest.some_wires(1), [scope.one_of("0", "1")])
    return first


def _spread(scope):
    for wire in scope.wires:
        for name in ("RY", "RZ"):
            yield operators.named(name, [wire], [f"{scope.random.uniform(0.4, 2.7):.2f}"])


def block(scope, depth, most=2):
    statements = []
    for _ in range(scope.random.randint(1, most)):
        makers = (_DENSE_FLAT, _DENSE_NESTING) if scope.is_dense else (_FLAT, _NESTING)
        made, scope = scope.draw(makers[depth > 0], depth - 1)
        statements += made
    return tuple(statements)


def _operator(scope, depth):
    return [operators.operator(scope, scope.one_of(1, 1, 2))], scope


def _dense_gates(scope, depth):
    return dense.gates(scope, 1, scope.one_of(2, 6, 14)), scope


def _mirrored(scope, depth):
    return dense.around(scope, block(scope, max(depth, 0))), scope


def _measurement(scope, depth):
    if not scope.may_measure:
        raise NoRoom
    measure = language.Measure(scope.name("m"), *scope.some_wires(1), scope.chance(0.3))
    made, scope = _branch(scope.but(outcomes=(*scope.outcomes, measure.name)), max(depth, 0))
    return [measure, *made], scope


def _neighbours(scope, depth):
    """Gates that a transform may cancel, merge or commute, and some that only look like it."""
    near = scope.but(wires=tuple(scope.some_wires(1, 3)))
    made = [operators.operator(near, scope.one_of(0, 0, 1))]
    for _ in range(scope.random.randint(1, 4)):
        earlier = scope.one_of(made[-1], *made)
        name = str(earlier).removeprefix("qml.").partition("(")[0]
        choices = [earlier, operators.adjoint_of(earlier), operators.operator(near, 0)]
        if name in GATES:
            wires = scope.one_of(earlier.wires, earlier.wires, earlier.wires[::-1])
            choices += [operators.named(name, wires, [near.angle() for _ in earlier.angles])] * 2
        made.append(scope.one_of(*choices))
    if scope.chance(0.1):
        barrier = Gate(f"qml.Barrier({listed(near.wires)})", [], lambda: np.eye(1))
        made.insert(scope.random.randrange(len(made)), barrier)
    return made, scope


def _carried(scope, index):
    """A carry's name, first value and next value, and the scope in which it is visible."""
    name = scope.name("c")
    if scope.chance(0.5):
        following = scope.one_of(f"{name} / 2 + 0.1", f"{name} + 0.2 * {index}", name)
        first = scope.one_of("0.9", scope.one_of(*scope.angles))
        return (name, first, following), scope.but(angles=(*scope.angles, name))
    following = scope.one_of(f"{name} + {index}", f"({name} * 3 + 1) % 5")
    return (name, scope.integer(), following), scope.but(integers=(*scope.integers, name))


def _for_loop(scope, depth):
    index = scope.name("i")
    start, step = scope.one_of(0, 0, 1, -2), scope.one_of(1, 1, 1, 2, -1, -2)
    length = scope.one_of(
        "0", "1", "2", "2", "3", f"{scope.integer()} % 3", f"{scope.integer()} % 3"
    )
    stop = f"{start} + {step} * ({length})" + scope.one_of("", " - 1" if step == 2 else "")
    stop = str(eval(stop)) if length.isdigit() else stop
    carry, after = _carried(scope, index) if scope.chance(0.4) else (None, scope)
    body = block(after.but(integers=(*after.integers, index, index)), depth)
    loop = language.For(scope.name("loop"), (body,), index, (str(start), stop, str(step)), carry)
    return [loop], after


def _while_loop(scope, depth):
    name = scope.name("c")
    if scope.chance(0.5):
        first = scope.one_of("0.0", f"jnp.cos({scope.one_of(*scope.angles)})")
        test, following = f"{name} < 0.9", f"{name} + 0.83"
        after = scope.but(angles=(*scope.angles, name))
    else:
        first, test, following = f"{scope.integer()} % 3", f"{name} > 0", f"{name} - 1"
        after = scope.but(integers=(*scope.integers, name))
    bodies = (block(after, depth),)
    return [language.While(scope.name("loop"), bodies, test, (name, first, following))], after


def _branch(scope, depth):
    tests = tuple(scope.test() for _ in range(scope.one_of(1, 1, 1, 2)))
    # A tape cannot hold a measurement that depends on another.
    inner = scope.but(may_measure=scope.may_measure and not scope.outcomes)
    bodies = tuple(block(inner, depth) for _ in range(len(tests) + scope.one_of(0, 1)))
    name = scope.name("arm")
    if len(bodies) == len(tests) or scope.outcomes or scope.chance(0.6):
        return [language.If(name, bodies, tests)], scope
    results = tuple(f"1.0 * ({scope.angle()})" for _ in bodies)
    after = scope.but(angles=(*scope.angles, f"{name}_result"))
    return [language.If(name, bodies, tests, results)], after


def _adjoint(scope, depth):
    body = block(scope.but(may_measure=False), depth)
    return [language.Inverted(scope.name("part"), (body,))], scope


def _control(scope, depth):
    wires, values, keywords, rest = operators.controls(scope)
    if scope.integers and scope.chance(0.15):
        values = [f"{scope.integer()} % 2" for _ in wires]
    body = block(rest.but(may_measure=False), depth)
    return [language.Controlled(scope.name("part"), (body,), wires, values, keywords)], scope


def _transformed(scope, depth):
    body = (*_neighbours(scope, depth)[0], *(block(scope, depth) if scope.chance(0.5) else ()))
    transform = scope.one_of(*TRANSFORMS, f"peval.decompose({{}}, gate_set={_ROTATIONS})")
    if "decompose" in transform:
        body = block(scope.but(may_measure=False), 0)
    return [language.Transformed(scope.name("part"), (body,), transform)], scope


def _long_loop(scope, depth):
    """Enough steps for a table of angles to repeat, or to be more than a branch may choose from."""
    index, length = scope.name("i"), scope.one_of(5, 8, 13, 70)
    inner = scope.but(integers=(index,), angles=(f"({index} * np.pi / 8)", *scope.angles[:1]))
    bounds = scope.one_of(
        ("0", str(length), "1"),
        (str(length), "0", "-1"),
        (f"{scope.integer()} % 3", str(length), "3"),
    )
    wires, angles = inner.moving_wires(1), [inner.angle()]
    gate = operators.named(scope.one_of("RX", "RZ", "PhaseShift"), wires, angles)
    body = (gate, operators.gate(inner)) if length < 70 else (gate,)
    return [language.For(scope.name("loop"), (body,), index, bounds, None)], scope


def _routine(scope, depth):
    """As a user's operator it has one body for all uses, with stand-ins for the wires."""
    name, width = scope.name("routine"), len(scope.some_wires(1, 3))
    inner = scope.but(
        wires=tuple(f"wires[{position}]" for position in range(width)),
        clean=(),
        angles=(f"{name}_angle",),
        integers=(),
        outcomes=(),
        may_measure=False,
        may_allocate=False,
    )
    wrapper = scope.one_of(
        "as_operator({})", "as_operator({})", "qml.templates.Subroutine({})", "{}"
    )
    angles = [f"1.0 * ({scope.angle()})" for _ in range(2)]
    calls = tuple(
        (scope.one_of(*angles), scope.moving_wires(width), scope.chance(0.3)) for _ in range(2)
    )
    return [language.Routine(name, (block(inner, depth),), wrapper, calls)], scope


def _borrowing(scope, depth):
    """Two controlled gates that undo each other unless a wire flips the borrowed one between."""
    if not scope.may_allocate:
        raise NoRoom
    name, (source, target) = scope.name("work"), scope.some_wires(2)
    flip, use = (
        operators.named("CNOT", w) for w in ([source, f"{name}[0]"], [f"{name}[0]", target])
    )
    return [language.Allocated(name, ((flip, use, flip, use),), 1, "any")], scope


def _allocation(scope, depth):
    if not scope.may_allocate or len(scope.clean) > 4:
        raise NoRoom
    name, number = scope.name("work"), scope.one_of(1, 2)
    wires = tuple(f"{name}[{position}]" for position in range(number))
    inner = scope.but(clean=wires, may_measure=False)
    body = (*_computed(inner, depth)[0], *(block(inner, 0) if scope.chance(0.3) else ()))
    return [language.Allocated(name, (body,), number, "zero")], scope


def _computed(scope, depth):
    if not scope.clean or len(scope.wires) < 2:
        raise NoRoom
    compute = scope.without(scope.some_wires(1)).draw(templates.INTO_ZEROS)
    rest = scope.without(compute.wires).but(may_measure=False)
    reader = language.Controlled(
        scope.name("part"), (block(rest, max(depth - 1, 0), 1),), compute.wires[-1:], ["1"], ""
    )
    return [language.Computed("", ((reader,),), compute)], scope


_FLAT = {_operator: 10, _neighbours: 1}
_NESTING = {_operator: 8, _neighbours: 1, _for_loop: 4, _while_loop: 1.5, _branch: 2, _adjoint: 2.5}
_NESTING |= {_control: 2, _transformed: 2.5, _allocation: 1, _computed: 1, _measurement: 1.5}
_NESTING |= {_routine: 2, _long_loop: 0.7, _borrowing: 0.3}
_DENSE_FLAT = {_dense_gates: 4, _mirrored: 1}
_DENSE_NESTING = {**_NESTING, _operator: 1, _dense_gates: 5, _mirrored: 8, _for_loop: 12}
_DENSE_NESTING |= {_control: 0.3, _transformed: 0.5, _measurement: 3, _allocation: 2, _branch: 3}
