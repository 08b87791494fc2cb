"""A partial-evaluation compiler for PennyLane programs."""
