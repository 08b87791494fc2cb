"""How the evaluator treats the JAX primitives that hold a jaxpr: calls, branches and loops."""
