"""Reusing specialised rules: their cache keys, their stored form, and workers that make them."""
