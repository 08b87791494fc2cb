"""Compiling a case with peval, and comparing what comes out with the oracle."""

import random
import signal
import traceback
import warnings
from contextlib import contextmanager
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml

import peval
from tests.fuzz import matrices
from tests.fuzz.language import names_for, run_block
from tests.fuzz.programs import random_case
from tests.fuzz.state import ONE, ZERO, State, Step, inverse, under_control

OPTION_SETS = [
    {},
    {"optimize": True},
    {"optimize": True, "qubits_initially_zero": True},
]
"""Every program is compiled with each of these, on top of its own options."""

TOLERANCE = 1e-6
"""On the norm of the difference between two states, so the global phase counts."""
CPU_SECONDS = 40

_CALLS = {
    "tape": "peval.specialize(qnode, *arguments, **options).tape(*arguments)",
    "eager": "qml.workflow.construct_tape(peval.decompose(qnode, **options))(*arguments)",
    "run": "peval.specialize(qnode, *arguments, **options).run(*arguments)",
    "qjit": "qml.qjit(peval.decompose(qnode, **options), capture=True)(*arguments)",
}
_IMPORTS = "import jax.numpy as jnp\nimport numpy as np\nimport pennylane as qml\n\nimport peval\n"
_ALWAYS_ALLOWED = {"GlobalPhase", "MidMeasureMP", "Allocate", "Deallocate"}
_BORROWED = np.array([0.6, 0.8j])


class Finding(NamedTuple):
    kind: str
    """Shrinking keeps this the same."""
    detail: str


class _Hang(BaseException):
    """Not an `Exception`, or a rule that it interrupts would give way to the next."""


class Oracle(State):
    """It draws each measurement's outcome, and keeps them for the tape to follow."""

    def __init__(self, case):
        super().__init__(case.start(), case.wires)
        self.random, self.outcomes = random.Random(case.seed), []
        run_block(case.block, names_for(**dict(zip("xyn", case.arguments, strict=True))), self)

    def measure(self, wire, reset):
        self.outcomes.append(likely_outcome(self, wire, self.random))
        self.collapse(wire, self.outcomes[-1], reset)
        return self.outcomes[-1]


def likely_outcome(state, wire, choose):
    return choose.choice([bit for bit in (0, 1) if state.probability(wire, bit) > 0.1] or [0])


def report(case, extra, finding):
    """A script that compiles the case, under a comment that says what is wrong."""
    head = f"# Seed {case.seed}: {finding.kind}\n{finding.detail}".replace("\n", "\n# ")
    settings = f"arguments = {case.arguments}\noptions = {case.options | extra}"
    return f"{head}\n{_IMPORTS}\n{case.source()}{settings}\nresult = {_CALLS[case.route]}\n"


def check(case, extra, seconds=CPU_SECONDS):
    """What is wrong with the case under these further options, or `None`."""
    oracle, names = Oracle(case), {"jnp": jnp, "np": np, "qml": qml, "peval": peval}
    names |= {"__name__": "__main__", "arguments": case.arguments, "options": case.options | extra}
    try:
        with (
            _alarm(seconds),
            jax.experimental.enable_x64(),
            warnings.catch_warnings(action="ignore"),
            qml.decomposition.local_decomps(),
        ):
            exec(case.source(), names)
            result = eval(_CALLS[case.route], names)
    except _Hang:
        return Finding("hang", f"No result after {seconds} CPU seconds.")
    except peval.PevalError as error:
        return Finding(f"refused with {error.code}", str(error))
    except Exception as error:
        return Finding(f"bare {type(error).__name__}", traceback.format_exc(limit=-3).strip())
    wires = range(case.width)
    if isinstance(result, qml.tape.QuantumScript):
        if others := _names(result) - {*case.options["gate_set"], *_ALWAYS_ALLOWED}:
            return Finding("outside the gate set", str(sorted(others)))
        result = simulate(result, case, oracle.outcomes).vector(wires)
    wanted = oracle.vector(wires)
    distance = np.linalg.norm(result - wanted)
    if distance <= TOLERANCE:
        return None
    overlap = np.vdot(wanted, result)
    detail = f"It is off by {distance:.2g}. The overlap has size {abs(overlap):.6f}"
    return Finding("wrong state", f"{detail} and phase {np.angle(overlap):.6f}.")


def findings(seeds, route=None):
    """A report for each of these seeds whose program goes wrong under any option set."""
    reports = []
    for seed in seeds:
        drawn = random_case(seed, route)
        for extra in OPTION_SETS:
            case = drawn.from_zero() if extra.get("qubits_initially_zero") else drawn
            if finding := check(case, extra):
                case, finding = shrink(case, extra, finding)
                reports.append(report(case, extra, finding))
                break
    return reports


def shrink(case, extra, finding):
    """A case that no one step makes simpler, with the same kind of finding."""
    seconds = CPU_SECONDS / 10 if finding.kind == "hang" else CPU_SECONDS
    while True:
        for smaller in case.smaller():
            try:
                found = check(smaller, extra, seconds)
            except NameError:  # The step removed a name that the oracle needs.
                continue
            if found and found.kind == finding.kind and "NameError" not in found.detail:
                case, finding = smaller, found
                break
        else:
            return case, finding


@contextmanager
def _alarm(seconds):
    def ring(*_):
        raise _Hang

    previous = signal.signal(signal.SIGPROF, ring)
    signal.setitimer(signal.ITIMER_PROF, seconds, 1)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)


def _names(tape):
    return {(op.base if isinstance(op, qml.ops.Conditional) else op).name for op in tape.operations}


def simulate(tape, case, outcomes):
    """Run a tape with our matrices. A measurement of a work wire belongs to a rule."""
    state, choose = State(case.start(), case.wires), random.Random(case.seed)
    outcomes, measured, allocated = iter(outcomes), {}, {}
    for op in tape.operations:
        if isinstance(op, qml.ops.Conditional):
            if op.meas_val.concretize(measured):
                state.extend(steps_of(op.base))
        elif isinstance(op, qml.ops.MidMeasure):
            (wire,) = op.wires
            is_ours = wire in case.wires
            measured[op] = next(outcomes, 0) if is_ours else likely_outcome(state, wire, choose)
            state.collapse(wire, measured[op], op.reset)
        elif op.name == "Allocate":
            for wire in op.wires:
                allocated[wire] = (ZERO if op.state == "zero" else _BORROWED), op.restored
                state.add(wire, allocated[wire][0])
        elif op.name == "Deallocate":
            for wire in op.wires:
                qubit, is_restored = allocated.pop(wire)
                state.remove(
                    wire, qubit if is_restored else (ZERO, ONE)[state.probability(wire, 1) > 0.5]
                )
        else:
            state.extend(steps_of(op))
    return state


def steps_of(op):
    name, wires = op.name, tuple(op.wires)
    if name in matrices.GATES and name != "Identity":
        return [Step(matrices.GATES[name][2](*map(float, op.data)), wires)]
    if name.startswith("Adjoint("):
        return inverse(steps_of(op.base))
    if name.startswith("C("):
        return under_control(steps_of(op.base), op.control_wires, op.control_values)
    if name in ("MultiControlledX", "TemporaryAND"):
        values = op.hyperparameters["control_values"]
        return under_control([Step(matrices.X, wires[-1:])], wires[:-1], values)
    if name in ("MultiRZ", "PauliRot"):
        word = op.hyperparameters.get("pauli_word", "Z" * len(wires))
        return [Step(matrices.rotation(word, float(op.data[0])), wires)]
    if name == "GlobalPhase":
        return [Step(matrices.phases(-float(op.data[0])), ())]
    if name == "QubitUnitary":
        return [Step(np.asarray(op.data[0]), wires)]
    assert name in ("Identity", "Barrier"), f"{name} has no matrix here."
    return []
