"""Counts that depend on a program's arguments. Plain integers never load sympy, which is slow."""

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from peval.core.elements import Elements
from peval.core.provenance import history
from peval.core.values import Cause, Compute, Known, Source, Unknown, Value

_MOST_TERMS = 2**22


@cache
def _sympy() -> Any:
    return import_module("sympy")


def _is_plain(*counts: Any) -> bool:
    return all(isinstance(count, int | float) for count in counts)


def unbounded() -> Any:
    return _sympy().oo


def product(count: Any, times: Any) -> Any:
    if type(count) is int and type(times) is int:
        return count * times
    if count == 0 or times == 0:
        return 0
    is_endless = not _is_plain(count, times) and unbounded() in (count, times)
    return unbounded() if is_endless else count * times


def least(counts: Sequence[Any]) -> Any:
    if _is_plain(*counts):
        return min(counts)
    return 0 if 0 in counts else _sympy().Min(*counts)


def greatest(counts: Sequence[Any]) -> Any:
    return (
        max(counts) if _is_plain(*counts) else _sympy().Max(*[c for c in counts if c != 0] or [0])
    )


def tidy(count: Any) -> Any:
    """An int where possible, and else an expression in symbols that a bare name can replace."""
    if _is_plain(count):
        return count
    if count.is_Integer or count.is_Float:
        return int(count) if count.is_Integer else float(count)
    return count.xreplace({s: _sympy().Symbol(s.name) for s in count.free_symbols})


def expression(value: Value, env: Mapping[Unknown, Any]) -> Any:
    """A scalar integer or bool in terms of the arguments and of `env`, or `None`."""
    meanings: dict[Value, Any] = {}

    def meaning(operand: Value) -> Any:
        if isinstance(operand, Unknown):
            return meanings[operand]
        return _sympy().Integer(int(operand.value)) if _is_integer(operand) else None

    for variable in history([value], lambda v: v not in env and isinstance(v.origin, Compute)):
        origin, found = variable.origin, env.get(variable)
        if isinstance(found, Known):
            found = meaning(found)
        elif found is None and _is_integer(variable):
            found = _argument(variable)
            if found is None and isinstance(origin, Compute):
                found = _apply(origin, meaning)
        meanings[variable] = found
    return meaning(value)


def _is_integer(value: Value) -> bool:
    return not value.aval.shape and getattr(value.aval.dtype, "kind", "f") in "biu"


def _argument(variable: Unknown) -> Any:
    """The symbol for an argument, or for an element of one."""
    array, place = Elements().locate(variable)
    if not isinstance(array.origin, Cause) or array.origin.source is not Source.ARGUMENT:
        return None
    name = array.origin.name
    if array.aval.shape:
        name += f"[{', '.join(map(str, np.unravel_index(place, array.aval.shape)))}]"
    return _sympy().Symbol(name, integer=True)


def _apply(compute: Compute, meaning: Callable[[Value], Any]) -> Any:
    name, operands = compute.primitive.name, [meaning(v) for v in compute.inputs]
    if any(operand is None for operand in operands):
        return None
    if name == "select_n" and (division := _python_division(compute)):
        a, b = map(meaning, division.inputs)
        return _sympy().floor(a / b) if division.primitive.name == "div" else _sympy().Mod(a, b)
    if name == "integer_pow":
        return operands[0] ** compute.params["y"]
    is_logical = all(value.aval.dtype == bool for value in (*compute.inputs, *compute.outputs))
    if name in ("and", "or", "not") and not is_logical:
        return None
    if name == "convert_element_type" and compute.outputs[0].aval.dtype == bool:
        name, operands = "ne", [*operands, 0]
    rule = _rules().get(name)
    return rule and rule(*operands)


@cache
def _rules() -> dict[str, Callable[..., Any]]:
    sympy = _sympy()

    def truth(relation: Any) -> Callable[..., Any]:
        return lambda a, b: sympy.Piecewise((1, relation(a, b)), (0, True))

    def divide(a: Any, b: Any) -> Any:
        return sympy.sign(a / b) * sympy.floor(sympy.Abs(a / b))

    def select(which: Any, *options: Any) -> Any:
        cases = [(option, sympy.Eq(which, i)) for i, option in enumerate(options[:-1])]
        return sympy.Piecewise(*cases, (options[-1], True))

    return {
        **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg")},
        **{name: truth(getattr(sympy, name.title())) for name in ("lt", "le", "gt", "ge", "eq")},
        **{name: getattr(sympy, name.title()) for name in ("max", "min", "abs")},
        **dict.fromkeys(["convert_element_type", "copy"], operator.pos),
        "ne": truth(sympy.Ne),
        "and": operator.mul,
        "or": sympy.Max,
        "not": lambda a: 1 - a,
        "sign": sympy.sign,
        "square": lambda a: a**2,
        "shift_left": lambda a, b: a * 2**b,
        "div": divide,
        "rem": lambda a, b: a - b * divide(a, b),
        "select_n": select,
    }


def _python_division(select: Compute) -> Compute | None:
    """The truncating division, if this is the correction with which `jnp` makes `//` or `%`."""

    def origin(value: Value, *names: str) -> Compute | None:
        found = value.origin if isinstance(value, Unknown) else None
        return found if isinstance(found, Compute) and found.primitive.name in names else None

    if len(select.inputs) != 3:
        return None
    test, plain, corrected = select.inputs
    division, both = origin(plain, "div", "rem"), origin(test, "and")
    if division is None or both is None or not all(origin(v, "ne") for v in both.inputs):
        return None
    is_quotient = division.primitive.name == "div"
    correction = origin(corrected, "sub" if is_quotient else "add")
    if correction is None or correction.inputs[0] is not plain:
        return None
    amount = correction.inputs[1]
    is_one = isinstance(amount, Known) and amount.value == 1
    return division if (is_one if is_quotient else amount == division.inputs[1]) else None


def raw_trip_count(start: Any, stop: Any, step: Any) -> Any:
    """The length of a range, or a number that is not positive if the range is empty."""
    return _sympy().ceiling((stop - start) / step)


def new_counter(depth: int) -> Any:
    """Those of nested loops must print differently."""
    return _sympy().Dummy(f"k{depth}", integer=True, nonnegative=True)


def share_of_period(trips: Any, places: Sequence[int], period: int) -> Any:
    """How many of the steps fall on these places of their period."""
    sympy = _sympy()
    return sum(sympy.floor((sympy.Max(0, trips) + period - 1 - place) / period) for place in places)


def summed(count: Any, counter: Any, trips: Any) -> Any:
    """The sum of a count over `counter` in `range(trips)`."""
    sympy = _sympy()
    length = sympy.Max(0, trips)
    if _is_plain(count) or not count.has(counter):
        return product(count, length)
    count = count.replace(sympy.Max, lambda *options: _resolved_max(options, counter, trips))
    if count.is_polynomial(counter):
        end = sympy.Dummy(integer=True, nonnegative=True)
        return sympy.factor(sympy.summation(count, (counter, 0, end - 1))).subs(end, length)
    if length.is_Integer and length <= _MOST_TERMS and count.free_symbols == {counter}:
        terms = sympy.lambdify(counter, count, "numpy")(np.arange(int(length)))
        return sum(np.rint(terms).astype(np.int64).tolist())
    if isinstance(count, sympy.Sum):  # `doit` gives up on two that sympy has made into one.
        count = sympy.Max(0, count, evaluate=False)
    return sympy.Sum(count, (counter, 0, length - 1))


def _resolved_max(options: Sequence[Any], counter: Any, trips: Any) -> Any:
    """The greater of two linear functions, if it is the same one at both ends of the loop."""
    sympy = _sympy()
    if len(options) == 2 and (difference := options[1] - options[0]).has(counter):
        length = sympy.Dummy(integer=True, positive=True)  # An empty loop adds nothing anyway.
        steep = [s for s in sorted(trips.free_symbols, key=str) if trips.diff(s) in (1, -1)]
        solved = {s: s + (length - trips) * trips.diff(s) for s in steep[:1]}
        if difference.diff(counter).is_number:
            ends = [difference.subs(counter, end).subs(solved).expand() for end in (0, trips - 1)]
            if all(end.is_nonnegative for end in ends):
                return options[1]
            if all(end.is_nonpositive for end in ends):
                return options[0]
    return sympy.Max(*options)
