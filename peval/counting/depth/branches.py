"""Code that waits for a measurement, and bounds on code of which only one arm runs."""

from collections.abc import Sequence

from peval.counting.depth.building import (
    FINISH,
    ORIGIN,
    Builder,
    Name,
    Names,
    Piece,
    names_of,
    widened,
)
from peval.counting.depth.maps import Chain, Map, Matrix
from peval.counting.depth.running import Runner

_WIDEST_COMPARED = 64


def waiting(piece: Piece, outcomes: Names) -> Piece:
    """The piece, with none of its gates before the outcomes are known."""
    if not outcomes or not piece.map.written or ORIGIN in piece.written:
        return piece  # A whole circuit waits for all that is before it anyway.
    builder = Builder()
    for name in piece.written:
        builder.join((name, *outcomes), (name,))
    if ORIGIN in piece.names:
        start = builder.local()
        builder.join((ORIGIN, *outcomes), (start,))
        piece = piece.renamed({ORIGIN: start})
    builder.add(piece)
    return builder.piece()


def add_barrier(builder: Builder, reads: Names, writes: Sequence[Name], delay: int = 0) -> None:
    """Let some times wait for others and a delay, which bounds any code that takes no longer."""
    if ORIGIN not in writes:
        reads = tuple(name for name in reads if name is not FINISH)
    builder.join(reads, (latest := builder.local(),), delay)
    for name in writes:
        builder.join((name, latest), (name,))


def are_alike(arms: Sequence[Piece]) -> bool:
    """Whether the arms plainly have the same effect on the times."""
    return all(arm.names == arms[0].names and _is_same(arm.map, arms[0].map) for arm in arms[1:])


def _is_same(one: Map, other: Map) -> bool:
    if type(one) is Chain and type(other) is Chain:
        return one.written == other.written and one.steps == other.steps
    return one is other


def add_latest(builder: Builder, arms: Sequence[Piece]) -> None:
    """Give each time the latest that any arm gives it."""
    busy = [arm for arm in arms if arm.map.written]
    if len(busy) == 1 and not busy[0].map.reset:
        builder.add(busy[0])
        return
    copies = [{name: builder.local() for name in arm.written} for arm in busy]
    for arm, own in zip(busy, copies, strict=True):
        for name, copy in own.items():
            builder.join((name,), (copy,))
        builder.add(arm.renamed(own))
    for name in dict.fromkeys(name for own in copies for name in own):
        builder.join((name, *(own[name] for own in copies if name in own)), (name,))


def add_earliest(builder: Builder, arms: Sequence[Piece], runner: Runner) -> None:
    """Keep the paths that every arm has, each at its shortest. That is linear, unlike a minimum."""
    if any(not arm.map.written or arm.map.is_symbolic for arm in arms):
        return
    names = (*(n for n in names_of(arms) if n is not ORIGIN and n is not FINISH), ORIGIN, FINISH)
    if len(names) > _WIDEST_COMPARED:
        return
    matrices = []
    for arm in arms:
        whole = widened(arm, names)
        *rows, _ = matrix = runner.matrix(whole)
        finish = [max(column) for column in zip(*matrix, strict=True)]
        # No wire is free before the origin, so even arms on different wires share a path.
        finish[-2] = max(
            [finish[-2], *(finish[p] for p in whole.written - whole.reset if p < len(rows))]
        )
        matrices.append([*rows, finish])
    least = [list(map(min, *rows)) for rows in zip(*matrices, strict=True)]
    always = set.intersection(*(set(arm.written) for arm in arms)) | {FINISH}
    written = frozenset(port for port, name in enumerate(names) if name in always)
    builder.add(Piece(Matrix.of(least, written), names))
