"""Walking the syntax tree. Each class adds one part of the language to the one before it."""
