"""Looking at the user's Python: its source lines, the state that it reaches and what it asks."""
