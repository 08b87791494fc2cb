"""`Program.explain`: what was specialised, what was not, and what to change."""
