"""Decomposition: choosing a rule for each operator, and running it with the known values."""
