"""Compile random programs, and print a small script for each that goes wrong."""

import argparse
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from multiprocessing import get_context

from tests.fuzz.checking import OPTION_SETS, Finding, findings, report
from tests.fuzz.programs import random_case

_SEEDS_FOR_A_PROCESS = 1000
"""Then it is replaced, since JAX keeps all that it has compiled."""


def reports_for(seeds, jobs, route):
    """For each seed in turn, a list with its report if it has one."""
    stride = _SEEDS_FOR_A_PROCESS * jobs
    while seeds:
        with ProcessPoolExecutor(jobs, get_context("spawn")) as pool:
            try:
                batches = [[seed] for seed in seeds[:stride]]
                for reports in pool.map(partial(findings, route=route), batches):
                    seeds = seeds[1:]
                    yield reports
            except BrokenProcessPool:
                yield _alone(seeds[0], route)
                seeds = seeds[1:]


def _alone(seed, route):
    """A crash takes all processes with it, so the seed that was waited for may not be at fault."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        try:
            return pool.submit(findings, [seed], route).result()
        except BrokenProcessPool:
            return [report(random_case(seed, route), {}, Finding("crash", "The process died."))]


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    parser.add_argument("--count", type=int, default=5000, help="the number of programs")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="the number of processes")
    parser.add_argument("--route", choices=["tape", "eager", "run", "qjit"], help="use only this")
    settings = parser.parse_args()

    seeds, started = range(settings.first, settings.first + settings.count), time.monotonic()
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    os.environ["PEVAL_VERIFY_IR"] = "1"
    done = failed = 0
    for reports in reports_for(seeds, settings.jobs, settings.route):
        done, failed = done + 1, failed + len(reports)
        for text in reports:
            print(text, flush=True)
        if sys.stderr.isatty():
            print(f"{done:,} programs", end="\r", file=sys.stderr)
    print(
        f"{done:,} programs from seed {settings.first}, each with {len(OPTION_SETS)} option sets: "
        f"{failed} went wrong, in {time.monotonic() - started:.0f} s."
    )
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
