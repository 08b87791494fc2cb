"""Compile random programs, and print a small script for each that goes wrong."""

import argparse
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from multiprocessing import get_context

from tests.fuzz.checking import OPTION_SETS, findings

_BATCH = 25
_BATCHES_FOR_A_WORKER = 20
"""Then it is replaced, since JAX keeps all that it has compiled."""


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    parser.add_argument("--count", type=int, default=5000, help="the number of programs")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="the number of processes")
    parser.add_argument("--route", choices=["tape", "eager", "run", "qjit"], help="use only this")
    settings = parser.parse_args()

    seeds, started = range(settings.first, settings.first + settings.count), time.monotonic()
    batches = [seeds[start : start + _BATCH] for start in range(0, len(seeds), _BATCH)]
    done = failed = 0
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    with ProcessPoolExecutor(
        settings.jobs, get_context("spawn"), max_tasks_per_child=_BATCHES_FOR_A_WORKER
    ) as pool:
        try:
            for reports in pool.map(partial(findings, route=settings.route), batches):
                done, failed = min(done + _BATCH, len(seeds)), failed + len(reports)
                print(*reports, sep="\n", end="\n" * bool(reports), flush=True)
                if sys.stderr.isatty():
                    print(f"{done:,} programs", end="\r", file=sys.stderr)
        except BrokenProcessPool:
            sys.exit(f"A process crashed, at seed {seeds[done]} or soon after.")
    print(
        f"{done:,} programs from seed {settings.first}, each with {len(OPTION_SETS)} option sets: "
        f"{failed} went wrong, in {time.monotonic() - started:.0f} s."
    )
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
