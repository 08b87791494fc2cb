"""Corrections to PennyLane, where its rules do not do what their operator's manual says."""

from collections.abc import Callable
from typing import Any

from peval.frontend import _pennylane as private
from peval.frontend.corrections import lookups


def patches() -> list[tuple[Any, str, Callable[[Any], Any]]]:
    """The corrections that replace a name of PennyLane's while peval traces."""
    select = private.module("templates.subroutines.select")
    return [(select, "_select_decomp_unary_not_partial", lookups.corrected_unary_select)]
