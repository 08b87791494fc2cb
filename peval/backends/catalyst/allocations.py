"""The gates that prepare an allocated wire's state, for backends that only allocate |0>."""

from peval.core.errors import Code, PevalError, Site

_GATES = {
    "zero": (),
    "any": (),
    "magic-T": (("Hadamard", False), ("T", False)),
    "magic-T-adj": (("Hadamard", False), ("T", True)),
}


def preparation(state: str, site: Site | None) -> tuple[tuple[str, bool], ...]:
    """The gates that take |0> to the state: the name of each, and whether it is inverted."""
    if state not in _GATES:
        message = f"peval cannot prepare a wire that is allocated in the state {state!r}."
        fix = 'Allocate it in the state "zero", and prepare it with gates.'
        raise PevalError(Code.UNSUPPORTED, message, fix, site)
    return _GATES[state]
