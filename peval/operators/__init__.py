"""PennyLane's operators, and the options that name them, as data for the IR."""
