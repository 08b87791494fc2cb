"""A regular package, or the `benchmarks` that xdsl installs would hide this folder."""
