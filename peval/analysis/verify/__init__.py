"""`Program.verify`: checking a specialised program against the function that it came from."""
