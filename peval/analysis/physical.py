"""The cost of logical counts on a surface code, from Microsoft's resource estimator, `qdk.qre`."""

import io
import math
import os
import tempfile
from collections.abc import Mapping
from contextlib import redirect_stdout
from dataclasses import asdict, dataclass
from importlib import import_module
from numbers import Real
from pathlib import Path
from typing import Any

from peval.analysis.wording import table
from peval.core.errors import Code, PevalError

_DISTANCES = range(3, 100, 2)
"""The estimator's own range ends at 25, which is too little for RSA-2048."""
_FACTORY_DISTANCES = (*range(3, 26, 2), 29, 35, 43, 53, 65, 81, 99)
"""Fewer, as the search for a factory takes time in their cube."""
_T_PER_ROTATION = range(5, 65)
_THRESHOLD = 0.01
"""The error rate from which the estimator's surface code corrects nothing."""
_MOST_FAILURES = 0.44
"""The estimator can hang as it sizes a round of distillation that fails more often than this."""
_LONGEST_TIME = 2**63
"""The estimator's times are 64-bit integers, and wrap round without a word."""
_UNITS = {"years": 365.25 * 86400, "days": 86400, "hours": 3600, "minutes": 60, "s": 1}
_UNITS |= {"ms": 1e-3, "µs": 1e-6}


@dataclass(frozen=True, kw_only=True)
class Machine:
    """The hardware that an estimate assumes, and the chance of failure that it allows."""

    error_budget: float = 0.01
    error_rate: float = 1e-3
    gate_ns: int = 50
    measurement_ns: int = 100

    def __post_init__(self) -> None:
        for name, most in ("error_budget", 1), ("error_rate", _THRESHOLD):
            value = getattr(self, name)
            if not isinstance(value, Real) or not 0 < float(value) < most:
                why = ", the threshold of the surface code" if name == "error_rate" else ""
                fix = f"Give a probability above 0 and below {most}{why}."
                raise PevalError(Code.BAD_OPTION, f"{name} is {value!r}.", fix)
            object.__setattr__(self, name, float(value))
        for name in "gate_ns", "measurement_ns":
            value = getattr(self, name)
            if not isinstance(value, Real) or not 1 <= float(value) <= 1e12 or value % 1:
                fix = "Give a whole number of nanoseconds, from 1 to 1e12."
                raise PevalError(Code.BAD_OPTION, f"{name} is {value!r}.", fix)
            object.__setattr__(self, name, math.floor(value))


@dataclass(frozen=True, repr=False, kw_only=True)
class PhysicalCost:
    """What one run takes on the machine that meets the error budget in the least qubit-seconds."""

    qubits: int
    """Physical qubits, those of the T factories included."""
    seconds: float
    error: float
    """The chance that the run fails. The program's `error_bound` comes on top of it."""
    code_distance: int
    factories: int
    factory_qubits: int
    frontier: tuple[tuple[int, float], ...]
    """The qubits and seconds of each machine that no other beats on both, smallest first."""
    logical_counts: dict[str, int]
    machine: Machine

    def to_json(self) -> dict[str, Any]:
        """Data for `json.dumps`."""
        return {**asdict(self), "frontier": [list(pair) for pair in self.frontier]}

    def __str__(self) -> str:
        rows: list[list[Any]] = [
            ["Physical qubits", self.qubits],
            ["Run time", _duration(self.seconds)],
            ["Chance of failure", f"{self.error:.2g}"],
            ["Logical qubits", self.logical_counts["numQubits"]],
            ["Code distance", self.code_distance],
            ["T factories", self.factories],
            ["Qubits in factories", self.factory_qubits],
        ]
        lines, machine = [*table(rows), ""], self.machine
        for word, (qubits, seconds) in (
            ("smallest", self.frontier[0]),
            ("fastest", self.frontier[-1]),
        ):
            if qubits != self.qubits:
                lines.append(f"The {word} machine takes {_duration(seconds)} on {qubits:,} qubits.")
        lines.append(
            f"Surface code, error rate {machine.error_rate:g}, gates of {machine.gate_ns:,} ns, "
            f"measurements of {machine.measurement_ns:,} ns, error budget {machine.error_budget:g}."
        )
        return "\n".join(lines)

    __repr__ = __str__


def _duration(seconds: float) -> str:
    unit = next((unit for unit, length in _UNITS.items() if seconds >= length), "µs")
    amount = seconds / _UNITS[unit]
    return f"{amount:,.0f} {unit}" if amount >= 100 else f"{amount:.3g} {unit}"


def load_estimator() -> Any:
    """The module `qdk.qre`, with qdk's telemetry off for the rest of the process."""
    os.environ["QDK_PYTHON_TELEMETRY"] = "none"  # Importing qdk is itself an event.
    try:
        # If qdk was imported before, it has read the variable already.
        import_module("qdk.telemetry").TELEMETRY_ENABLED = False  # type: ignore[attr-defined]
        return import_module("qdk.qre")
    except ImportError as error:
        message = f"A physical estimate needs Microsoft's estimator, which did not load: {error}."
        fix = "Run `pip install 'qdk[qre]>=1.35'`, or install peval with its extra `estimate`."
        raise PevalError(Code.MISSING_DEPENDENCY, message, fix) from error


def physical_cost(counts: Mapping[str, int], machine: Machine) -> PhysicalCost:
    """The estimate for `Resources.logical_counts()`."""
    qre = load_estimator()
    # Times only scale the result, and a longer tick leaves more room in the estimator's integers.
    tick = math.gcd(machine.gate_ns, machine.measurement_ns)
    gate, measurement = machine.gate_ns // tick, machine.measurement_ns // tick
    steps = counts["tCount"] + 4 * counts["cczCount"] + counts["measurementCount"]
    steps += (1 + _T_PER_ROTATION[-1]) * counts["rotationCount"]
    distances = [d for d in _DISTANCES if steps * d * (5 * gate + measurement) < _LONGEST_TIME]
    # Clifford gates are free in the estimator's model, but reading a result takes one step.
    read = counts if steps else {**counts, "measurementCount": 1}
    found = _search(qre, read, machine, gate, measurement, distances) if distances else []
    if not found:
        raise _no_machine(machine, is_too_long=len(distances) < len(_DISTANCES))
    # The smallest has a needlessly large distance, which slows it down to need fewer factories.
    best = min(found, key=lambda entry: entry.qubits * entry.runtime)
    code = best.source[import_module("qdk.qre.instruction_ids").LATTICE_SURGERY].transform
    factory_qubits = import_module("qdk.qre.property_keys").PHYSICAL_FACTORY_QUBITS
    frontier = tuple((entry.qubits, entry.runtime * tick / 10**9) for entry in found)
    return PhysicalCost(
        qubits=best.qubits,
        seconds=best.runtime * tick / 10**9,
        error=best.error,
        code_distance=code.distance,
        factories=sum(factory.copies for factory in best.factories.values()),
        factory_qubits=best.properties.get(factory_qubits, 0),
        frontier=frontier,
        logical_counts=dict(counts),
        machine=machine,
    )


def _search(
    qre: Any,
    counts: Mapping[str, int],
    machine: Machine,
    gate: int,
    measurement: int,
    distances: list[int],
) -> list[Any]:
    """The estimator's machines that no other beats on both qubits and time, smallest first."""
    from qdk.estimator import LogicalCounts
    from qdk.qre.application import QSharpApplication
    from qdk.qre.models import GateBased, RoundBasedFactory, SurfaceCode

    def usable(units: list[Any]) -> list[Any]:
        return [u for u in units if u.failure_probability(machine.error_rate) <= _MOST_FAILURES]

    class Factory(RoundBasedFactory):  # type: ignore[misc]
        def _physical_units(self, *args: Any) -> list[Any]:
            return usable(super()._physical_units(*args))

        def _logical_units(self, *args: Any) -> list[Any]:
            return usable(super()._logical_units(*args))

    factory = Factory.q(
        code_query=SurfaceCode.q(distance=list(_FACTORY_DISTANCES)),
        use_cache=False,
        cache_dir=Path(tempfile.gettempdir()),  # It makes this folder even if it stores nothing.
    )
    per_rotation = _T_PER_ROTATION if counts["rotationCount"] else _T_PER_ROTATION[:1]
    with redirect_stdout(io.StringIO()):  # It prints its own advice when it finds nothing.
        found = qre.estimate(
            QSharpApplication(LogicalCounts(dict(counts))),
            GateBased(error_rate=machine.error_rate, gate_time=gate, measurement_time=measurement),
            SurfaceCode.q(distance=distances) * factory,
            qre.PSSPC.q(num_ts_per_rotation=list(per_rotation)) * qre.LatticeSurgery.q(),
            max_error=machine.error_budget,
        )
    return sorted(found, key=lambda entry: (entry.qubits, entry.runtime))


def _no_machine(machine: Machine, is_too_long: bool) -> PevalError:
    if is_too_long:
        message = "The program would run for longer than the estimator can count: centuries."
        fix = "Estimate a part of it, such as fewer steps, and multiply the time."
    else:
        message = (
            f"No machine meets error_budget={machine.error_budget:g} at "
            f"error_rate={machine.error_rate:g}, with code distances up to {_DISTANCES[-1]} and "
            "three rounds of distillation."
        )
        fix = "Raise error_budget, or lower error_rate."
    return PevalError(Code.LIMIT, message, fix)
