"""The IR: the instructions of a program, and the tools that passes read and rewrite them with."""
