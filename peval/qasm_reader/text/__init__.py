"""From a file to a syntax tree whose names are checked."""
