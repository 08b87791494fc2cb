"""Copies equations so that each table look-up clamps its index explicitly.

`table[n]` has few values even if `n` has no bounds, but only because `dynamic_slice` and `gather`
clamp. Spelling that out gives a bounded variable to cut at.
"""

from collections.abc import Sequence
from math import prod

import numpy as np
from jax import lax

from peval.core._jax import PRIMITIVES
from peval.core.evaluator import Evaluator
from peval.core.limits import Limits
from peval.core.values import Compute, Known, Unknown, Value

_MOST_INDICES = 8
"""A gather with more run-time indices than this has too many outcomes to be worth listing."""


class ClampedCopy:
    """A copy of some equations, with the same values, that is no part of the program."""

    def __init__(self, code: Sequence[Compute], limits: Limits) -> None:
        self._evaluator = Evaluator(limits)
        self._copies: dict[Unknown, Value] = {}
        for compute in code:
            inputs = self._clamped(compute, [self.copy_of(value) for value in compute.inputs])
            if any(new is not old for new, old in zip(inputs, compute.inputs, strict=True)):
                outputs = self._evaluator.apply(compute.primitive, compute.params, inputs)
                self._copies.update(zip(compute.outputs, outputs, strict=True))
        self._private = {output for compute in self._evaluator.code for output in compute.outputs}
        self._originals = {copy: original for original, copy in self._copies.items()}

    def copy_of(self, value: Value) -> Value:
        return value if isinstance(value, Known) else self._copies.get(value, value)

    def emit(self, value: Value, evaluator: Evaluator) -> Value:
        """The program's value for one of the copy, after emitting any equations that it lacks."""
        if isinstance(value, Known):
            return value
        if value in self._private:  # A clamped index has no original, and is emitted.
            value = self._originals.get(value, value)
        producer = value.producer
        if value not in self._private or not isinstance(producer, Compute):
            return value
        inputs = [self.emit(source, evaluator) for source in producer.inputs]
        return evaluator.apply(producer.primitive, producer.params, inputs)[0]

    def _clamped(self, compute: Compute, inputs: list[Value]) -> list[Value]:
        if compute.primitive is PRIMITIVES["dynamic_slice"]:
            table, *starts = inputs
            triples = zip(starts, table.aval.shape, compute.params["slice_sizes"], strict=True)
            return [table, *(self._clamp(start, 0, n - size) for start, n, size in triples)]
        if compute.primitive is PRIMITIVES["gather"]:
            table, indices = inputs
            if isinstance(indices, Unknown) and 0 < indices.aval.size <= _MOST_INDICES:
                return [table, self._clamp_each(compute, indices)]
        return inputs

    def _clamp_each(self, gather: Compute, indices: Unknown) -> Value:
        shape, sizes = gather.inputs[0].aval.shape, gather.params["slice_sizes"]
        axes = gather.params["dimension_numbers"].start_index_map
        # One step past either end stands for all the indices that give the fill value.
        margin = int(gather.params["mode"] == lax.GatherScatterMode.FILL_OR_DROP)
        count = prod(indices.aval.shape)
        flat, parts = self._reshape(indices, (count,)), []
        for k in range(count):
            axis = axes[k % len(axes)]
            part = self._apply(
                "slice", flat, start_indices=(k,), limit_indices=(k + 1,), strides=None
            )
            last = shape[axis] - sizes[axis]
            index = self._clamp(self._reshape(part, ()), -margin, last + margin)
            parts.append(self._reshape(index, (1,)))
        return self._reshape(self._apply("concatenate", *parts, dimension=0), indices.aval.shape)

    def _clamp(self, index: Value, low: int, high: int) -> Value:
        if isinstance(index, Known):
            return index
        info = np.iinfo(index.aval.dtype)
        least = Known(np.array(max(low, info.min), info.dtype))
        most = Known(np.array(min(high, info.max), info.dtype))
        return self._apply("min", self._apply("max", index, least), most)

    def _reshape(self, value: Value, shape: tuple[int, ...]) -> Value:
        return self._apply("reshape", value, new_sizes=shape, dimensions=None, sharding=None)

    def _apply(self, name: str, *inputs: Value, **params: object) -> Value:
        return self._evaluator.apply(PRIMITIVES[name], params, inputs)[0]
