"""Which derivatives Catalyst should take of a QNode itself, and not of a function around it."""

from peval.core.values import Unknown
from peval.ir.nodes import Kernel, Wrapped


def lone_kernel(wrapped: Wrapped) -> Kernel | None:
    """The kernel that is all of a derivative's block, if there is one.

    Through a function around it, Catalyst aborts on a QNode whose loop has a run-time length.
    """
    code, results = wrapped.block.code, wrapped.block.results
    kernel = code[0] if len(code) == 1 else None
    if not isinstance(kernel, Kernel) or isinstance(kernel.shots, Unknown):
        return None
    return kernel if tuple(results) == kernel.outputs else None
