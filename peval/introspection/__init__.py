"""Inspects the user's Python: its source lines, the state it reaches and the wires it reads."""
