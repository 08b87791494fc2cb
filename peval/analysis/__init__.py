"""Resource counts, explanations and verification."""
