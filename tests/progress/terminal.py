"""A Python process on a pseudo-terminal of its own, and what a person would see there."""

import os
import re
import select
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

ROOT = Path(__file__).parents[2]
PROGRAMS = Path(__file__).with_name("programs.py")
PATIENCE = 120

# Opening it as the leader of a session makes it the terminal whose Ctrl-C reaches the process.
_LOGIN = (
    "import os, sys; os.login_tty(0); os.execv(sys.executable, [sys.executable, *sys.argv[1:]])"
)
_TOKEN = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|\x1b.|.", re.DOTALL)


def environment(**changes):
    usual = {k: v for k, v in os.environ.items() if k not in ("PEVAL_PROGRESS", "NO_COLOR")}
    return usual | {"TERM": "xterm", "PYTHONPATH": str(ROOT), "PYTHONUTF8": "1"} | changes


class Session:
    def __init__(self, process, descriptor):
        self.process, self._descriptor, self._written = process, descriptor, b""

    @property
    def written(self):
        return self._written.decode(errors="replace")

    def read(self, seconds):
        with suppress(OSError):  # Linux ends it so.
            while select.select([self._descriptor], [], [], seconds)[0]:
                if not (part := os.read(self._descriptor, 65536)):
                    break
                self._written += part
                seconds = 0

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, self.written[-2000:]
            self.read(0.02)

    def wait_for(self, pattern):
        def is_shown():
            has_ended = self.process.poll() is not None
            self.read(0)
            found = re.search(pattern, re.sub(r"\x1b\[[0-9;]*m", "", self.written))
            assert found or not has_ended, self.written[-2000:]
            return found

        self.until(is_shown)

    def type(self, keys):
        os.write(self._descriptor, keys.encode())

    def ctrl_c(self):
        self.type("\x03")

    def signal_parent(self):
        self.process.send_signal(signal.SIGINT)

    def finish(self):
        """The exit code, once the process and all that it started have gone."""
        self.until(lambda: self.process.poll() is not None and not self.commands())
        self.read(0)
        return self.process.returncode

    def commands(self):
        """The names of the live processes of the session."""
        found = []
        for file in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                head, _, tail = file.read_text().rpartition(")")
                state, _, _, session = tail.split()[:4]
                if int(session) == self.process.pid and state != "Z":
                    found.append(head.partition("(")[2])
        return found

    @property
    def screen(self):
        """The lines that are left in view, without the echo of Ctrl-C."""
        rows, row, column, saved = {}, 0, 0, (0, 0)
        for token in _TOKEN.findall(self.written.replace("^C", "")):
            line = rows.get(row, "")
            if token in ("\n", "\x1bD", "\x1b[B", "\x1b[A"):
                row += -1 if token == "\x1b[A" else 1
            elif token == "\r":
                column = 0
            elif token == "\x1b7":
                saved = row, column
            elif token == "\x1b8":
                row, column = saved
            elif token == "\x1b[J":
                rows = {r: text for r, text in rows.items() if r < row} | {row: line[:column]}
            elif token.isprintable():
                rows[row] = line[:column].ljust(column) + token + line[column + 1 :]
                column += 1
            else:
                assert re.fullmatch(r"\x1b\[[0-9;]*m", token), f"{token!r} reached the terminal"
        return "\n".join(rows.get(r, "") for r in range(max(rows, default=0) + 1)).splitlines()


@contextmanager
def on_terminal(*arguments, **variables):
    ours, theirs = os.openpty()
    command = [sys.executable, "-c", _LOGIN, *map(str, arguments)]
    process = subprocess.Popen(command, stdin=theirs, env=environment(**variables))
    try:
        yield Session(process, ours)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)
