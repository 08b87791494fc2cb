"""Capture: a user's function goes in, and its IR comes out, with nothing decomposed yet."""
