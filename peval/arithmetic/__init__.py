"""The circuits that `optimize=True` offers for arithmetic, look-ups and gates with many controls.

`operators.py` takes a PennyLane operator to a construction, which writes gates into a `Circuit`.
In every construction a wire is a number, and a register lists its least significant wire first.
docs/arithmetic.md gives each one's paper, cost and wires.
"""
