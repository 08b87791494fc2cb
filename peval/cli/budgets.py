"""`--max NAME=COUNT`: limits that a program's counts must keep to."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from peval.cli.loading import suggestion
from peval.core.errors import Code, PevalError

if TYPE_CHECKING:
    from peval.analysis.resources import Resources

_TOTALS = ["gates", "t_count", "toffoli_count", "rotation_count", "qubits"]
_MEASUREMENTS = {"MidMeasureMP": "MidCircuitMeasure", "MidMeasure": "MidCircuitMeasure"}


class Budget(NamedTuple):
    name: str
    most: int


def parse_budget(text: str) -> Budget:
    match = re.fullmatch(r"\s*(\S.*?)\s*=\s*([0-9]+(_[0-9]+)*)\s*", text)
    if match is None:
        message = f"--max is {text!r}."
        raise PevalError(Code.BAD_OPTION, message, "Write a name and a count, as in Toffoli=18.")
    return Budget(match[1], int(match[2]))


def overruns(budgets: Sequence[Budget], resources: "Resources") -> list[str]:
    """A sentence for each budget that the program may pass."""
    from peval.analysis.wording import number

    problems = []
    for name, most in budgets:
        count = _count(name, resources)
        if not isinstance(count, int):
            problems.append(
                f"{name} is {number(count)}, which may be more than {most:,}. "
                "Give the arguments that it depends on with --static."
            )
        elif count > most:
            bound = "" if resources.exact else "up to "
            problems.append(f"{name} is {bound}{count:,}, and the most allowed is {most:,}.")
    return problems


def _count(name: str, resources: "Resources") -> Any:
    from peval.frontend.options import gate_name

    if name in _TOTALS:
        return sum(resources.gates.values()) if name == "gates" else getattr(resources, name)
    if name in resources.gates or name in _MEASUREMENTS.values():
        return resources.gates.get(name, 0)
    try:  # A misspelt name must not pass as a gate that is never used.
        canonical = gate_name(name)
    except PevalError as error:
        error.fix, error.site = suggestion(name, _TOTALS) or error.fix, None
        raise
    return resources.gates.get(_MEASUREMENTS.get(canonical, canonical), 0)
