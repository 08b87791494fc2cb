"""Decomposition: choosing a rule for each operator, and running it with the values that are known."""
