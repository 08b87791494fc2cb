"""Speed beside the last release, and growth with size: `python -m benchmarks.release`.

It prints the tables that docs/benchmarks.md quotes, and fails if a target is missed. The release
comes from the git history, so this needs a full clone.
"""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.speed import Run, side_by_side
from benchmarks.tables import header, row
from benchmarks.workloads import SIZES

RELEASE = "3bced8a"
ROOT = Path(__file__).parent.parent
NOISE = 1.1
"""A time counts as slower if it is over this many times the release's."""
MOST_GROWTH = 12

TENFOLD = [
    ("specialize", "phase_gradient", 1000, 10_000),
    ("specialize", "angle_table", 1000, 10_000),
    ("specialize", "adders", 100, 1000),
    ("specialize", "trotter", 100, 1000),
    ("specialize", "qft", 200, 632),
    ("specialize", "qrom", 1024, 10_240),
    ("specialize", "variational", 100, 1000),
    ("specialize", "ising", 11, 35),
    ("specialize", "state_by_lookups", 9, 13),
    ("specialize", "hubbard_qpe", 18, 180),
    ("specialize", "hubbard_trotter", 10, 100),
    ("peval_qjit", "fed_forward", 24_000, 240_000),
]
"""Each with a size, and one that has at least ten times the gates, rows or terms."""


@contextmanager
def checked_out() -> Iterator[Path]:
    """A folder with the release's package, and these benchmarks beside it."""
    with TemporaryDirectory() as folder:
        archive = Path(folder) / "release.tar"
        subprocess.run(["git", "archive", "-o", archive, RELEASE, "peval"], cwd=ROOT, check=True)
        subprocess.run(["tar", "-xf", archive], cwd=folder, check=True)
        subprocess.run([sys.executable, "-m", "compileall", "-q", "peval"], cwd=folder, check=True)
        shutil.copytree(ROOT / "benchmarks", Path(folder) / "benchmarks")
        yield Path(folder)


def beside_the_release() -> int:
    header("Workload", "Counting", "The release's", "To an executable", "The release's")
    misses = 0
    with checked_out() as release:
        for name, sizes in SIZES.items():
            cells = []
            for route in ("specialize", "peval_qjit"):
                run = Run(route, name, max(sizes))
                ours, theirs = side_by_side(run, run._replace(folder=release))
                cells += [f"{ours['seconds']:.2g}", f"{theirs['seconds']:.2g}"]
                misses += ours["seconds"] > NOISE * theirs["seconds"]
            row(f"`{name}({max(sizes)})`", *cells)
    return misses


def growth() -> int:
    header("Workload", "Sizes", "CPU seconds", "Growth", "Peak MB")
    misses = 0
    for route, name, *sizes in TENFOLD:
        small, large = side_by_side(*(Run(route, name, size) for size in sizes))
        times, memory = (large[key] / small[key] for key in ("seconds", "megabytes"))
        row(
            f"`{name}`",
            " to ".join(f"{size:,}" for size in sizes),
            f"{small['seconds']:.2g} to {large['seconds']:.2g}",
            f"{times:.1f}x",
            f"{small['megabytes']} to {large['megabytes']}",
        )
        misses += max(times, memory) > MOST_GROWTH
    return misses


def main() -> int:
    misses = beside_the_release()
    print()
    misses += growth()
    print(f"\n{misses} figures miss their targets.")
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main())
