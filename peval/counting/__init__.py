"""Counting the gates and qubits of the IR, without unrolling a loop or expanding a call."""
