"""The passes. Each file or folder here is one: a function `run(module, context) -> module`.

A pass gives a module that does what its input does, and leaves the input as it is.
`peval/pipeline/order.py` says when each runs, and docs/internals.md how to write one.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import TypeAlias

from peval.decomposition.specializer import Context
from peval.ir.nodes import Module
from peval.operators.options import Options
from peval.optimizer.workspace import Workspace


@dataclass(frozen=True)
class Host:
    """The PennyLane code that a decorated function's gates are handed back to."""

    labels: tuple[Hashable, ...] | None = None
    """The device's wires, if the function is a QNode's."""
    has_later_passes: bool = False
    """Whether Catalyst is known to run passes on the gates."""
    is_outermost: bool = False
    """Whether the function is all that Catalyst compiles, as under `peval.qjit`."""
    passes: tuple[str, ...] = ()
    """The names of the QNode's transforms that run after peval, if the function is a QNode's."""
    is_simulator: bool = False
    """Whether the function is a QNode's, and its device computes the state."""
    starts_in_zero: bool = False
    """Whether the gates are the first of a QNode or a tape."""
    is_catalyst: bool = False
    """Whether Catalyst compiles the code. A plxpr may also be read, or run by PennyLane."""
    is_compiled_alone: bool = False
    """Whether no code around the function is compiled with it, and so no derivative of it."""
    sets_states: bool = False
    """Whether the function is a QNode's, and its device can be given a state as a vector."""


@dataclass
class PassContext:
    """What a pass may know beside its module."""

    options: Options
    """Those of the decorator whose code is being optimised, or else of the outermost one."""
    decomposition: Context
    """The rules that have been specialised so far."""
    host: Host | None = None
    """Absent for a `Program`, which stands alone."""
    layouts: list[str] = field(default_factory=list)
    """For `explain`, a sentence on the layout of each QNode."""
    starts_in_zero: bool = False
    """For the optimiser: whether the module is the first code of a QNode."""
    epsilon: float | None = None
    """For the optimiser: the error that the module may have."""
    keeps_wires: str = ""
    """For the optimiser: why it may not allocate wires for adders, if there is a reason."""
    _workspace: Workspace | None = None

    def workspace(self, module: Module) -> Workspace:
        """What the optimiser's passes share. The first to ask gives the code to start from."""
        if self._workspace is None:
            self._workspace = Workspace(module, self.decomposition, self.options)
        return self._workspace


Pass: TypeAlias = Callable[[Module, PassContext], Module]
