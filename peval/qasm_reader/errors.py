"""The reader's errors and warnings. Each names the line of the file that is being read."""

import warnings

from peval.core.errors import Code, PevalError, PevalWarning, Site, at_site
from peval.introspection.source_lines import user_site


class NeedsValue(PevalError):
    """A construct needs a value that is not known yet. Unrolling a loop around it may help."""


def invalid(message: str, fix: str = "", site: Site | None = None) -> PevalError:
    """The error for a program that breaks a rule of the language."""
    return PevalError(Code.BAD_QASM, message, fix, site or user_site())


def unsupported(message: str, fix: str = "") -> PevalError:
    """The error for a valid construct that has no meaning as a PennyLane circuit."""
    return PevalError(Code.UNSUPPORTED, message, fix, user_site())


def too_large(message: str, fix: str = "", site: Site | None = None) -> PevalError:
    """The error for a program that is past one of the reader's limits."""
    return PevalError(Code.LIMIT, message, fix, site or user_site())


def needs_value(what: str) -> NeedsValue:
    """The error for something, such as `The length of a slice`, that cannot wait for run time."""
    fix = "Compute it from constants, or from inputs that are given as static."
    return NeedsValue(Code.NEEDS_VALUE, f"{what} must be known at compile time.", fix, user_site())


def warn(subject: str, rest: str) -> None:
    """Warn with a sentence that has the current line after its subject."""
    warnings.warn(f"{subject}{at_site(user_site())} {rest}", PevalWarning, stacklevel=2)


def counted(number: int, noun: str) -> str:
    """Such as `1 qubit` or `2 qubits`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
