"""What rotations become: the error budget of `epsilon`, and phasing by adders."""
