"""The one list of passes, in the order that they run. Each is a file in `peval/passes`."""

from enum import Flag, auto


class Group(Flag):
    """When a pass runs."""

    SPECIALIZE = auto()
    OPTIMIZE = auto()
    """On the code under each decorator that has `optimize=True`, as soon as it is specialised."""
    RESIDUAL = auto()
    """On every whole program. The result is what is counted, drawn and verified."""
    DEVICE = auto()
    """Only on code that Catalyst is to run."""
    LAYOUT = auto()
    """Only on code that Catalyst is to run, or that is printed as MLIR."""


ORDER: dict[Group, list[str]] = {
    Group.SPECIALIZE: [
        "specialize",
    ],
    Group.OPTIMIZE: [
        "cancel_operators",
        "use_known_qubits",
        "merge_gates",
        "merge_rotations",
        "share_rotations",
        "shorten_cliffords",
        "resynthesize",
        "synthesize_rotations",
        "merge_phases",
    ],
    Group.RESIDUAL: [
        "infer_device",
    ],
    Group.DEVICE: [
        "rotate_measurements",
        "set_initial_state",
        "lower_gates",
        "check_device",
        "avoid_runtime_faults",
        "clear_released_wires",
        "guard_repeated_wires",
        "list_measured_wires",
    ],
    Group.LAYOUT: [
        "write_out_tables",
        "relabel_wires",
        "lay_out",
    ],
}

SYNTHESIS = "synthesize_rotations"
"""The one pass of `OPTIMIZE` that `epsilon` runs even with `optimize=False`."""

PASS_NAMES = [name for names in ORDER.values() for name in names]
