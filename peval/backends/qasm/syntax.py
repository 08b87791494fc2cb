"""Names, numbers and comments as OpenQASM spells them. A user's text never becomes syntax."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from math import isfinite
from typing import Any

from peval.core.errors import Code, PevalError, Site

REGISTER = "q"

_RESERVED = """
    OPENQASM include defcalgrammar def cal defcal gate opaque extern box let break continue if else
    end return for while in switch case default nop pragma input output const readonly mutable qreg
    qubit creg bool bit int uint float angle complex array void duration stretch gphase inv pow ctrl
    negctrl durationof delay reset measure barrier true false im dt ns us ms
    pi π tau τ euler arccos arcsin arctan acos asin atan ceiling cos exp floor log ln mod popcount
    rotl rotr sin sqrt tan real imag sizeof
    U CX p x y z h s sdg t tdg sx sxdg rx ry rz cx cy cz cp crx cry crz ch swap ccx ccz cswap cu
    phase cphase id u u0 u1 u2 u3 cu1 cu3 csx rxx rzz rccx rc3x c3x c3sqrtx c4x
"""
"""The keywords, constants and functions of both versions, and the gates that readers build in."""
_NOT_IN_A_NAME = {2: r"[^A-Za-z0-9_]+", 3: r"[^A-Za-z0-9_α-ωΑ-ΡΣ-Ω]+"}
_LONGEST_NAME = 64


class Inexpressible(PevalError):
    """The chosen form of OpenQASM has no way to say some part of the program."""


def inexpressible(what: str, fix: str, site: Site | None = None) -> Inexpressible:
    return Inexpressible(Code.UNSUPPORTED, f"OpenQASM cannot express {what}.", fix, site)


def check_version(version: object) -> None:
    if version not in (2, 3):
        message = f"There is no OpenQASM version {version!r}."
        raise PevalError(Code.BAD_OPTION, message, "Give the number 2 or 3.")


class Names:
    """The identifiers of one text, each different from every other and from the reserved ones."""

    def __init__(self, version: int) -> None:
        self._version = version
        self._taken = {REGISTER, *_RESERVED.split()}
        self._counters: dict[str, Iterator[int]] = defaultdict(count)
        self._formals: dict[str, list[str]] = defaultdict(list)

    def claim(self, wanted: str) -> str:
        """The nearest free identifier to any text: `weights_a` for `weights['a']`."""
        name = re.sub(_NOT_IN_A_NAME[self._version], " ", wanted).strip().replace(" ", "_")
        name = name[:_LONGEST_NAME]
        if not re.match("[a-z]" if self._version == 2 else r"\D", name):
            name = f"r_{name}"
        for candidate in name, f"{name}_":
            if candidate not in self._taken:
                self._taken.add(candidate)
                return candidate
        return self.numbered(f"{name}_")

    def numbered(self, stem: str) -> str:
        """The next free one of `stem0`, `stem1` and so on."""
        name = next(n for i in self._counters[stem] if (n := f"{stem}{i}") not in self._taken)
        self._taken.add(name)
        return name

    def formal(self, stem: str, position: int) -> str:
        """The name of a parameter, which is the same in every definition."""
        formals = self._formals[stem]
        while len(formals) <= position:
            formals.append(self.numbered(stem))
        return formals[position]


def real(number: Any) -> str:
    """The shortest digits that give the same double. Version 2 requires the decimal point."""
    if not isfinite(number):
        raise inexpressible(f"the number {number}", "Keep every angle finite.")
    text = repr(float(number))
    return text if "." in text else text.replace("e", ".0e")


def comment(text: str) -> str:
    """One line of ASCII, whatever the text holds."""
    return "// " + text.encode("unicode_escape").decode().replace("\\\\", "\\").rstrip("\\")
