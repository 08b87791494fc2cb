"""Parses `--max NAME=COUNT` budgets, and checks a program's resources against them."""

import re
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, Any, NamedTuple

from peval.core.errors import Code, PevalError, PevalWarning
from peval.core.spelling import suggestion

if TYPE_CHECKING:
    from peval.analysis.resources import Resources

_TOTALS = ["gates", "t_count", "toffoli_count", "toffoli_equivalents", "rotation_count", "qubits"]
_TOTALS += ["depth", "t_depth", "error_bound"]
_T_BUDGETS = ("t_count", "t_depth", "T", "Adjoint(T)")
_MEASUREMENTS = {"MidMeasureMP": "MidCircuitMeasure", "MidMeasure": "MidCircuitMeasure"}
_NUMBER = r"([0-9]+(_[0-9]+)*(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]{1,3})?"
_MODIFIED = re.compile(r"(?P<modifier>Adjoint|C|Controlled|Pow)\((?P<base>.+)\)", re.IGNORECASE)


class Budget(NamedTuple):
    """The most that is allowed of a gate, or of a total such as `t_count`."""

    name: str
    most: int | float
    """A float for `error_bound` alone."""


def parse_budget(text: str) -> Budget:
    """A budget from text such as `Toffoli=18`, `t_count=1e6` or `error_bound=1e-3`."""
    match = re.fullmatch(rf"\s*(\S.*?)\s*=\s*({_NUMBER})\s*", text)
    if match and match[1].lower() == "error_bound":
        return Budget(match[1], float(match[2]))
    most = match and Fraction(match[2])
    if match is None or most is None or most.denominator != 1:
        fix = (
            "Write a name and a whole count, as in Toffoli=18 or t_count=1e6, or error_bound=1e-3."
        )
        raise PevalError(Code.BAD_OPTION, f"--max is {text!r}.", fix)
    return Budget(match[1], int(most))


def overruns(budgets: Sequence[Budget], resources: "Resources") -> list[str]:
    """A sentence for each budget that the program may exceed."""
    from peval.analysis.wording import number

    problems = []
    names = [_canonical(budget.name, resources.gates) for budget in budgets]
    for (name, most), canonical in zip(budgets, names, strict=True):
        count = _count(canonical, resources)
        if not isinstance(count, int | float):
            problems.append(
                f"{name} is {number(count)}, which may be more than {most:,}. "
                "Give the arguments that it depends on with --static."
            )
        elif count > most:
            bound = "" if resources.exact else "up to "
            problems.append(f"{name} is {bound}{count:,}, and the most allowed is {most:,}.")
        else:
            _warn_of_modified_gates(canonical, most, resources.gates)
    if t_budgets := [name for name in dict.fromkeys(names) if name in _T_BUDGETS]:
        _warn_of_hidden_t_gates(t_budgets, resources)
    return problems


def _count(name: str, resources: "Resources") -> Any:
    if name in _TOTALS:
        return sum(resources.gates.values()) if name == "gates" else getattr(resources, name)
    return resources.gates.get(name, 0)


def _warn_of_hidden_t_gates(names: Sequence[str], resources: "Resources") -> None:
    from peval.analysis.resources import non_clifford
    from peval.analysis.wording import listed

    if hiding := non_clifford(resources).hiding_t_gates():
        message = (
            f"The budget for {' and '.join(names)} leaves out the T gates in {listed(hiding, 8)}. "
            "Take those out of the gate set, or give --epsilon in place of a gate set."
        )
        warnings.warn(message, PevalWarning, stacklevel=1)


def _warn_of_modified_gates(name: str, most: float, gates: Mapping[str, Any]) -> None:
    """Warn if a gate's adjoints, powers and controlled versions would take it over budget."""
    from peval.analysis.wording import gate_list

    others = {other: count for other, count in gates.items() if name in _bases(other)}
    total = gates.get(name, 0) + sum(others.values())
    if others and not (isinstance(total, int) and total <= most):
        fix = "Use t_count for T with its adjoint." if name == "T" else "Give each its own --max."
        message = f"The budget for {name} leaves out {gate_list(others)}. {fix}"
        warnings.warn(message, PevalWarning, stacklevel=1)


def _bases(name: str) -> Iterator[str]:
    """The name without its outermost modifier, then without the next, and so on."""
    while match := _MODIFIED.fullmatch(name) or re.fullmatch(r"(?P<base>.+)\*\*.+", name):
        name = match["base"]
        yield name


def _canonical(name: str, gates: Collection[str]) -> str:
    """A total's or a gate's name as `Resources` spells it. An exact match of case wins."""
    import pennylane as qml

    from peval.operators.options import gate_name, operator_names

    if name in gates:
        return name
    if match := _MODIFIED.fullmatch(name):
        modifier = match["modifier"].title().replace("Controlled", "C")
        return f"{modifier}({_canonical(match['base'].strip(), gates)})"
    used = [*gates, *(base for gate in gates for base in _bases(gate))]
    own = [*_TOTALS, *_MEASUREMENTS.values(), *used]
    aliases = [alias for alias, found in vars(qml).items() if isinstance(found, type)]
    known = [*own, *sorted(operator_names()), *aliases]
    if name not in known:
        name = next((other for other in known if other.lower() == name.lower()), name)
    if name in own:
        return name
    try:  # A misspelt name must not pass as a gate that is never used.
        canonical = gate_name(name)
    except PevalError as error:
        error.fix, error.site = suggestion(name, _TOTALS) or error.fix, None
        raise
    return _MEASUREMENTS.get(canonical, canonical)
