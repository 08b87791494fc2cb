"""What long work owes the person who waits: a line of progress, and a prompt answer to Ctrl-C."""
