"""A reversible circuit under construction, with the clean and borrowed wires that it may use."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any, NamedTuple, TypeAlias

from peval.core.errors import Code, PevalError
from peval.ir.nodes import Table

Register: TypeAlias = Sequence[int]

X, CNOT, SWAP, TOFFOLI = "PauliX", "CNOT", "SWAP", "Toffoli"
AND, UNAND = "TemporaryAND", "Adjoint(TemporaryAND)"
_INVERSES = {AND: UNAND, UNAND: AND}
"""Every other gate that is applied by name is its own inverse."""

MOST_GATES = 3_000_000
"""Of one operator's circuit, with each loop counted once."""
_PLENTY = 2**40


class Prices(NamedTuple):
    """What gates cost in the gate set, which decides between constructions."""

    cnot: float
    toffoli: float
    and_pair: float
    """An AND and its adjoint."""
    keeps_many_controls: bool = False
    """Whether a `MultiControlledX` is as cheap as a Toffoli, or the user has fixed its rule."""

    @property
    def and_beats_toffoli(self) -> bool:
        """Whether a Toffoli is cheaper as an AND that is copied and uncomputed."""
        return self.and_pair + self.cnot < self.toffoli

    @property
    def and_beats_two_toffolis(self) -> bool:
        return self.and_pair < 2 * self.toffoli


class Counter:
    """The index of a `Repeat`."""


Offset: TypeAlias = int | Counter


class Repeat(NamedTuple):
    """A loop that stays rolled."""

    counter: Counter
    steps: range
    items: list["Item"]


class Load(NamedTuple):
    """The CNOTs of a table that is not worked out yet. It becomes a `Fanout`."""

    table: Table
    offsets: tuple[Offset, ...]
    sources: tuple[int, ...]
    targets: tuple[int, ...]
    masks: tuple[int, ...]


class Foreign(NamedTuple):
    """One of PennyLane's operators, left to its own rules. `apply` takes the labels of `wires`."""

    apply: Callable[..., Any]
    wires: tuple[int, ...]
    is_inverted: bool = False


Item: TypeAlias = tuple[Any, ...]
"""A `Repeat`, a `Load`, a `Foreign`, or else a plain tuple of a gate's name and wires."""


class Circuit:
    """Gates on the wires from 0 to `width`, and on those past them that it allocates."""

    def __init__(
        self, width: int, clean: Register, most_allocated: int | None, prices: Prices, unroll: int
    ) -> None:
        """The `clean` wires start at zero. Any other may be borrowed where it is not in use."""
        self.items: list[Item] = []
        self.width = width
        self.allocated = 0
        self.prices = prices
        self.most_written = 4 * unroll
        """A construction with more gates than this rolls its loops and defers its tables."""
        self.shared: Collection[int] = ()
        """Wires that may be one qubit at run time, and so are never borrowed."""
        self.has_foreign = False
        self._clean = list(reversed(clean))
        self._most_allocated = _PLENTY if most_allocated is None else most_allocated
        self._size = 0

    @property
    def free(self) -> int:
        """How many more clean wires can be taken."""
        return len(self._clean) + self._most_allocated - self.allocated

    def take(self) -> int:
        """A wire at zero. Give wires back in the opposite order, so the operator's go first."""
        assert self.free > 0
        if self._clean:
            return self._clean.pop()
        self.allocated += 1
        return self.width + self.allocated - 1

    def give_back(self, wire: int) -> None:
        """Free a wire that is at zero again."""
        last_own = len(self._clean)
        while wire >= self.width and last_own and self._clean[last_own - 1] < self.width:
            last_own -= 1
        self._clean.insert(last_own, wire)

    @contextmanager
    def clean(self, count: int) -> Iterator[list[int]]:
        wires = [self.take() for _ in range(count)]
        yield wires
        for wire in reversed(wires):
            self.give_back(wire)

    def borrow(self, count: int, in_use: Iterable[int]) -> list[int]:
        """Up to `count` other wires that are not free. The caller must restore their state."""
        avoided = {*in_use, *self.shared, *self._clean}
        others = (wire for wire in range(self.width + self.allocated) if wire not in avoided)
        return list(islice(others, count))

    def append(self, item: Item) -> None:
        if self.items and item[0] in (X, CNOT) and self.items[-1] == item:
            self.items.pop()
        else:
            self._grow(1)
            self.has_foreign |= type(item) is Foreign
            self.items.append(item)

    def gate(self, name: str, *wires: int) -> None:
        if name in _INVERSES and not self.prices.and_beats_two_toffolis:
            name = TOFFOLI
        self.append((name, *wires))

    def negate(self, wires: Iterable[int]) -> None:
        for wire in wires:
            self.append((X, wire))

    def extend(self, items: Sequence[Item]) -> None:
        self._grow(len(items))
        self.items += items

    @contextmanager
    def recording(self) -> Iterator[list[Item]]:
        """Collect gates in a list, and do not apply them."""
        outer, self.items = self.items, []
        yield self.items
        self.items = outer

    @contextmanager
    def inverted(self, is_inverted: bool = True) -> Iterator[None]:
        """Apply the inverse of what is written inside."""
        with self.recording() as items:
            yield
        self.items += _inverse(items) if is_inverted else items

    @contextmanager
    def around(self, compute: Callable[[], object]) -> Iterator[None]:
        """Apply `compute` first, and its inverse at the end."""
        with self.recording() as items:
            compute()
        self.items += items
        yield
        self.extend(_inverse(items))

    @contextmanager
    def negated(self, wires: Register) -> Iterator[None]:
        self.negate(wires)
        yield
        self.negate(wires)

    @contextmanager
    def repeat(self, steps: range) -> Iterator[Counter]:
        counter = Counter()
        with self.recording() as items:
            yield counter
        self.append(Repeat(counter, steps, items))

    def rotate(self, register: Register, places: int) -> None:
        """Move each bit down by so many places, and the lowest ones to the top."""
        seen: set[int] = set()
        for start in range(len(register)):
            place = start
            while place not in seen:
                seen.add(place)
                following = (place + places) % len(register)
                if following != start:
                    self.append((SWAP, register[place], register[following]))
                place = following

    def _grow(self, count: int) -> None:
        self._size += count
        if self._size > MOST_GATES:
            message = f"Even with its loops rolled, it would take more than {MOST_GATES:,} gates."
            fix = "Raise num_work_wires, or use narrower registers."
            raise PevalError(Code.LIMIT, message, fix)


def _inverse(items: Sequence[Item]) -> list[Item]:
    return [_inverse_of(item) for item in reversed(items)]


def _inverse_of(item: Item) -> Item:
    if type(item) is Repeat:
        return Repeat(item.counter, item.steps[::-1], _inverse(item.items))
    if type(item) is Foreign:
        return item._replace(is_inverted=not item.is_inverted)
    if type(item) is tuple and item[0] in _INVERSES:
        return _INVERSES[item[0]], *item[1:]
    return item
