"""The ways to carry out a program's control flow: rolled, step by step, or as a check."""
