"""Returning many outcomes as one vector. Catalyst's time grows with the square of the results."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from peval.core.evaluator import Evaluator
from peval.core.limits import Limits
from peval.core.values import Cause, Source, Unknown, Value
from peval.ir.nodes import Block, Instruction, Kernel, Module
from peval.ir.walk import free_variables, outputs

_FEWEST = 16

Unpack = Callable[[Sequence[Any]], list[Any]]


def with_packed_results(module: Module, limits: Limits) -> tuple[Module, Unpack]:
    """A module with fewer results, and the function that makes the module's own of those."""
    main = module.main
    if len(main.results) < _FEWEST:
        return module, list
    read = {v for step in main.code for v in free_variables(Block((), [step]))}
    places: dict[Value, tuple[Unknown, int]] = {}
    code = [_packed(step, read, places, limits) for step in main.code]
    if not places:
        return module, list
    sources = [places.get(result, (result, None)) for result in main.results]
    kept = tuple(dict.fromkeys(source for source, _ in sources))

    def unpack(results: Sequence[Any]) -> list[Any]:
        given = dict(zip(kept, results, strict=True))
        return [
            given[source] if place is None else jnp.asarray(np.asarray(given[source])[place])
            for source, place in sources
        ]

    return replace(module, main=replace(main, code=code, results=kept)), unpack


def _packed(
    kernel: Instruction,
    read: set[Unknown],
    places: dict[Value, tuple[Unknown, int]],
    limits: Limits,
) -> Instruction:
    """The kernel with vectors for its integer scalars that are only returned."""
    # A pass, such as that for one-shot, looks for the readout behind each result.
    if type(kernel) is not Kernel or kernel.passes or kernel.shots is not None:
        return kernel
    results = dict(zip(kernel.outputs, kernel.block.results, strict=True))
    scalars = [v for v in results if not v.aval.shape and v.aval.dtype.kind in "biu"]
    scalars = [v for v in scalars if v not in read]
    evaluator = Evaluator(limits)
    for dtype, count in Counter(v.aval.dtype for v in scalars).items():
        if count >= _FEWEST:
            members = [v for v in scalars if v.aval.dtype == dtype]
            vector = _stacked(evaluator, [results.pop(member) for member in members])
            output = Unknown(vector.aval, Cause(Source.MEASUREMENT, kernel.name, kernel.site))
            results[output] = vector
            places.update({member: (output, place) for place, member in enumerate(members)})
    # Ahead of the readouts, a layout can make the vector in the loop that measures.
    code, needed = list(kernel.block.code), set(free_variables(Block((), evaluator.code)))
    end = max(
        (k + 1 for k, step in enumerate(code) if needed.intersection(outputs(step))), default=0
    )
    code[end:end] = evaluator.code
    block = Block((), code, tuple(results.values()))
    return replace(kernel, block=block, outputs=tuple(results))


def _stacked(evaluator: Evaluator, scalars: Sequence[Value]) -> Value:
    return evaluator.trace(_joined, *(evaluator.trace(_single, scalar) for scalar in scalars))


def _single(scalar: Any) -> Any:
    return lax.reshape(scalar, (1,))


def _joined(*vectors: Any) -> Any:
    return jnp.concatenate(vectors)
