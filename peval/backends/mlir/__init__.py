"""The MLIR backend: a laid-out module goes in, and text in Catalyst's dialects comes out."""
