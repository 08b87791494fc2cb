"""Every change that peval makes to PennyLane and Catalyst, and how it is held to one thread."""
