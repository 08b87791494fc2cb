"""Value-aware decomposition rules."""
