"""Fails if a deterministic figure is worse than in baseline.json: `python -m benchmarks.baseline`.

With `--update` it writes the file instead. Times are printed, and never compared.
"""

import argparse
import json
import re
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from jax.core import jaxprs_in_params

import peval
from benchmarks import workloads
from tests import support

BASELINE = Path(__file__).with_suffix(".json")


def subjects() -> Iterator[tuple[str, workloads.Workload]]:
    for name, (size, _) in workloads.SIZES.items():
        yield f"{name}({size})", getattr(workloads, name)(size)
    for name in support.PROGRAMS:
        p = support.load(name)
        for label, extra in ("", {}), (" optimized", {"optimize": True}):
            yield name + label, workloads.Workload(p.WIRES, p.circuit, p.ARGS, p.OPTIONS | extra)


def equations(jaxpr, seen: set) -> int:
    """A shared body counts once."""
    if jaxpr in seen:
        return 0
    seen.add(jaxpr)
    inner = (part for equation in jaxpr.eqns for part in jaxprs_in_params(equation.params))
    return len(jaxpr.eqns) + sum(equations(part, seen) for part in inner)


def mlir_bytes(text: str) -> int:
    """The size of `text`, without what differs from one machine to the next."""
    text = re.sub(r"quantum\.device .*", "", text)  # That line has a library's path.
    # An angle's last digits, and so its length, depend on the processor's BLAS kernel.
    return len(re.sub(r"-?\d+\.\d+(e[-+]?\d+)?", "0" * 8, text))


def figures(workload: workloads.Workload) -> dict[str, int]:
    circuit = support.qnode(workload.circuit, workload.wires)
    program = peval.specialize(circuit, *workload.args, **workload.options, cache=False)
    resources = program.resources()
    counts = {"t": resources.t_count, "toffoli": resources.toffoli_count}
    counts["rotations"] = resources.rotation_count
    return {name: count for name, count in counts.items() if isinstance(count, int)} | {
        "retraces": program.stats.retraces,
        "equations": equations(program.jaxpr.jaxpr, set()),
        "mlir_bytes": mlir_bytes(program.mlir()),
    }


def regressions(old: dict, new: dict) -> Iterator[str]:
    yield from (f"{name} is not in both." for name in sorted(old.keys() ^ new.keys()))
    for name in sorted(old.keys() & new.keys()):
        for figure, before in old[name].items():
            if (after := new[name].get(figure, float("inf"))) > before:
                yield f"{name}: {figure} went from {before:,} to {after:,}."


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--update", action="store_true")
    updates, measured = parser.parse_args().update, {}
    for name, workload in subjects():
        start = time.process_time()
        measured[name] = figures(workload)
        print(f"{name:<48}{time.process_time() - start:6.2f} s  {measured[name]}")
    if updates:
        lines = [f" {json.dumps(name)}: {json.dumps(row)}" for name, row in measured.items()]
        BASELINE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
        return 0
    worse = list(regressions(json.loads(BASELINE.read_text()), measured))
    verdict = "If that is intended, run `make bench-baseline`." if worse else "No figure is worse."
    print(*worse, verdict, sep="\n")
    return int(bool(worse))


if __name__ == "__main__":
    sys.exit(main())
