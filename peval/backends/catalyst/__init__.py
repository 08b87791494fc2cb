"""What a backend writes in place of the equations and control flow that Catalyst lacks."""
