"""Compile time beside tape mode, stock Catalyst and the peers: `python -m benchmarks.speed`.

It writes benchmarks/results/speed.json and speed.png, and fails only on a wrong gate count.
"""

import argparse
import json
import os
import re
import signal
import statistics
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure
from rich.console import Console
from rich.table import Table

from benchmarks.workloads import SIZES

RESULTS = Path(__file__).parent / "results"
REPEATS, SLOW, TIMEOUT = 3, 10, 90
"""A route that takes more than `SLOW` seconds runs once, and none runs past `TIMEOUT`."""

ROUTES = ("tape", "specialize", "stock_capture", "stock_flat", "peval_qjit")
PEERS = {
    "qiskit": ("adders", "trotter", "qft", "variational"),
    "qualtran": ("adders", "qft", "qrom"),
}
TARGETS = {
    "phase_gradient": (8, 20),
    "angle_table": (60, 20),
    "adders": (50, 20),
    "trotter": (10, 10),
    "qft": (8, 10),
    "qrom": (15, 3),
    "variational": (2, 2),
}
"""How many times faster counting is to be than tape mode, and compiling than stock Catalyst."""


class Run(NamedTuple):
    route: str
    name: str
    size: int
    folder: Path | None = None
    """Where the package and the benchmarks are, if not here."""


def run_once(route: str, name: str, size: int, folder: Path | None = None) -> dict:
    command = [sys.executable, "-m", "benchmarks.routes", route, name, str(size)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    environment = {**os.environ, "PEVAL_CACHE_DIR": ""}
    settings = {"text": True, "env": environment, "cwd": folder, "process_group": 0}
    with subprocess.Popen(command, **settings, **pipes) as child:
        try:
            printed, errors = child.communicate(timeout=TIMEOUT + SLOW)  # Imports take a while.
        except subprocess.TimeoutExpired:
            os.killpg(child.pid, signal.SIGKILL)  # Catalyst's compiler is a process of its own.
            timed = child.communicate()[0].splitlines()
            return json.loads(timed[-1]) if timed else {"seconds": TIMEOUT, "stopped": True}
    if child.returncode:
        causes = re.findall(r"^[\w.]*(?:Error|Exception)\b.*", errors, re.MULTILINE)
        return {"failed": causes[-1][:200] if causes else f"exit status {child.returncode}"}
    return json.loads(printed.splitlines()[-1])


def side_by_side(*runs: Run, repeats: int = REPEATS) -> list[dict]:
    """Each run's result, with its median time. They take turns, as the machine's speed drifts."""
    results = [[run_once(*run)] for run in runs]
    for _ in range(repeats - 1):
        for run, found in zip(runs, results, strict=True):
            if found[0].get("seconds", SLOW) < SLOW:
                found.append(run_once(*run))
    return [
        first | {"seconds": statistics.median(r["seconds"] for r in (first, *more))}
        if more
        else first
        for first, *more in results
    ]


def measure(route: str, name: str, size: int) -> dict:
    return side_by_side(Run(route, name, size))[0]


def measure_all(name: str, size: int) -> dict:
    peers = [peer for peer, names in PEERS.items() if name in names and find_spec(peer)]
    routes = {route: measure(route, name, size) for route in (*ROUTES, *peers)}
    for route in ROUTES:
        routes[route]["matches_tape"] = routes[route].get("gates") == routes["tape"].get("gates")
    stock = [routes[r] for r in ROUTES if r.startswith("stock") and "seconds" in routes[r]]
    fastest = min(stock, key=lambda result: result["seconds"], default={"failed": "both"})
    return {"workload": name, "size": size, "routes": routes | {"stock": fastest}}


def seconds(result: dict | None) -> str:
    if not result or "failed" in result:
        return "failed" if result else ""
    return f"{'>' * result.get('stopped', False)}{result['seconds']:.3g}"


def ratio(slow: dict, fast: dict, target: int | None) -> str:
    if "seconds" not in slow or "seconds" not in fast:
        return ""
    times = f"{'>' * slow.get('stopped', False)}{slow['seconds'] / fast['seconds']:.1f}x"
    return f"{times} ({target}x)" if target else times


def table(rows: list[dict]) -> Table:
    columns = "workload size gates tape specialize ratio stock peval_qjit ratio MB code_kB"
    result = Table(*columns.split(), *PEERS, title="CPU seconds, with targets in brackets")
    for row in rows:
        name, size, routes = row.values()
        targets = TARGETS[name] if size == max(SIZES[name]) else (None, None)
        ours = routes["peval_qjit"]
        cells = [name, str(size), f"{sum(routes['tape'].get('gates', {}).values()):,}"]
        pairs = (routes["tape"], routes["specialize"]), (routes["stock"], ours)
        for (slow, fast), target in zip(pairs, targets, strict=True):
            cells += [seconds(slow), seconds(fast), ratio(slow, fast, target)]
        cells += [str(ours.get("megabytes", "")), str(ours.get("code_bytes", 0) // 1000)]
        result.add_row(*cells, *(seconds(routes.get(peer)) for peer in PEERS))
    return result


def plot(rows: list[dict]) -> Figure:
    names = list(dict.fromkeys(row["workload"] for row in rows))
    figure = Figure(figsize=(max(3 * len(names), 8), 4), layout="constrained")
    panels, lines = figure.subplots(1, len(names), sharey=True, squeeze=False)[0], {}
    for name, axes in zip(names, panels, strict=True):
        for colour, route in enumerate(("tape", "specialize", "stock", "peval_qjit", *PEERS)):
            found = {r["size"]: r["routes"].get(route, {}) for r in rows if r["workload"] == name}
            times = {size: r["seconds"] for size, r in found.items() if "seconds" in r}
            if times:
                (lines[route],) = axes.loglog(times.keys(), times.values(), f"C{colour}o-")
        axes.set(title=name, xlabel="size", xticks=SIZES[name], xticklabels=SIZES[name])
        axes.minorticks_off()
    panels[0].set_ylabel(f"CPU seconds (stopped at {TIMEOUT})")
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=len(lines))
    return figure


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(TARGETS), default=list(TARGETS))
    rows = []
    RESULTS.mkdir(exist_ok=True)
    for name in parser.parse_args().only:
        for size in SIZES[name]:
            print(f"Measuring {name}({size})", file=sys.stderr)
            rows.append(measure_all(name, size))
            # After each row, so that an interrupted run keeps what it has measured.
            (RESULTS / "speed.json").write_text(json.dumps(rows, indent=1))
    plot(rows).savefig(RESULTS / "speed.png")
    Console(width=170).print(table(rows))
    for row in rows:
        for route, result in row["routes"].items():
            if "failed" in result:
                print(f"{row['workload']}({row['size']}): {route} failed: {result['failed']}")
    wrong = [
        f"{row['workload']}({row['size']}): {route} does not have tape mode's gate counts."
        for row in rows
        for route in ("specialize", "peval_qjit")
        if not row["routes"][route]["matches_tape"]
    ]
    print(*wrong, sep="\n", file=sys.stderr)
    return int(bool(wrong))


if __name__ == "__main__":
    sys.exit(main())
