"""The errors and warnings that peval raises."""

import os
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

_LONGEST_CHAIN = 12


class Site(NamedTuple):
    """A line of the user's source."""

    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


def at_site(site: Site | None) -> str:
    """Such as ` at circuit.py:3`, or nothing. A file under the working folder is named from it."""
    if site is None:
        return ""
    return f" at {site.file.removeprefix(os.path.join(os.getcwd(), ''))}:{site.line}"


class Code(StrEnum):
    """Stable names for the kinds of error. docs/errors.md describes each."""

    NO_ROUTE = "no-route"
    UNKNOWN_GATE = "unknown-gate"
    RULE_CYCLE = "rule-cycle"
    RULE_RAISED = "rule-raised"
    NEEDS_VALUE = "needs-value"
    BAD_OPTION = "bad-option"
    BAD_ARGUMENT = "bad-argument"
    BAD_WIRES = "bad-wires"
    BAD_QASM = "bad-qasm"
    CAPTURE = "capture"
    NOT_UNITARY = "not-unitary"
    TRANSFORM_ORDER = "transform-order"
    LIMIT = "limit"
    UNSUPPORTED = "unsupported"
    COMPILER = "compiler"
    WORKER = "worker"
    MISSING_DEPENDENCY = "missing-dependency"


@dataclass(eq=False)
class PevalError(Exception):
    """Any failure of peval: what went wrong, where, through which rules, and what to change."""

    code: Code
    message: str
    fix: str = ""
    site: Site | None = None
    chain: tuple[str, ...] = ()

    def __str__(self) -> str:
        chain, half = self.chain, _LONGEST_CHAIN // 2
        if len(chain) > _LONGEST_CHAIN:
            chain = (*chain[:half], f"({len(chain) - 2 * half} more)", *chain[-half:])
        details = {"rules": " -> ".join(chain), "at": self.site, "fix": self.fix}
        lines = [f"  {label}: {text}" for label, text in details.items() if text]
        return "\n".join([f"[{self.code}] {self.message}", *lines])

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.code, self.message, self.fix, self.site, self.chain)


def run_time_shape(site: Site | None) -> PevalError:
    """The error for an array whose length is not known at compile time."""
    message = "An array's shape depends on a run-time value."
    fix = "Give the array a fixed shape, with static_argnums for example."
    return PevalError(Code.UNSUPPORTED, message, fix, site)


class PevalWarning(UserWarning):
    """The result is right to its error bound, but that is large, or something was lost."""
