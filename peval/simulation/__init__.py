"""Simulating circuits, and what each operator means, so that `verify` can compare the two."""
