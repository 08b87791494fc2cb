"""Finds the fixed wires that a rule closes over, and the state that the program gives them."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from peval.ir.footprints import Footprints
from peval.ir.nodes import Body, Call, Module
from peval.ir.walk import nested
from peval.simulation.entangled_clusters import Cluster
from peval.simulation.meanings import meaning, outcomes_read
from peval.simulation.meanings.steps import NotSimulated, Register, joined
from peval.simulation.sampled_simulator import Samples


class FixedWires:
    """The wires that bodies use beside their operators', such as a phase-gradient register."""

    def __init__(self, module: Module, tapes: Callable[[], Sequence[Any]]) -> None:
        self._module = module
        self._record = tapes
        self._footprints = Footprints()
        self._states: dict[Register, list[Cluster]] = {}

    def closed_over(self, body: Body) -> Register:
        own = {label for _, label in body.decision.labels} if body.decision else set()
        others = (label for label in self._footprints.of_body(body).labels if label not in own)
        return tuple(sorted(others, key=lambda wire: (len(str(wire)), str(wire))))

    def state(self, fixed: Register) -> list[Cluster]:
        """The state of the fixed wires, and of any entangled with them, before a rule uses them."""
        if fixed and fixed not in self._states:
            wires, cone = set(fixed), []
            for op in reversed(self._preparation(fixed)):
                if not wires.isdisjoint(op.wires):
                    cone.append(op)
                    wires.update(op.wires)
                    for value in outcomes_read(op):
                        wires.update(value.wires)
            sample = Samples(1, np.random.default_rng(0))
            sample.apply_all(joined(map(meaning, reversed(cone))))
            self._states[fixed] = list(dict.fromkeys(map(sample.cluster_of, fixed)))
        return self._states.get(fixed, [])

    @cached_property
    def _tapes(self) -> Sequence[Any]:
        return self._record()

    def _preparation(self, fixed: Register) -> list[Any]:
        """The original's operators before the first whose rule closes over one of these wires."""
        callees = {i.body for i in nested(self._module.main.code) if isinstance(i, Call)}
        wires = set(fixed)
        users = {body.name for body in callees if not wires.isdisjoint(self.closed_over(body))}
        for tape in self._tapes:
            for position, op in enumerate(tape.operations):
                name = op.base.name if hasattr(op, "meas_val") else op.name
                if name in users and wires.isdisjoint(op.wires):
                    return list(tape.operations[:position])
        if self._tapes and all(wires.isdisjoint(op.wires) for t in self._tapes for op in t):
            return []
        raise NotSimulated("the state of the fixed wires that it uses is not known")
