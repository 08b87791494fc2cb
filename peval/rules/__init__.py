"""Decomposition rules that emit a smaller circuit when they know their angle."""

from peval.core.declared_errors import declare_error
from peval.rules._clifford_t import clifford_t
from peval.rules._phase_gradient import phase_gradient, prepare_phase_gradient

__all__ = ["clifford_t", "declare_error", "phase_gradient", "prepare_phase_gradient"]
