"""The pipeline: from a user's call, through capture and the passes in order, to a backend."""
