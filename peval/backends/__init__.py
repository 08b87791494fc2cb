"""Backends: the IR goes in, and MLIR text, a tape or PennyLane's own capture comes out."""
