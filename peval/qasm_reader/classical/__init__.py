"""OpenQASM's classical types, and arithmetic on values that may wait for run time."""
