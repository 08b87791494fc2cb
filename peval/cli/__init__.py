"""The `peval` command."""
