"""Fits a function that was read from OpenQASM, and its arguments, to a command."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from peval.cli.parsing import ArrayType
from peval.core.errors import Code, PevalError
from peval.qasm_reader.function import QasmFunction

_MOST_QUBITS_PRINTED = 20


def for_command(
    function: QasmFunction, values: Sequence[Any], needs_values: bool, prints_result: bool
) -> tuple[QasmFunction, list[Any]]:
    """The function to specialise, and its arguments. Inputs with no value wait for run time."""
    types = function.argument_types
    given = [_as_declared(value, declared) for value, declared in zip(values, types, strict=False)]
    rest = [] if needs_values else [ArrayType(t.shape, t.dtype) for t in types[len(values) :]]
    if len(values) == len(types) > 0 and not any(isinstance(v, ArrayType) for v in values):
        function.check(*given)
    if prints_result and not function.has_outputs:
        if (width := len(function.declared_wires)) > _MOST_QUBITS_PRINTED:
            message = (
                f"The program has no bits and no outputs, and the state of its {width} qubits is "
                f"too long to print. That of {_MOST_QUBITS_PRINTED} is the most."
            )
            raise PevalError(Code.LIMIT, message, "Measure the qubits into bits.")
        function = function.giving_state() if width else function
    return function, [*given, *values[len(types) :], *rest]


def _as_declared(value: Any, declared: Any) -> Any:
    """`1` for an input that is a float, as a float, and a bit register's text as its bits."""
    if isinstance(value, str) and value and set(value) <= {"0", "1"} and declared.shape:
        return np.array([int(digit) for digit in reversed(value)])
    is_number = isinstance(value, int | float | np.ndarray)
    if (
        is_number
        and declared.dtype.kind in "fc"
        and np.can_cast(np.asarray(value).dtype, declared.dtype)
    ):
        return np.asarray(value, declared.dtype)[()]
    return value
