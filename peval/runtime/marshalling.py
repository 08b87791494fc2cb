"""Calls compiled code, and corrects how Catalyst passes arguments and results.

Catalyst ignores an argument's strides, gives unsigned results as signed, and in place of a result
that starts where another array does, such as `x[0]`, gives that array. This imports Catalyst.
"""

import ctypes
from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from peval.core._jax import physical_aval
from peval.progress.interrupts import reinstall_handler
from peval.runtime import _catalyst as catalyst


def call(function: Any, arguments: Sequence[Any], dtypes: Sequence[Any]) -> list[Any]:
    """The results, of the given types, of a `CompiledFunction` of Catalyst for flat arguments."""
    arrays = [np.asarray(argument, order="C") for argument in arguments]
    try:
        results, memrefs, owners = catalyst.execute(function, arrays)
    except RuntimeError as error:
        if str(error) == "KeyboardInterrupt (SIGINT)":
            raise KeyboardInterrupt from None
        raise
    finally:
        reinstall_handler()  # Catalyst leaves its own, with which a later Ctrl-C aborts Python.
    for position, (memref, dtype) in enumerate(zip(memrefs, dtypes, strict=True)):
        shape = tuple(getattr(memref, "shape", ()))
        if (results[position].shape, results[position].dtype) != (shape, dtype):
            results[position] = jnp.asarray(_copy_of(memref, shape, np.dtype(dtype)))
    del owners  # Until here they kept the results' memory.
    return results


def _copy_of(memref: Any, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
    base = ctypes.cast(memref.aligned, ctypes.c_void_p).value or 0
    data = ctypes.string_at(base + memref.offset * dtype.itemsize, prod(shape) * dtype.itemsize)
    return np.frombuffer(data, dtype).reshape(shape)


def exact_run(original: Callable[..., Any]) -> Callable[..., Any]:
    """`QJIT.run` through `call`, for what `peval.qjit` gives."""

    def run(self: Any, args: Any, kwargs: Any) -> Any:
        function = self.compiled_function
        if function.out_type is None or self.compile_options.abstracted_axes is not None:
            return original(self, args, kwargs)
        args = catalyst.filter_static_args(args, self.compile_options.static_argnums)
        dtypes = [physical_aval(aval).dtype for aval, _ in function.out_type]
        results = call(function, jax.tree.leaves((args, kwargs)), dtypes)
        pairs = zip(results, function.out_type, strict=True)
        return self.out_treedef.unflatten([result for result, (_, kept) in pairs if kept])

    return run
