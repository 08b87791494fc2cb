"""Writing a phase polynomial with fewer T gates, by TOHPE (Vandaele, arXiv:2407.08695).

A polynomial gives each *parity*, a set of variables as the bits of an int, a number of T gates. The
parities with an odd number decide it up to Clifford gates, through how many of them hold each
three variables. Adding one vector to the right subset keeps that, and can make two of them equal.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

_MOST_SUBSETS = 8
"""How many subsets are tried in each round."""


@dataclass
class Work:
    """How many more pairs of parities may be compared."""

    left: int
    ran_out: bool = False

    def spend(self, pairs: int) -> bool:
        if pairs > self.left:
            self.ran_out = True
            return False
        self.left -= pairs
        return True


def as_bits(parities: Sequence[int], width: int) -> NDArray[np.int64]:
    """A row of 0s and 1s for each parity."""
    rows = [[parity >> i & 1 for i in range(width)] for parity in parities]
    return np.array(rows, np.int64).reshape(len(parities), width)


def as_parity(bits: NDArray[np.int64]) -> int:
    return sum(1 << i for i in np.flatnonzero(bits).tolist())


def shorter_tables(odd: Sequence[int], width: int, work: Work) -> Iterator[list[int]]:
    """Ever shorter lists of parities that differ from `odd` by a Clifford gate."""
    table = list(odd)
    while work.spend(len(table) * (len(table) + width)):
        table = [*table, 0]  # With the empty parity, a subset can always be of even size.
        subsets = _even_subsets(table, width)[:_MOST_SUBSETS]
        if not subsets:
            return
        _, _, vector, subset = max(_best_move(table, subset) for subset in subsets)
        moved = Counter(p ^ vector if subset >> i & 1 else p for i, p in enumerate(table))
        shorter = [parity for parity, count in moved.items() if parity and count % 2]
        if len(shorter) >= len(table) - 1:
            return
        table = shorter
        yield table


def _even_subsets(table: Sequence[int], width: int) -> list[int]:
    """A basis of the even subsets that hold each pair of variables an even number of times."""
    pivots: dict[int, tuple[int, int]] = {}
    found = []
    for position, parity in enumerate(table):
        rows = (parity >> i << (i * width) for i in range(width) if parity >> i & 1)
        products, subset = 2 * sum(rows) + 1, 1 << position
        while products and products.bit_length() in pivots:
            other, others = pivots[products.bit_length()]
            products, subset = products ^ other, subset ^ others
        if products:
            pivots[products.bit_length()] = products, subset
        else:
            found.append(subset)
    return sorted(found, key=int.bit_count)


def _best_move(table: Sequence[int], subset: int) -> tuple[int, int, int, int]:
    """The T gates saved, minus the vector's weight, the vector to add, and the subset."""
    inside = [i for i in range(len(table)) if subset >> i & 1]
    outside = [table[i] for i in range(len(table)) if not subset >> i & 1]
    savings = Counter(table[i] ^ other for i in inside for other in outside)
    present, has_empty = set(table), inside[-1] == len(table) - 1

    def score(vector: int) -> tuple[int, int, int, int]:
        saved = 2 * savings[vector]
        if vector in present:  # A pair with the empty parity saves one gate, and not two.
            saved -= (subset >> table.index(vector) & 1) != has_empty
        if has_empty and vector not in present:
            saved -= 1
        return saved, -vector.bit_count(), vector, subset

    most = max(savings.values(), default=0)
    return max((score(v) for v, count in savings.items() if count == most), default=(0, 0, 0, 0))


def completed(table: Sequence[int], wanted: Mapping[int, int], width: int) -> dict[int, int]:
    """The polynomial `wanted`, with one T gate on each parity of the table and Clifford gates."""
    terms = Counter(dict.fromkeys(table, 1))

    def missing() -> NDArray[np.int64]:
        """For each pair of variables, the T gates that the parities with both still lack."""
        lacking = Counter(wanted)
        lacking.subtract(terms)
        bits = as_bits(list(lacking), width)
        return (bits.T * np.array(list(lacking.values()), np.int64)) @ bits

    pairs = missing() // 2 % 2  # Each is a CZ.
    np.fill_diagonal(pairs, 0)
    for variable in range(width):
        if pairs[variable].any():
            row = pairs[variable].copy()
            row[variable] = 1
            terms[as_parity(row)] += 2
            pairs ^= np.outer(row, row)
            np.fill_diagonal(pairs, 0)
    for variable, count in enumerate(np.diagonal(missing()).tolist()):
        terms[1 << variable] += count
    return {parity: count % 8 for parity, count in terms.items() if count % 8}
