"""Ends the processes that the command has started: workers, Catalyst's compiler and its linker."""

import os
import signal
from contextlib import suppress
from pathlib import Path


def end_children() -> None:
    """Terminate each descendant that Ctrl-C is meant for, which leaves out a detached one."""
    parents, found = _parents(), [os.getpid()]
    for ancestor in found:
        found += [child for child, parent in parents.items() if parent == ancestor]
    for process in found[1:]:
        with suppress(OSError):
            if os.getpgid(process) == os.getpgrp():
                # The resource tracker of `multiprocessing` outlasts this, tidies up and leaves.
                os.kill(process, signal.SIGTERM)


def _parents() -> dict[int, int]:
    if not os.path.exists("/proc/self/stat"):
        return _parents_by_ps()
    parents = {}
    for name in filter(str.isdecimal, os.listdir("/proc")):
        with suppress(OSError, IndexError):
            after_command = Path("/proc", name, "stat").read_bytes().rpartition(b")")[2]
            parents[int(name)] = int(after_command.split()[1])
    return parents


def _parents_by_ps() -> dict[int, int]:
    import subprocess

    table = subprocess.run(["ps", "-A", "-o", "pid=", "-o", "ppid="], capture_output=True).stdout
    return {int(child): int(parent) for child, parent in map(bytes.split, table.splitlines())}
