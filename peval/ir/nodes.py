"""The instructions of a program, before and after specialisation.

A `Block` may read any value of the blocks around it, as an MLIR region does. A `Body` is closed:
it reads only its own parameters. Instructions are never changed once built, and one `Body` is
shared by all its calls, so a pass must visit it once and never expand it to walk it.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from jax.extend.core import Primitive

from peval.core.choices.one_of import is_bit
from peval.core.errors import Code, PevalError, Site
from peval.core.values import Compute, Known, Unknown, Value
from peval.ir.op_id import OpId

Wire: TypeAlias = Hashable
"""A label (usually an int), or an `Unknown`: a body's wire, an allocated one, a run-time index."""


class Kind(Protocol):
    """An operator without its parameter values and wires. Equal kinds are the same object.

    A gate's first `num_params` parameters and `num_wires` wires are PennyLane's `op.data` and
    `op.wires`, control wires first. Any after them, such as work wires, only serve `build`.
    """

    name: str
    """PennyLane's name, such as `CNOT`, `Adjoint(T)` or `C(RZ)`."""
    base: str
    """The name without adjoint and generic control."""
    base_class: type
    adjoint: bool
    control_values: tuple[bool, ...]
    """One for each generic control. `CNOT` and its like have none."""
    num_params: int
    num_wires: int
    wire_count: int
    """`num_wires`, and any wires after them."""
    signature: tuple[tuple[np.dtype[Any], tuple[int, ...]], ...]
    """The dtype and shape of each parameter."""
    static: Mapping[str, Any]
    """The base operator's strings and numbers, such as `pauli_word`."""

    def __hash__(self) -> int: ...

    @property
    def id(self) -> OpId: ...

    def build(self, params: Sequence[Any], wires: Sequence[Hashable]) -> Any:
        """The PennyLane operator for concrete or traced parameters and wires."""


class Origin(NamedTuple):
    """The operator of the user's that an instruction comes from, and the line that applied it.

    Inside a body it starts at an operator of that body's rule.
    """

    operator: str
    site: Site | None
    path: tuple[str, ...] = ()
    """The operators below it, outermost first. A call's ends with the one that it stands for."""

    @property
    def names(self) -> tuple[str, ...]:
        return (self.operator, *self.path)

    def below(self, *names: str) -> Origin:
        return Origin(self.operator, self.site, self.path + names)


class _HasOrigin:
    __slots__ = ()
    origin: Origin | None
    """Absent inside a body as its rule made it. Inlining puts that of the call before it."""

    @property
    def site(self) -> Site | None:
        return self.origin.site if self.origin else None


@dataclass(eq=False, slots=True)
class Gate(_HasOrigin):
    """One operator: any of PennyLane's when captured, and one of the gate set once specialised."""

    kind: Kind
    params: tuple[Value, ...]
    wires: tuple[Wire, ...]
    origin: Origin | None = None


@dataclass(eq=False, slots=True)
class Measure(_HasOrigin):
    """A mid-circuit measurement, of one wire or of a Pauli word. The outcome is an int64."""

    wires: tuple[Wire, ...]
    outputs: tuple[Unknown]
    reset: bool = False
    postselect: int | None = None
    pauli_word: str | None = None
    origin: Origin | None = None
    plane: str | None = None
    """For one of `qml.ftqc`'s measurements. Its angle in the plane is the one item of `params`."""
    params: tuple[Value, ...] = ()

    @property
    def name(self) -> str:
        return "PauliMeasure" if self.pauli_word else "MidCircuitMeasure"


@dataclass(eq=False, slots=True)
class Allocate:
    """Makes new wires. A `Release` in the same block frees them, or else the end of the QNode."""

    outputs: tuple[Unknown, ...]
    state: str
    restored: bool
    site: Site | None = None


@dataclass(eq=False, slots=True)
class Release:
    """Frees allocated wires."""

    wires: tuple[Wire, ...]


@dataclass(eq=False, slots=True)
class Call(_HasOrigin):
    """Runs a body, with these in place of its parameters and wires."""

    body: Body
    params: tuple[Value, ...]
    wires: tuple[Wire, ...]
    origin: Origin | None = None

    def operands(self) -> tuple[tuple[Value, ...], tuple[Wire, ...]] | None:
        """The parameters and wires of the operator that it stands for, if they are all known."""
        decision = self.body.decision
        if decision is None:
            return None
        count = len(self.wires) - self.body.borrowed + len(decision.labels)
        if count != decision.kind.wire_count:
            return None
        params, wires = decision.values, self.wires[:count]
        if self.params:
            given = iter(self.params)
            params = tuple(v if isinstance(v, Known) else next(given) for v in params)
        if decision.labels:
            hidden, labels = iter(self.wires), dict(decision.labels)
            wires = tuple(labels[i] if i in labels else next(hidden) for i in range(count))
        return params, wires


@dataclass(eq=False, slots=True)
class Block:
    """Instructions in order, with the values that the owner passes in and gets back."""

    inputs: tuple[Unknown, ...]
    code: Sequence[Instruction]
    results: tuple[Value, ...] = ()


@dataclass(eq=False, slots=True)
class Loop:
    """`for index in range(start, stop, step)`, on int64 scalars. The step may be negative.

    The block takes the index and then the carries, and gives the next carries.
    """

    start: Value
    stop: Value
    step: Value
    carries: tuple[Value, ...]
    block: Block
    outputs: tuple[Unknown, ...]
    site: Site | None = None


@dataclass(eq=False, slots=True)
class While:
    """Both blocks take the carries. `test` is classical, and gives one bool."""

    carries: tuple[Value, ...]
    test: Block
    block: Block
    outputs: tuple[Unknown, ...]
    site: Site | None = None


@dataclass(eq=False, slots=True)
class Branch:
    """Runs `arms[selector]`. The selector is a bool or an integer scalar, always in range."""

    selector: Value
    arms: tuple[Block, ...]
    outputs: tuple[Unknown, ...] = ()
    site: Site | None = None


class Table(Protocol):
    """Rows of bits that are only worked out when they are asked for."""

    def rows(self, *indices: int) -> Sequence[int]: ...


@dataclass(eq=False, slots=True)
class Fanout:
    """XORs a row of `table.rows(*params)` into the targets for each source that is 1.

    A target's bit is the parity of the row's bits under its mask. The block is one CNOT in the
    gate set: it takes a source and a target, and runs for each such bit that is set.
    """

    table: Table
    masks: tuple[int, ...]
    params: tuple[Value, ...]
    wires: tuple[Wire, ...]
    """A source for each row, and then a target for each mask."""
    block: Block

    @property
    def most_runs(self) -> int:
        """How often the block would run if every bit were set."""
        return len(self.masks) * (len(self.wires) - len(self.masks))


@dataclass(frozen=True, slots=True)
class Factor:
    """A named observable (`PauliZ`, `Hadamard`, `Identity`) or a `Hermitian` matrix.

    The numbers are positions in the readout's `wires` and `params`.
    """

    name: str
    wires: tuple[int, ...]
    matrix: int | None = None


@dataclass(frozen=True, slots=True)
class Term:
    """A product of factors on different wires, times the readout's `params[coefficient]`."""

    factors: tuple[Factor, ...]
    coefficient: int | None = None


@dataclass(frozen=True, eq=False, slots=True)
class Statistic:
    """What a terminal measurement reports, and of what.

    It is of the sum of `terms`, or else of the mid-circuit `outcomes` (positions in the readout's
    `params`), or else of the readout's wires; no wires means all.
    """

    name: str
    """`expval`, `var`, `probs`, `state`, `sample` or `counts`; another name cannot be compiled."""
    terms: tuple[Term, ...]
    outcomes: tuple[int, ...]
    build: Any
    """Makes PennyLane's measurement from parameters and wires."""


@dataclass(eq=False, slots=True)
class Readout:
    """A terminal measurement. It has one output, or keys and counts for `counts`."""

    statistic: Statistic
    params: tuple[Value, ...]
    wires: tuple[Wire, ...]
    outputs: tuple[Unknown, ...]
    site: Site | None = None

    def check_compilable(self) -> None:
        if self.statistic.name not in ("expval", "var", "probs", "state", "sample", "counts"):
            raise PevalError(
                Code.UNSUPPORTED,
                f"Catalyst cannot return the measurement {self.statistic.name}.",
                fix="Use state, expval or var, or else probs, sample or counts of wires.",
                site=self.site,
            )
        if not all(term.factors for term in self.statistic.terms):
            message = "Catalyst cannot measure an observable on no wires."
            raise PevalError(Code.UNSUPPORTED, message, "Give its Identity a wire.", self.site)
        if not all(is_bit(self.params[place]) for place in self.statistic.outcomes):
            raise PevalError(
                Code.UNSUPPORTED,
                f"Catalyst can only return the {self.statistic.name} of an outcome that is 0 or 1.",
                fix="Return that of each outcome, or of a comparison such as `m0 + m1 == 2`.",
                site=self.site,
            )


@dataclass(eq=False, slots=True)
class Kernel:
    """One execution of a QNode. The block has no inputs, and gives its readouts' outputs."""

    name: str
    qnode: Any
    """PennyLane's QNode, or `None` on an inferred device. Its pipeline holds only later passes."""
    labels: tuple[Hashable, ...]
    """The device's wires, in order."""
    shots: Value | None
    passes: tuple[str, ...]
    """The names of the transforms that run after peval."""
    block: Block
    outputs: tuple[Unknown, ...]
    site: Site | None = None


@dataclass(frozen=True)
class DeviceSettings:
    """What Catalyst needs to know about a kernel's QNode."""

    shared_object: str
    device: str
    keywords: str
    diff_method: str
    passes: tuple[tuple[str, Mapping[str, Any]], ...]
    """The name and options of each MLIR pass."""


@dataclass(eq=False, slots=True)
class Wrapped:
    """A part of a workflow under one of PennyLane's derivatives or transforms.

    The block takes one input for each of `arguments`. `primitive` and `params` are PennyLane's.
    """

    primitive: Primitive
    params: Mapping[str, Any]
    differentiates: bool
    arguments: tuple[Value, ...]
    extras: tuple[Value, ...]
    """Operands that the block does not see: tangents, or a transform's arguments."""
    block: Block
    outputs: tuple[Unknown, ...]
    site: Site | None = None


Instruction: TypeAlias = (
    Compute
    | Gate
    | Measure
    | Allocate
    | Release
    | Call
    | Loop
    | While
    | Branch
    | Fanout
    | Readout
    | Kernel
    | Wrapped
)


@dataclass(eq=False, slots=True)
class Decision:
    """Which rule gave a body, and what it knew."""

    kind: Kind
    values: tuple[Value, ...]
    """The operator's parameters. Those that are not `Known` are the body's `params`, in order."""
    rule: str
    error: float = 0.0
    """The approximation error that this rule declared, without that of the rules below it."""
    notes: tuple[str, ...] = ()
    """Rules that were passed over and why, and anything else that the user should know."""
    lifted_phase: bool = False
    """Whether `optimize` moved the body's global phase out to its callers."""
    retraces: int = 1
    hits: int = 0
    labels: tuple[tuple[int, Hashable], ...] = ()
    """The position and label of each of the operator's wires that the rule was shown by label."""


@dataclass(eq=False, slots=True)
class Body:
    """A specialised rule. Labels in its code are fixed wires, the same for every call."""

    name: str
    params: tuple[Unknown, ...]
    wires: tuple[Unknown, ...]
    """Integer variables: the operator's wires but those in `decision.labels`, then any borrowed."""
    code: Sequence[Instruction]
    decision: Decision | None = None
    """Absent from the bodies that a layout makes up."""

    @property
    def borrowed(self) -> int:
        """How many idle wires a caller lends it. It takes them in any state, and restores them."""
        if self.decision is None:
            return 0
        return max(len(self.wires) + len(self.decision.labels) - self.decision.kind.wire_count, 0)

    def as_block(self) -> Block:
        return Block((*self.params, *self.wires), self.code)


@dataclass(eq=False, slots=True, weakref_slot=True)
class Module:
    """A whole program. `main` takes the run-time arguments, flattened, and gives the results."""

    name: str
    main: Block
    in_tree: Any = None
    """The pytree of the tuple of run-time arguments."""
    out_tree: Any = None
    notes: tuple[str, ...] = field(default=())
