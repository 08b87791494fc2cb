"""Taking a case through peval, and holding the gates against the case's oracle."""

import numpy as np
import pennylane as qml

import peval
from peval.session import session
from tests.audit import algorithms, arithmetic, evolutions, gates, layers, lookups, states
from tests.audit.oracles import HADAMARD, controlled, pauli, rotation

_FAMILIES = gates, arithmetic, lookups, evolutions, states, algorithms, layers
CASES = {name: case for family in _FAMILIES for name, case in family.CASES.items()}

_MATRICES = {
    "PauliX": lambda: pauli("X"),
    "Hadamard": lambda: HADAMARD,
    "CNOT": lambda: controlled(pauli("X")),
    "Toffoli": lambda: controlled(pauli("X"), 2),
    "GlobalPhase": lambda angle: np.exp([[-1j * angle]]),
    **{f"R{axis}": lambda angle, axis=axis: rotation(axis, angle) for axis in "XYZ"},
}
GATE_SET = set(_MATRICES)

FORMS = {
    "plain": (False, ()),
    "adjoint": (True, ()),
    "controlled": (False, (1,)),
    "adjoint under two controls": (True, (0, 1)),
}

NO_RULE = qml.register_condition(lambda **_: False, qml.register_resources({}, lambda **_: None))
"""As an operator's fixed rule, it leaves the operator's `decomposition()` to do the work."""


def run(tape, state):
    """The state after the tape, whose allocated wires must start and end in |0>."""
    width = state.ndim
    (tape,), _ = qml.transforms.resolve_dynamic_wires(tape, min_int=width, allow_resets=False)
    extra = max([width - 1, *tape.wires]) + 1 - width
    state = np.multiply.outer(state, np.eye(2**extra, 1).reshape((2,) * extra))
    for op in tape.operations:
        matrix = _MATRICES[op.name](*map(float, op.data))
        axes = [] if op.name == "GlobalPhase" else list(op.wires)
        order = axes + [axis for axis in range(state.ndim) if axis not in axes]
        state = matrix @ state.transpose(order).reshape(len(matrix), -1)
        state = state.reshape((2,) * len(order)).transpose(np.argsort(order))
    return state[(..., *[0] * extra)]


def labels(case):
    """Descending, so that label 0 falls on a work wire and no label is its own position."""
    return list(range(case.width))[::-1]


def modified(case, form, *params):
    is_adjoint, values = FORMS[form]
    op = case.make(labels(case), *params)
    op = qml.adjoint(op) if is_adjoint else op
    return qml.ctrl(op, range(case.width, case.width + len(values)), list(values)) if values else op


def distance(case, form, tape):
    """From the oracle's result, on a random state that the operator is defined for."""
    is_adjoint, values = FORMS[form]
    first, second = case.before, case.after
    if is_adjoint:
        first, second = (
            (first, first @ second.conj().T @ first) if case.is_block else (second, first)
        )
    weights = np.random.default_rng(0).normal(size=(first.shape[1], 2 ** len(values), 2)) @ [1, 1j]
    weights /= np.linalg.norm(weights)
    active = sum(value << place for place, value in enumerate(values[::-1]))
    wanted = first @ weights
    wanted[:, active] = second @ weights[:, active]

    order = [*labels(case), *range(case.width, case.width + len(values))]
    state = (first @ weights).reshape((2,) * len(order)).transpose(np.argsort(order))
    found = run(tape, state).transpose(order).reshape(wanted.shape)
    return np.linalg.norm((first @ first.T @ found if case.is_block else found) - wanted)


def error(case, form, *, known=True, rule=None, **options):
    """How far peval's gates are from the oracle. A `rule` is the first that is applied."""
    fixed = {} if rule is None else {name_of(modified_alone(case, form)): rule}

    def circuit(*params):
        def apply():
            modified(case, form, *(case.params if known else params))

        settings = {"num_work_wires": None, "max_expansion": 1, "gate_set": GATE_SET - set(fixed)}
        (peval.decompose(apply, fixed_decomps=fixed, **settings) if fixed else apply)()

    args = () if known else case.params
    options = {"gate_set": GATE_SET, "num_work_wires": case.allocates, **options}
    return distance(case, form, peval.specialize(circuit, *args, **options).tape(*args))


def modified_alone(case, form):
    with session():  # PennyLane's own constructors refuse some of these.
        return modified(case, form, *case.params)


def rules(op):
    """The rules that PennyLane has registered for the operator, and that apply to it."""
    return [
        rule for rule in qml.list_decomps(name_of(op)) if rule.is_applicable(**op.resource_params)
    ]


def name_of(op):
    """The name that the operator's rules are registered under."""
    return qml.resource_rep(type(op), **op.resource_params).name
