"""Where the rule library is, and how large it may grow."""

import math
import os
from pathlib import Path

from platformdirs import user_cache_path

from peval.core.errors import Code, PevalError

FILE_NAME = "peval-rules.sqlite3"

_DEFAULT_MEGABYTES = 512


def folder_of(cache: str | os.PathLike[str] | bool | None) -> Path | None:
    """The folder that the option `cache` names, or `None` if the store is off."""
    if cache is None:
        cache = os.environ.get("PEVAL_CACHE_DIR") or False
    if isinstance(cache, bool):
        return user_cache_path("peval", appauthor=False) if cache else None
    name = os.fsdecode(cache)
    if not name or "\0" in name:
        raise PevalError(Code.BAD_OPTION, f"cache is {name!r}.", "Give a folder, True or False.")
    return Path(os.path.abspath(os.path.expanduser(name)))


def size_cap() -> int:
    """The most bytes that the store's file may take."""
    text = os.environ.get("PEVAL_CACHE_MAX_MB") or _DEFAULT_MEGABYTES
    try:
        megabytes = float(text)
    except ValueError:
        megabytes = math.nan
    if not 0 < megabytes < 2**40:
        message = f"PEVAL_CACHE_MAX_MB is {text!r}."
        raise PevalError(Code.BAD_OPTION, message, "Give a positive number of megabytes.")
    return int(megabytes * 2**20)
