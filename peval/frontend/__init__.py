"""Everything that touches PennyLane: capture, rules, and the way back out."""
