"""Arithmetic on counts, which are numbers or sympy formulas in a program's arguments.

Plain integers never load sympy, which is slow to import.
"""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from importlib import import_module
from itertools import pairwise
from typing import Any

import numpy as np

from peval.core.errors import Code, PevalError
from peval.core.intervals import all_bounds, size
from peval.core.provenance import history
from peval.core.scalar_packing import Elements
from peval.core.values import Cause, Compute, Known, Source, Unknown, Value
from peval.counting.work_limit import Effort, TooHard, are_small, formula_size

_LARGEST_COUNT = 2**10_000
"""Python refuses to print an integer that is much longer."""
_SHORT = 10
_PLAIN = frozenset({"add", "sub", "mul", "neg", "square", "convert_element_type", "copy"})
_OVERFLOWING = _PLAIN - {"copy"} | {"abs", "integer_pow", "shift_left"}


@cache
def _sympy() -> Any:
    return import_module("sympy")


def _is_plain(*counts: Any) -> bool:
    return all(isinstance(count, int | float) for count in counts)


def unbounded() -> Any:
    """The count that has no upper bound: sympy's infinity."""
    return _sympy().oo


def product(count: Any, times: Any) -> Any:
    """The product of two counts, in which zero times unbounded is zero."""
    if type(count) is int and type(times) is int:
        if (total := count * times) > _LARGEST_COUNT:
            message = "The program runs more than 2**10000 gates."
            raise PevalError(Code.LIMIT, message, "Check the lengths of its loops.")
        return total
    if count == 0 or times == 0:
        return 0
    if not _is_plain(count, times):
        return unbounded() if unbounded() in (count, times) else count * times
    with suppress(OverflowError):
        if math.isfinite(count * times):
            return count * times
    return unbounded()


def added(counts: Sequence[Any]) -> Any:
    """The sum of counts, in one step, because sympy sorts a sum's terms at each addition."""
    return unbounded() if unbounded() in counts else _sympy().Add(*counts)


def least(counts: Sequence[Any], effort: Effort) -> Any:
    """The least of some counts, none of which is negative."""
    if _is_plain(*counts):
        return min(counts)
    return 0 if 0 in counts else _extreme(minimum, counts, effort)


def greatest(counts: Sequence[Any], effort: Effort) -> Any:
    """The greatest of some counts, none of which is negative."""
    if _is_plain(*counts):
        return max(counts)
    if unbounded() in counts:
        return unbounded()
    return _extreme(maximum, [count for count in counts if count != 0] or [0], effort)


def _extreme(pick: Any, counts: Sequence[Any], effort: Effort) -> Any:
    distinct = tuple(dict.fromkeys(counts))
    if len(distinct) == 1:
        return distinct[0]
    return effort.build(pick, *distinct)


def maximum(*formulas: Any) -> Any:
    """sympy's `Max`, left unevaluated if ordering the formulas would be slow."""
    return _picked(_sympy().Max, 1, formulas)


def minimum(*formulas: Any) -> Any:
    """sympy's `Min`, left unevaluated if ordering the formulas would be slow."""
    return _picked(_sympy().Min, -1, formulas)


def _picked(pick: Any, sign: int, options: Sequence[Any]) -> Any:
    """sympy's own attempts to order long formulas take seconds."""
    options = [_sympy().sympify(option) for option in options]
    if sum(formula_size(option).nodes for option in options) <= _SHORT:
        return pick(*options)
    lead = sign * (options[0] - options[-1])
    if len(options) == 2 and (lead.is_nonnegative or lead.is_nonpositive):
        return options[0 if lead.is_nonnegative else 1]
    return pick(*options, evaluate=False)


def tidy(count: Any) -> Any:
    """An int where possible, and else an expression in symbols that a bare name can replace."""
    if _is_plain(count):
        return count
    if count.is_Integer or count.is_Float:
        return int(count) if count.is_Integer else product(float(count), 1)
    return _with_bare_symbols(count)


@lru_cache(maxsize=4096, typed=True)
def _with_bare_symbols(formula: Any) -> Any:
    """A program's counts share most of their parts, and each is slow to build."""
    if formula.is_Symbol:
        return formula if formula.is_Dummy else _sympy().Symbol(formula.name)
    parts = tuple(map(_with_bare_symbols, formula.args))
    if parts == formula.args:
        return formula
    is_slow = formula.is_Function or isinstance(formula, _sympy().Max | _sympy().Min)
    return formula.func(*parts, evaluate=False) if is_slow else formula.func(*parts)


def expression(value: Value, env: Mapping[Unknown, Any], effort: Effort) -> Any:
    """A scalar integer or bool in terms of the arguments and of `env`, or `None`.

    Arithmetic on arguments is taken not to overflow 32 bits or more.
    """
    meanings: dict[Value, Any] = {}

    def meaning(operand: Value) -> Any:
        if isinstance(operand, Unknown):
            return meanings[operand]
        return _sympy().Integer(int(operand.value)) if _is_integer(operand) else None

    def inputs(variable: Unknown) -> Sequence[Value]:
        if variable in env or not isinstance(variable.producer, Compute):
            return ()
        return (_python_division(variable.producer) or variable.producer).inputs

    behind = history([value], lambda v: v not in env and isinstance(v.producer, Compute))
    needed = {value}
    for variable in reversed(behind):
        needed.update(inputs(variable) if variable in needed else ())
    wrapping = _may_wrap(behind)
    for variable in (v for v in behind if v in needed):
        producer, found = variable.producer, env.get(variable)
        if isinstance(found, Known):
            found = meaning(found)
        elif found is None and _is_integer(variable):
            found = _argument(variable)
            if found is None and isinstance(producer, Compute):
                found = _apply(producer, [meaning(v) for v in inputs(variable)], effort)
                if found is not None and (variable in wrapping or found.is_Integer):
                    found = _wrapped(found, variable.aval.dtype)
        meanings[variable] = found
    return meaning(value)


def _may_wrap(variables: Sequence[Unknown]) -> set[Unknown]:
    """The variables that are likely enough to overflow. Each must come after its inputs."""
    proven, of_arguments, found = all_bounds(variables), set[Value](), set()
    for variable in variables:
        producer, dtype = variable.producer, variable.aval.dtype
        if isinstance(producer, Cause):
            if variable not in proven or size(proven[variable]) >= 2**62:
                of_arguments.add(variable)
            continue
        if not of_arguments.isdisjoint(producer.inputs):
            of_arguments.add(variable)
        name = producer.primitive.name
        if name not in _OVERFLOWING or variable in proven or not _is_integer(variable):
            continue
        if name == "convert_element_type" and np.can_cast(producer.inputs[0].aval.dtype, dtype):
            continue
        passes_zero = dtype.kind == "u" and name in ("sub", "neg", "convert_element_type")
        if variable not in of_arguments or dtype.itemsize < 4 or passes_zero:
            found.add(variable)
    return found


def _wrapped(number: Any, dtype: np.dtype[Any]) -> Any:
    if dtype.kind == "b":
        return number
    lowest = int(np.iinfo(dtype).min)
    return _modulo(number - lowest, 2 ** (8 * dtype.itemsize)) + lowest


def _is_integer(value: Value) -> bool:
    return not value.aval.shape and getattr(value.aval.dtype, "kind", "f") in "biu"


def _argument(variable: Unknown) -> Any:
    """The symbol for an argument, or for an element of one."""
    array, place = Elements().locate(variable)
    if not isinstance(array.producer, Cause) or array.producer.source is not Source.ARGUMENT:
        return None
    name = array.producer.name
    if array.aval.shape:
        name += f"[{', '.join(map(str, np.unravel_index(place, array.aval.shape)))}]"
    return _sympy().Symbol(name, integer=True)


def _apply(compute: Compute, operands: list[Any], effort: Effort) -> Any:
    if any(operand is None for operand in operands):
        return None
    name = compute.primitive.name
    if division := _python_division(compute):
        name = "floor_divide" if division.primitive.name == "div" else "mod"
    if name in ("floor_divide", "mod", "div", "rem") and operands[1] == 0:
        return None
    if name == "shift_left" and operands[1].is_Integer and not 0 <= operands[1] < 64:
        return None
    if name == "integer_pow":
        return operands[0] ** compute.params["y"] if compute.params["y"] <= 64 else None
    is_logical = all(value.aval.dtype == bool for value in (*compute.inputs, *compute.outputs))
    if name in ("and", "or", "not") and not is_logical:
        return None
    if name == "convert_element_type" and compute.outputs[0].aval.dtype == bool and not is_logical:
        name, operands = "ne", [*operands, 0]
    rule = _rules().get(name)
    if rule is None:
        return None
    # The plainest steps cost little, and a long chain of them stays short.
    if name in _PLAIN and are_small(*operands):
        return rule(*operands)
    return effort.build(rule, *operands)


@cache
def _rules() -> dict[str, Callable[..., Any]]:
    sympy = _sympy()

    # A truth is 0 or 1, by arithmetic. sympy solves the conditions of a `Piecewise`, without end.
    def is_positive(a: Any) -> Any:
        return minimum(1, maximum(0, a))

    def divide(a: Any, b: Any) -> Any:
        return sympy.sign(a / b) * sympy.floor(sympy.Abs(a / b))

    def select(which: Any, *options: Any) -> Any:
        if which.is_Integer:
            return options[min(max(which, 0), len(options) - 1)]
        if any(map(_may_divide_by_zero, options)):  # Zero times that is not zero.
            if which.has(sympy.Piecewise):
                raise TooHard
            cases = [(option, sympy.Eq(which, i)) for i, option in enumerate(options[:-1])]
            return sympy.Piecewise(*cases, (options[-1], True))
        gaps = len(options) - 1
        steps = [which] if gaps == 1 else [is_positive(which - i) for i in range(gaps)]
        changes = (after - before for before, after in pairwise(options))
        return options[0] + sympy.Add(*map(operator.mul, steps, changes))

    return {
        **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg")},
        **dict.fromkeys(["convert_element_type", "copy"], operator.pos),
        "lt": lambda a, b: is_positive(b - a),
        "le": lambda a, b: is_positive(b - a + 1),
        "gt": lambda a, b: is_positive(a - b),
        "ge": lambda a, b: is_positive(a - b + 1),
        "eq": lambda a, b: 1 - minimum(1, sympy.Abs(a - b)),
        "ne": lambda a, b: minimum(1, sympy.Abs(a - b)),
        "max": maximum,
        "min": minimum,
        "abs": sympy.Abs,
        "and": operator.mul,
        "or": maximum,
        "not": lambda a: 1 - a,
        "sign": sympy.sign,
        "square": lambda a: a**2,
        "shift_left": lambda a, b: a * 2**b,
        "floor_divide": lambda a, b: sympy.floor(a / b),
        "mod": _modulo,
        "div": divide,
        "rem": lambda a, b: a - b * divide(a, b),
        "select_n": select,
    }


def _modulo(number: Any, modulus: Any) -> Any:
    """sympy simplifies a `Mod` of a multiple of another wrongly, also when it substitutes."""
    sympy = _sympy()
    if number.is_polynomial() and not sympy.sympify(modulus).has(sympy.Mod):
        return sympy.Mod(number, modulus)
    return number - modulus * sympy.floor(number / modulus)


def _may_divide_by_zero(formula: Any) -> bool:
    divisors = [mod.args[1] for mod in formula.atoms(_sympy().Mod)]
    divisors += [power.base for power in formula.atoms(_sympy().Pow) if power.exp.is_negative]
    return not all(divisor.is_nonzero for divisor in divisors)


def _python_division(select: Compute) -> Compute | None:
    """The truncating division, if this is the correction with which `jnp` makes `//` or `%`."""

    def producer(value: Value, *names: str) -> Compute | None:
        found = value.producer if isinstance(value, Unknown) else None
        if not isinstance(found, Compute):
            return None
        if found.primitive.name == "convert_element_type" and found.inputs[0].aval.dtype == bool:
            return producer(found.inputs[0], *names)  # It only drops the weak type.
        return found if found.primitive.name in names else None

    if select.primitive.name != "select_n" or len(select.inputs) != 3:
        return None
    test, plain, corrected = select.inputs
    division, both = producer(plain, "div", "rem"), producer(test, "and")
    tests = [producer(v, "ne") for v in both.inputs] if both else [None]
    if division is None or None in tests:
        return None
    if not any(producer(test.inputs[0], "rem") for test in tests if test):
        return None
    is_quotient = division.primitive.name == "div"
    correction = producer(corrected, "sub" if is_quotient else "add")
    if correction is None or correction.inputs[0] is not plain:
        return None
    amount = correction.inputs[1]
    is_one = isinstance(amount, Known) and amount.value == 1
    return division if (is_one if is_quotient else amount == division.inputs[1]) else None


def raw_trip_count(start: Any, stop: Any, step: Any) -> Any:
    """The length of a range, or a number that is not positive if the range is empty."""
    return _sympy().ceiling((stop - start) / step)


def new_counter(depth: int) -> Any:
    """A symbol for a loop's counter, named by depth so that nested ones print differently."""
    return _sympy().Dummy(f"k{depth}", integer=True, nonnegative=True)


def share_of_period(length: Any, places: Sequence[int], period: int) -> Any:
    """How many of the steps fall on these places of their period."""
    return _sympy().Add(*(_sympy().floor((length + period - 1 - p) / period) for p in places))
