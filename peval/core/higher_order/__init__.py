"""How the evaluator treats the primitives that hold a jaxpr: calls, branches and loops."""
