"""The rule library on disk."""
