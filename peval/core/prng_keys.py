"""Constant PRNG keys. numpy cannot hold one, so it is a `random_wrap` of its known bits."""

from typing import Any

import jax
import jax.numpy as jnp

from peval.core._jax import PRIMITIVES
from peval.core.folding import eagerly
from peval.core.values import Compute, Known, Value

WRAP = PRIMITIVES["random_wrap"]


def is_key(data: Any) -> bool:
    """Whether an array or abstract value has the type of a JAX PRNG key."""
    dtype = getattr(data, "dtype", None)
    return dtype is not None and jnp.issubdtype(dtype, jax.dtypes.prng_key)


def is_constant(value: Value) -> bool:
    """Whether a value is `Known` or a constant PRNG key."""
    if isinstance(value, Known):
        return True
    producer = value.producer
    is_wrap = isinstance(producer, Compute) and producer.primitive is WRAP
    return is_wrap and isinstance(producer.inputs[0], Known)


def data_of(constant: Value) -> Any:
    """The numpy array or the JAX key that a constant stands for."""
    if isinstance(constant, Known):
        return constant.value
    assert isinstance(constant.producer, Compute)
    with eagerly():
        return WRAP.bind(data_of(constant.producer.inputs[0]), **constant.producer.params)


def unwrap(key: Any) -> tuple[dict[str, Any], Known]:
    """The parameters and the operand with which `WRAP` gives this key."""
    with eagerly():
        return {"impl": key.dtype._impl}, Known.of(jax.random.key_data(key))
