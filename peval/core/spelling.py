"""Offering the name that a misspelt one was meant to be."""

import difflib
from collections.abc import Iterable


def suggestion(word: str, candidates: Iterable[str]) -> str:
    """A sentence that offers the nearest candidate, or nothing if none is near."""
    spellings = {candidate.lower(): candidate for candidate in candidates}
    nearest = difflib.get_close_matches(word.lower(), spellings, n=1, cutoff=0.7)
    return f"Did you mean {spellings[nearest[0]]!r}?" if nearest else ""
