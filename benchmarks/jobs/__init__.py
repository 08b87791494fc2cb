"""Five whole algorithms, as a researcher writes them from PennyLane's manual."""
