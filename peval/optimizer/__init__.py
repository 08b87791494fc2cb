"""What the passes of `optimize=True` are made of. docs/optimiser.md says what they do."""
