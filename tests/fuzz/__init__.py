"""A differential fuzzer of whole programs. `python -m tests.fuzz --help` says how to run it."""
