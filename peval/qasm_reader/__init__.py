"""Reading OpenQASM 2 and 3 as a quantum function, whose loops stay rolled.

`text/` parses a file and checks its names. `interpreter/` walks the syntax tree, with the types of
`classical/` and the gates of `quantum/`, on one of the `machines/`: first on one that only looks
for mistakes, and then, at each call of the function, on one that applies PennyLane's operators.
"""
