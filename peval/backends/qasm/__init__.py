"""OpenQASM text from the IR. `pipeline/qasm_output.py` runs these files' steps in order."""
