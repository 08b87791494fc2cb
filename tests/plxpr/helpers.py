"""Capturing a plxpr with stock PennyLane, running one with stock Catalyst, and looking inside."""

import jax
import pennylane as qml
from jax._src.core import jaxprs_in_params
from jax.experimental import enable_x64


def captured(function, *args, wide=True):
    qml.capture.enable()
    try:
        with enable_x64(wide):
            return jax.make_jaxpr(function)(*args)
    finally:
        qml.capture.disable()


def as_function(plxpr):
    return lambda *args: jax.core.eval_jaxpr(plxpr.jaxpr, plxpr.consts, *args)


def run_stock(plxpr, *args):
    return qml.qjit(as_function(plxpr), capture=True)(*args)


def equations(jaxpr):
    for eqn in getattr(jaxpr, "jaxpr", jaxpr).eqns:
        yield eqn
        for inner in jaxprs_in_params(eqn.params):
            yield from equations(inner)


def names(plxpr):
    return [eqn.primitive.name for eqn in equations(plxpr)]


def operator_names(plxpr):
    primitives = (eqn.primitive for eqn in equations(plxpr))
    return [p.name for p in primitives if getattr(p, "prim_type", "") == "operator"]
