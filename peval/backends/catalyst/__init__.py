"""Rewrites of the equations, control flow and allocations that Catalyst lacks or gets wrong."""
