"""Simulators, and a reference meaning for each operator, for `verify` to check rules against."""
