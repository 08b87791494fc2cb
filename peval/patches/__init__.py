"""The table of names that peval patches in PennyLane and Catalyst, and how a patch is installed."""
