"""Reusing specialised rules: their cache keys, their stored form, and the workers that make them."""
