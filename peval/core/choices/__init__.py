"""Finding out that a run-time value can only be one of a few constants."""
