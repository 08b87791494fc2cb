"""The fixed bounds on what is read. docs/qasm_in.md lists them."""

MOST_BYTES = 10_000_000
"""Of a file with all that it includes."""
MOST_INCLUDES = 1000
MOST_NESTED = 100
"""Brackets of any kind, one inside another; and so too for includes and for calls."""
MOST_QUBITS = 2**20
MOST_BITS = 2**20
"""In one register, and in all global ones together."""
MOST_ELEMENTS = 2**24
"""In one array."""
MOST_DIMENSIONS = 7
WIDEST_INTEGER = 4096
MOST_STATEMENTS = 1_000_000
"""Once gates and subroutines are written out, with each loop's body counted once."""
MOST_OPERATIONS = 3_000_000
"""Statements outside loops, and the gates and measurements that they broadcast."""
MOST_RECURSIVE_STATEMENTS = 50_000
MOST_STEPS = 5_000_000
"""Of all loops together, where they cannot stay rolled because nothing is being captured."""
MOST_MATRIX_QUBITS = 8
"""Of a defined gate that is raised to a fractional power."""
MOST_DECIDING_OUTCOMES = 12
"""Without capture, the measurements that one gate's angles or qubits may depend on."""
