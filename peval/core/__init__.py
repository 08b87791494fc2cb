"""The partial evaluator for classical jaxprs. It needs only jax and numpy."""
