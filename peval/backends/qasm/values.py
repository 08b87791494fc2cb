"""The expression for each value of the IR.

A value that OpenQASM cannot compute is only an error if the circuit needs it, and if it cannot be
listed for each value of the integers that decide it.
"""

from collections.abc import Callable, Sequence
from functools import partial
from math import prod

import jax.numpy as jnp
import numpy as np

from peval.backends.qasm import arrays, elementwise, scalars
from peval.backends.qasm.array_rules import RULES, Equation
from peval.backends.qasm.arrays import Index, LazyArray
from peval.backends.qasm.complex_parts import Parts, Splitter, is_complex, splits
from peval.backends.qasm.scalars import FLOAT, GIVE_ARGUMENTS, INT, Scalar, arithmetic, constant
from peval.backends.qasm.scope import Scope
from peval.backends.qasm.substitutes import has_substitute, substitute
from peval.backends.qasm.syntax import Inexpressible, inexpressible
from peval.core.choices.batch_evaluation import evaluate
from peval.core.choices.deciding_integers import is_evaluable
from peval.core.evaluator import Evaluator
from peval.core.folding import fold
from peval.core.intervals import all_bounds, size
from peval.core.limits import Limits
from peval.core.provenance import causes, definitions, history
from peval.core.values import Compute, Known, Source, Unknown, Value
from peval.ir.nodes import Instruction
from peval.ir.walk import nested, outputs

_MOST_TABULATED = 2**16


def is_writable(compute: Compute) -> bool:
    """Whether there is a rule for an equation and its types."""
    types = [value.aval.dtype for value in (*compute.inputs, *compute.outputs)]
    kinds = {getattr(dtype, "kind", "?") for dtype in types}
    if not kinds <= set("biufc"):
        return False
    if "c" in kinds:
        return splits(compute)
    name = compute.primitive.name
    if name == "scatter":
        return compute.params["update_jaxpr"] is None
    return name in elementwise.NAMES or name in RULES or has_substitute(compute)


class Values:
    """What each variable of one scope stands for."""

    def __init__(self, scope: Scope, limits: Limits, code: Sequence[Instruction]) -> None:
        self._scope = scope
        self._evaluator = Evaluator(limits)
        self._arrays: dict[Value, LazyArray | Inexpressible] = {}
        self._parts: dict[Value, Parts] = {}
        self._bounds = all_bounds([v for step in nested(code) for v in outputs(step)])

    def define(self, variable: Unknown, array: LazyArray | Inexpressible) -> None:
        self._arrays[variable] = array

    def define_elements(self, variable: Unknown, elements: Sequence[Scalar]) -> None:
        self.define(variable, arrays.of_elements(self._scope, variable.aval.shape, elements))

    def scalar(self, value: Value) -> Scalar:
        if isinstance(value, Known):
            return constant(value.value.item(), scalars.type_of(value.value.dtype))
        (element,) = self.elements(value)
        return element

    def integer(self, value: Value) -> Scalar:
        return scalars.cast(self.scalar(value), INT)

    def angle(self, value: Value) -> Scalar:
        return scalars.cast(self.scalar(value), FLOAT)

    def elements(self, value: Value) -> list[Scalar]:
        return self._array(value).elements()

    def compute(self, compute: Compute) -> None:
        """Define an equation's outputs. A scalar is written now, and an element when it is read."""
        try:
            for variable, array in zip(compute.outputs, self._results(compute), strict=True):
                if variable.aval.shape:
                    self.define(variable, array)
                    continue
                scalar = array.at()
                if steps := self._bounds.get(variable):
                    scalar = scalars.with_span(scalar, (steps[0], steps[-1]))
                self.define_elements(variable, [scalar])
        except Inexpressible as error:
            error.site = error.site or compute.site
            self._arrays.update(dict.fromkeys(compute.outputs, error))

    def _array(self, value: Value) -> LazyArray:
        if isinstance(value, Known) and value not in self._arrays:
            self._arrays[value] = arrays.of_constant(self._scope, value.value)
        self._define_history(value)
        array = self._arrays.get(value)
        if array is None:
            raise inexpressible("a value that a terminal measurement gives", "Return it instead.")
        if isinstance(array, Inexpressible):
            raise array
        return array

    def _define_history(self, value: Value) -> None:
        """Write the equations behind a value that no code holds, as in a flat circuit."""
        if value not in self._arrays:
            behind = history([value], lambda variable: variable not in self._arrays)
            for compute in definitions(v for v in behind if v not in self._arrays):
                self.compute(compute)

    def _results(self, compute: Compute) -> list[LazyArray]:
        if any(map(is_complex, (*compute.inputs, *compute.outputs))):
            with self._evaluator.scope(closed=True):
                return self._complex_results(compute)
        if not is_writable(compute):
            return [self._tabulated(variable, compute) for variable in compute.outputs]
        operands = [self._array(value) for value in compute.inputs]
        if has_substitute(compute):
            self._scope.require(f"the operation {compute.primitive.name!r}")
            with self._evaluator.scope(closed=True):
                return list(map(self._array, substitute(self._evaluator, compute)))
        results = []
        for output, variable in enumerate(compute.outputs):
            shape, dtype = variable.aval.shape, variable.aval.dtype
            equation = Equation(self._scope, compute.params, operands, shape, dtype, output)
            rule = RULES.get(compute.primitive.name) or partial(_elementwise, compute)
            results.append(LazyArray(self._scope, shape, partial(rule, equation)))
        return results

    def _complex_results(self, compute: Compute) -> list[LazyArray]:
        """The real outputs. A complex one is only kept as its parts."""
        if is_writable(compute):
            results = Splitter(self._evaluator, self._parts_of).results(compute)
        else:
            trace = self._evaluator.trace
            results = [Parts(trace(jnp.real, v), trace(jnp.imag, v)) for v in compute.outputs]
            for side in (side for parts in results for side in parts if isinstance(side, Unknown)):
                self.define(side, self._tabulated(side, compute))
        for variable, parts in zip(compute.outputs, results, strict=True):
            if is_complex(variable):
                for part in parts:
                    self._define_history(part)  # Here, where all that reads it can see it.
                self._parts[variable] = parts
        if any(map(is_complex, compute.outputs)):
            raise inexpressible("a complex value that is only known at run time", GIVE_ARGUMENTS)
        return [self._array(parts.real) for parts in results]

    def _parts_of(self, value: Value) -> Parts:
        self._define_history(value)
        if value not in self._parts:
            self._array(value)  # It raises the cause.
        return self._parts[value]

    def _tabulated(self, value: Unknown, compute: Compute) -> LazyArray:
        """The value as a table, if a few integers decide it: the first ones, or else the last."""
        if not isinstance(value.aval.dtype, np.dtype):
            raise inexpressible("random numbers at run time", f"{GIVE_ARGUMENTS} Then unroll.")
        ranges = all_bounds(history([value], lambda variable: True))

        def is_index(variable: Unknown) -> bool:
            return variable in ranges and isinstance(self._arrays.get(variable), LazyArray)

        def can_open(variable: Unknown) -> bool:
            return is_evaluable(variable, self._evaluator.limits)

        searches: list[Callable[[Unknown], bool]]
        searches = [can_open, lambda variable: can_open(variable) and not is_index(variable)]
        cuts = [[v for v in history([value], through) if not through(v)] for through in searches]
        grids = [{v: ranges[v] for v in cut} for cut in cuts if cut and all(map(is_index, cut))]
        grid = min(grids, key=lambda grid: prod(map(size, grid.values())), default=None)
        if grid is None or prod(map(size, grid.values())) * value.aval.size > _MOST_TABULATED:
            types = " and ".join({str(v.aval.dtype): None for v in compute.inputs})
            what = f"JAX's {compute.primitive.name!r} of a run-time value ({types})"
            sources = {getattr(root.producer, "source", None) for root in causes([value])}
            raise inexpressible(
                what, GIVE_ARGUMENTS if Source.ARGUMENT in sources else "Unroll it."
            )
        points = np.meshgrid(*grid.values(), indexing="ij")
        (listed,) = evaluate([value], {v: p.ravel() for v, p in zip(grid, points, strict=True)})
        table = arrays.of_constant(self._scope, listed.reshape(points[0].shape + value.aval.shape))
        row = [self._row(variable, steps) for variable, steps in grid.items()]
        return LazyArray(self._scope, value.aval.shape, lambda index: table.at([*row, *index]))

    def _row(self, variable: Unknown, steps: range) -> Scalar:
        offset = arithmetic(self.integer(variable), "-", constant(steps.start))
        return offset if steps.step == 1 else scalars.infix(offset, "/", constant(steps.step))


def _elementwise(compute: Compute, e: Equation, index: Index) -> Scalar:
    operands = [array.at(index if array.shape else ()) for array in e.operands]
    dtypes = [value.aval.dtype for value in compute.inputs]
    if all(operand.value is not None for operand in operands):
        numbers = [np.array(x.value, dtype) for x, dtype in zip(operands, dtypes, strict=True)]
        return constant(fold(compute.primitive, e.params, numbers)[0], scalars.type_of(e.dtype))
    return elementwise.apply(e.scope, compute.primitive.name, e.params, dtypes[-1], operands)
