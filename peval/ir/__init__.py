"""The representation of captured and residual programs, and passes over it."""
