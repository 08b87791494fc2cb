"""Compiling and running with Catalyst."""
