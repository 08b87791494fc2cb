"""Toffolis and ANDs of arithmetic under `optimize=True`, beside its bounds and Qualtran's counts.

Run `python -m benchmarks.arithmetic` from the repository's root. It prints the tables that
docs/benchmarks.md quotes, and fails if a bound or a target of RSA-2048 is missed.
"""

import resource
import sys
import time

import numpy as np
from qualtran import Bloq, QUInt
from qualtran.bloqs.arithmetic import Add, AddK, LessThanConstant, Product
from qualtran.bloqs.cryptography.rsa import ModExp
from qualtran.bloqs.data_loading import QROM
from qualtran.bloqs.mcmt import MultiControlX, MultiControlZ
from qualtran.bloqs.mod_arithmetic import CModMulK, ModAddK
from qualtran.resource_counting import QECGatesCost, get_cost_value

import peval
from benchmarks import arithmetic_operators as operators
from benchmarks.tables import header, row

SIZES = (8, 32, 256)
RSA_TARGETS = {"Toffolis and ANDs": 5.5e9, "Qubits": 16_000, "CPU seconds": 60, "Peak MB": 2_000}


def bloqs(name: str, n: int) -> list[Bloq]:
    """The nearest that Qualtran has. docs/benchmarks.md says where that differs."""
    modulus, k = operators.constants(n)
    reflection = MultiControlZ((1,) * (n - 1))
    return {
        "Adder": lambda: [AddK(QUInt(n), k)],
        "Adder modulo N": lambda: [ModAddK(n, modulus, k)],
        "IntegerComparator": lambda: [LessThanConstant(n, k)],
        "OutAdder": lambda: [Add(QUInt(n))] * 2,
        "OutMultiplier": lambda: [Product(n, n)],
        "Multiplier modulo N": lambda: [CModMulK(QUInt(n), k, modulus)],
        "ModExp": lambda: [ModExp(k, modulus, operators.exponent_bits(n), n)],
        "MultiControlledX": lambda: [MultiControlX((1,) * n)],
        "GroverOperator": lambda: [reflection],
        "FlipSign": lambda: [reflection],
        "QROM": lambda: [QROM.build_from_data(operators.rows(n), target_bitsizes=(8,))],
    }.get(name, list)()


def qualtran(name: str, n: int) -> str:
    with np.errstate(over="ignore"):  # Its Clifford count of 256 controls overflows a byte.
        costs = [get_cost_value(bloq, QECGatesCost()) for bloq in bloqs(name, n)]
    return f"{sum(int(c.total_t_and_ccz_count()['n_ccz']) for c in costs):,}" if costs else "none"


def counted(circuit, gate_set) -> peval.Resources:
    options = {"gate_set": gate_set, "num_work_wires": None, "cache": False}
    return peval.specialize(circuit, optimize=True, **options).resources()


def rsa_misses() -> int:
    """It runs first, so that the peak of memory is its own, with the imports."""
    start = time.process_time()
    found = counted(operators.rsa(), operators.REVERSIBLE)
    seconds, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    figures = found.toffoli_equivalents, found.qubits, seconds, peak / 1024
    header("RSA-2048", "peval", "Target", "Qualtran")
    theirs = qualtran("ModExp", 2048), "", "", ""
    for (label, most), figure, other in zip(RSA_TARGETS.items(), figures, theirs, strict=True):
        row(label, f"{round(figure):,}", f"{int(most):,}", other)
    return sum(figure > most for figure, most in zip(figures, RSA_TARGETS.values(), strict=True))


def main() -> int:
    misses = rsa_misses()
    print()
    header("Operator", *(cell for n in SIZES for cell in (f"n = {n}", "Bound", "Qualtran")))
    for name, bound in operators.BOUNDS.items():
        cells = []
        for n in SIZES:
            found = counted(
                operators.circuit_of(name, n), operators.REVERSIBLE | operators.CLIFFORDS
            )
            misses += found.toffoli_equivalents > bound(n)
            cells += [f"**{found.toffoli_equivalents:,}**", f"{int(bound(n)):,}", qualtran(name, n)]
        row(name, *cells)
    print(f"\n{misses} figures miss their bounds.")
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main())
