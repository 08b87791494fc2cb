import jax
import numpy as np
from jax.core import ShapedArray

from peval.core.evaluator import Evaluator
from peval.core.limits import Limits
from peval.core.values import Cause, Source, Unknown


def variable(dtype=np.int64, domain=None, shape=(), name="x"):
    return Unknown(ShapedArray(shape, dtype), Cause(Source.ARGUMENT, name, domain=domain))


def evaluated(fn, *values, **limits):
    """An evaluator that has run the function on the values, and the results."""
    evaluator = Evaluator(Limits(**limits))
    shapes = [jax.ShapeDtypeStruct(value.aval.shape, value.aval.dtype) for value in values]
    return evaluator, evaluator.run(jax.make_jaxpr(fn)(*shapes), values)


def call(closed, *args):
    return jax.core.eval_jaxpr(closed.jaxpr, closed.consts, *args)


def names(closed):
    return [eqn.primitive.name for eqn in closed.eqns]


def same_bits(left, right):
    left, right = np.asarray(left), np.asarray(right)
    return (left.dtype, left.shape, left.tobytes()) == (right.dtype, right.shape, right.tobytes())
