"""Make each Hadamard-free stretch anew with fewer T gates, and no extra qubit.

That takes more CNOTs. With weights, a stretch is only replaced if it is then cheaper. Without, it
may use up the gates that the passes before have saved, so that the program is still no longer.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from peval.core.values import Compute
from peval.ir.nodes import Block, Body, Call, Gate, Instruction, Module, Wire
from peval.ir.walk import census
from peval.optimizer.aliases import Aliases
from peval.optimizer.angles import EIGHTH, Angle
from peval.optimizer.clifford_runs import CliffordRuns
from peval.optimizer.edits import with_blocks, with_code
from peval.optimizer.lowering import table_kind
from peval.optimizer.parity_networks import Cnot, parity_network
from peval.optimizer.phase_polynomials import Work, completed, shorter_tables
from peval.optimizer.prices import Prices
from peval.optimizer.stretches import Stretch, stretches
from peval.optimizer.workspace import Workspace
from peval.passes import PassContext

_FEWEST_T = 8
"""No table of fewer parities can be made shorter."""
_MOST_TRIES = 4
_LONGEST_RUN = 2**15
_WORK_PER_GATE = 200
"""Reading or making a gate takes about as long as comparing this many pairs of parities."""
_GATES_PER_T = 50
"""Without weights, the most Clifford gates that one T gate less is worth."""


def run(module: Module, context: PassContext) -> Module:
    workspace = context.workspace(module)
    if not any(kind.base == "T" for kind in census(module).kinds):
        return module
    resynthesis = _Resynthesis(module, workspace)
    main = resynthesis.block(module.main, 1)
    if resynthesis.work.ran_out:
        workspace.note_limit("resynthesis", "kept optimize from saving more T gates")
    return workspace.cheaper(module, main)


class _Resynthesis:
    """`runs` is how often some code is certain to run. With 0, it must not get any dearer."""

    def __init__(self, module: Module, workspace: Workspace) -> None:
        self.work = Work(workspace.limits.resynthesis)
        self._workspace = workspace
        self._prices = workspace.prices
        self._certain = Prices(workspace.costs, certain=True)
        self._cliffords = CliffordRuns(workspace)
        self._bodies: dict[Body, Body] = {}
        self._size_left = workspace.limits.inline
        before, now = (self._certain.with_phase(m.main.code) for m in (workspace.start, module))
        phase = self._prices.phase.weight
        self._saved = (
            0 if workspace.options.weighted else max(before.weight - now.weight - phase, 0)
        )

    def block(self, block: Block, runs: int) -> Block:
        code = [step if type(step) is Gate else self._step(step, runs) for step in block.code]
        rewritten: list[Instruction] = []
        is_changed = False
        for others, gates in self._runs_of_gates(code):
            rewritten += others
            for start in range(0, len(gates), _LONGEST_RUN):
                part = gates[start : start + _LONGEST_RUN]
                shorter = self._shortened(part, runs)
                rewritten += part if shorter is None else self._cliffords.tidied(shorter)
                is_changed |= shorter is not None
        return with_code(block, rewritten if is_changed else code)

    def _step(self, step: Instruction, runs: int) -> Instruction:
        if type(step) is not Call:
            return with_blocks(step, lambda b: self.block(b, runs * self._certain.runs(step)))
        body = step.body
        if body not in self._bodies:
            block = changed = body.as_block()
            if len(body.code) <= self._size_left:
                self._size_left -= len(body.code)
                changed = self.block(block, 0)
            self._bodies[body] = body if changed is block else replace(body, code=changed.code)
        return step if self._bodies[body] is body else replace(step, body=self._bodies[body])

    def _runs_of_gates(
        self, code: Sequence[Instruction]
    ) -> Iterator[tuple[list[Instruction], list[Gate]]]:
        """The code as pairs: instructions that stay where they are, and then gates of the table."""
        actions = self._workspace.actions
        others: list[Instruction] = []
        gates: list[Gate] = []
        aliases = Aliases(code, actions)
        met: set[Wire] = set()
        for step in code:
            is_gate = type(step) is Gate and actions.traits(step.kind).meaning is not None
            if is_gate and not met.issuperset(step.wires):  # type: ignore[union-attr]
                for wire in set(step.wires) - met:  # type: ignore[union-attr]
                    aliases.add(wire)
                    met.add(wire)
                is_gate = not (aliases.of or aliases.retire())
            if is_gate:
                gates.append(step)  # type: ignore[arg-type]
            elif (type(step) is Compute and step.pure) or _is_error_marker(step):
                others.append(step)
            else:
                yield others, gates
                others, gates = [step], []
                aliases, met = aliases.afresh(), set()
        yield others, gates

    def _shortened(self, gates: Sequence[Gate], runs: int) -> list[Instruction] | None:
        if sum(gate.kind.base == "T" for gate in gates) < _FEWEST_T:
            return None
        if not self.work.spend(_WORK_PER_GATE * len(gates)):
            return None
        layers, found = stretches(gates, self._workspace.actions, _FEWEST_T)
        changes: dict[int, Sequence[Instruction]] = {}
        for stretch in sorted(found, key=lambda stretch: len(stretch.positions)):
            made = self._cheapest(stretch, [gates[i] for i in stretch.positions], runs)
            if made is not None:
                changes |= dict.fromkeys(stretch.positions, ()) | {stretch.positions[0]: made}
        if not changes:
            return None
        order = sorted(range(len(gates)), key=layers.__getitem__)
        return [new for position in order for new in changes.get(position, (gates[position],))]

    def _cheapest(
        self, stretch: Stretch, old: Sequence[Gate], runs: int
    ) -> Sequence[Instruction] | None:
        """The stretch with the fewest T gates that can be afforded."""
        width = len(stretch.wires)
        odd = [parity for parity, count in stretch.terms.items() if count % 2]
        tables = list(shorter_tables(odd, width, self.work))
        price = self._prices.with_phase(old) if not runs else self._prices.of(old)
        for _ in range(_MOST_TRIES):
            if not tables:
                return None
            code = self._circuit(stretch, completed(tables[-1], stretch.terms, width), old)
            if code is None:
                return None
            self.work.spend(min(_WORK_PER_GATE * len(code), self.work.left))
            own = self._prices.with_phase(code) if not runs else self._prices.of(code)
            extra = own.weight - price.weight
            is_worthwhile = own.gates - price.gates <= _GATES_PER_T * (price.magic - own.magic)
            is_affordable = extra <= 0 or (is_worthwhile and 0 < extra * runs <= self._saved)
            if own < price and is_affordable:
                self._saved -= extra * runs
                return code
            del tables[len(tables) // 2 :]  # An earlier table has lighter parities.
        return None

    def _circuit(
        self, stretch: Stretch, terms: dict[int, int], old: Sequence[Gate]
    ) -> Sequence[Instruction] | None:
        lowering, wires = self._workspace.lowering, stretch.wires
        t_gates = [gate for gate in old if gate.kind.base == "T"] or old

        def on(name: str, chosen: set[object]) -> list[list[Instruction] | None]:
            return [
                lowering.gate(table_kind(name), None, [w], old[0]) for w in wires if w in chosen
            ]

        parts, held = on("Hadamard", stretch.before), 0
        for event in parity_network(list(terms), [stretch.outputs[wire] for wire in wires]):
            like = t_gates[held * len(t_gates) // (len(terms) + 1)]  # It gives the origin.
            if isinstance(event, Cnot):
                parts.append(
                    lowering.gate(table_kind("CNOT"), None, [wires[i] for i in event], like)
                )
            else:
                angle, held = Angle(terms[event.parity] * EIGHTH), held + 1
                parts.append(
                    lowering.gate(table_kind("PhaseShift"), angle, [wires[event.wire]], like)
                )
        parts += [*on("PauliX", stretch.negated), *on("Hadamard", stretch.after)]
        parts.append(lowering.phase(Angle(stretch.phase), old[0]))
        if any(part is None for part in parts):
            return None
        return self._cliffords.tidied([step for part in parts for step in part or ()])


def _is_error_marker(step: Instruction) -> bool:
    return type(step) is Call and not step.body.code
