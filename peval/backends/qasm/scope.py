"""The statements of the main program or of one definition, while they are being written."""

import re
from collections import ChainMap
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager

from peval.backends.qasm.scalars import GIVE_ARGUMENTS, Scalar, constant, type_of
from peval.backends.qasm.syntax import Inexpressible, Names
from peval.core.errors import Code
from peval.core.intervals import hull
from peval.core.values import Array, Known

INDENT = "  "

_LONGEST_EXPRESSION = 60
"""A longer one gets a variable, so that one which is used twice cannot double the text."""
_LONGEST_FLAT_EXPRESSION = 100_000
_DEEPEST_EXPRESSION = 240
"""Qiskit's reader overflows Python's stack soon after."""
_PER_LINE = 8


class Tables:
    """The constant arrays of a text. Each is declared once, with one dimension."""

    def __init__(self, names: Names) -> None:
        self._names = names
        self._known: dict[Known, str] = {}
        self.types: dict[str, str] = {}
        self.declarations: list[str] = []

    def name_of(self, array: Array) -> str:
        key = Known(array.ravel())
        if key not in self._known:
            element = type_of(array.dtype)
            entries = [constant(entry, element).text for entry in key.value.tolist()]
            rows = [", ".join(entries[i : i + _PER_LINE]) for i in range(0, array.size, _PER_LINE)]
            listing = f",\n{INDENT}".join(rows)
            name = self._known[key] = self._names.numbered("table")
            self.types[name] = f"array[{element}, {array.size}]"
            self.declarations.append(f"{self.types[name]} {name} = {{\n{INDENT}{listing}\n}};")
        return self._known[key]


class Scope:
    """Lines of text, and the classical variables that they declare.

    A flat scope holds gates whose angles use only + - * and /, which is all that Qiskit reads.
    """

    def __init__(self, names: Names, tables: Tables, is_flat: bool) -> None:
        self.names = names
        self.is_flat = is_flat
        self.lines: list[str] = []
        self.fits_a_gate = True
        """Whether the lines could be the body of a `gate` of version 3.

        Its parameters are angles, which wrap at 2π, so it cannot even halve one safely.
        """
        self.tables: dict[str, None] = {}
        """Those that the lines read. A subroutine must be passed them."""
        self.known: ChainMap[Hashable, Scalar] = ChainMap()
        """The elements of arrays that have been worked out, and are still in scope."""
        self._all_tables = tables
        self._indent = ""

    def write(self, line: str) -> None:
        self.lines.append(self._indent + line)

    @contextmanager
    def block(self, header: str) -> Iterator[None]:
        """Write `header { ... }`. An `else` joins the line before it."""
        self.fits_a_gate = False
        if header == "else":
            self.lines[-1] += " else {"
        else:
            self.write(f"{header} {{")
        outer, self._indent = self._indent, self._indent + INDENT
        with self.forgetting():
            yield
        self._indent = outer
        self.write("}")

    @contextmanager
    def forgetting(self) -> Iterator[None]:
        """Keep nothing that is worked out inside."""
        self.known.maps.insert(0, {})
        try:
            yield
        finally:
            del self.known.maps[0]

    def require(self, feature: str) -> None:
        """Note that the lines use more than + - * and /."""
        if self.is_flat:
            message = f"Flat OpenQASM cannot express {feature} of a run-time argument."
            raise Inexpressible(Code.UNSUPPORTED, message, f"{GIVE_ARGUMENTS} Or do not unroll.")
        self.fits_a_gate = False

    def table(self, array: Array) -> str:
        self.require("a look-up")
        name = self._all_tables.name_of(array)
        self.tables[name] = None
        return name

    def variable(self, first: Scalar) -> Scalar:
        """A new variable, of which nothing is known, since it may be assigned to."""
        self.require("so long a formula")
        name = self.names.numbered("v")
        self.write(f"{first.type} {name} = {first.text};")
        return Scalar(name, first.type)

    def shortened(self, x: Scalar) -> Scalar:
        longest = _LONGEST_FLAT_EXPRESSION if self.is_flat else _LONGEST_EXPRESSION
        if len(x.text) <= longest and x.depth <= _DEEPEST_EXPRESSION:
            return x
        return self.variable(x)._replace(span=x.span)

    def choose(self, default: Scalar, cases: Sequence[tuple[Scalar, Scalar]]) -> Scalar:
        """The value of the last case whose condition holds. OpenQASM has no `c ? a : b`."""
        open_: list[tuple[Scalar, Scalar]] = []
        for condition, value in cases:
            if condition.value:
                default, open_ = value, []
            elif condition.value is None and (open_ or value.text != default.text):
                open_.append((condition, value))
        if not open_:
            return default
        self.require("a choice by the value")
        chosen = self.variable(default)
        for condition, value in open_:
            self.write(f"if ({condition_text(condition)}) {chosen.text} = {value.text};")
        options = [default, *(value for _, value in open_)]
        spans = [option.span for option in options if option.span]
        return chosen._replace(span=hull(*spans)) if len(spans) == len(options) else chosen


def condition_text(condition: Scalar) -> str:
    """With a lone bit left uncast, which is the form that Qiskit reads."""
    return re.sub(r"^(!?)bool\((\w+(\[\d+\])?)\)$", r"\1\2", condition.text)
