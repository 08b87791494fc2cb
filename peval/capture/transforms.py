"""Recognising the PennyLane transforms that peval can run itself, before a decomposition."""

from typing import Any

import pennylane as qml

from peval.core.values import Compute, Unknown
from peval.ir.nodes import Block, Gate, Instruction

_OPTIMISATIONS = """
    cancel_inverses combine_global_phases commute_controlled merge_rotations remove_barrier
    single_qubit_fusion unitary_to_rot
""".split()  # noqa: SIM905
STOCK_OPTIMISATIONS = {getattr(qml.transforms, n).tape_transform: n for n in _OPTIMISATIONS}
"""The names of the transforms that peval has its own versions of, by PennyLane's function."""


def optimisation_name(bound: Any) -> str | None:
    """The name of peval's version of a transform or Catalyst pass. A user's namesake has none."""
    function = bound.tape_transform
    if function is None:
        return name if (name := transform_name(bound)) in _OPTIMISATIONS else None
    is_own = getattr(function, "own_version", None) is function  # `wraps` copies the attribute.
    return str(function.__name__) if is_own else STOCK_OPTIMISATIONS.get(function)


def can_run_early(bound: Any) -> bool:
    """Whether peval has its own version of a transform, to run before a decomposition."""
    return optimisation_name(bound) is not None


def transform_name(bound: Any) -> str:
    """The Python name of a transform or a Catalyst pass."""
    tape_transform = bound.tape_transform
    return str(tape_transform.__name__ if tape_transform else bound.pass_name).replace("-", "_")


def is_one_stretch(block: Block) -> bool:
    """Whether a block has only arithmetic and gates on fixed wires, and so can be one tape."""
    return all(isinstance(i, Compute) or is_on_fixed_wires(i) for i in block.code)


def is_on_fixed_wires(instruction: Instruction) -> bool:
    """Whether an instruction is a gate, not a `Region`, whose wires are all known."""
    if not isinstance(instruction, Gate) or instruction.kind.base == "Region":
        return False
    return not any(isinstance(wire, Unknown) for wire in instruction.wires)
