"""Qubit registers, and the standard gates as PennyLane's operators."""
