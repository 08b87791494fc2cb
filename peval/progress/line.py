"""Draws the line of progress with rich. It is imported only once some work has taken long."""

import io
from datetime import timedelta
from functools import lru_cache

from rich.console import Console
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.text import Text

from peval.progress.screen import Screen
from peval.progress.work import Work

_BAR_WIDTH = 12


def render(work: Work, screen: Screen) -> str:
    """The line, with its colours. It is narrower than the screen, and empty between stages."""
    steps = [step for step in tuple(work.steps) if step.name]
    if not steps:
        return ""
    console, seconds, rules = _console(screen.encoding, screen.width), work.seconds, work.rules
    frames = Spinner("line" if console.options.ascii_only else "dots").frames
    line = Text.assemble((frames[int(10 * seconds) % len(frames)], "green"), " peval ")
    line.append(str(timedelta(seconds=int(seconds))), "yellow")
    line.append(f"  {rules:,} rule{'' if rules == 1 else 's'} run  ")
    if parts := [step.part for step in steps if step.part]:
        done, total = parts[-1]
        for segment in console.render(ProgressBar(total, done, _BAR_WIDTH)):
            line.append(segment.text, segment.style)
        line.append(f" {done}/{total}  ")
    line.append(_as_text(steps[-1].name))
    if titles := [step.name for step in steps[:-1] if step.is_title]:
        line.append(f" ({_as_text(titles[-1])})", "dim")
    line.truncate(console.width - 1, overflow="crop")
    with console.capture() as captured:
        console.print(line, end="", soft_wrap=True)
    return captured.get()


@lru_cache(maxsize=1)
def _console(encoding: str, width: int) -> Console:
    file = io.TextIOWrapper(io.BytesIO(), encoding)
    return Console(file=file, width=width, force_terminal=True, force_jupyter=False)


def _as_text(name: str) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in name)
