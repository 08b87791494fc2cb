"""A plxpr as input: its equations become the PennyLane calls that they were captured from."""
