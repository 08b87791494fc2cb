"""MLIR text in Catalyst's dialects."""
