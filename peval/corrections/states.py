"""Corrections to the templates that prepare a state."""

from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
import pennylane as qml

from peval.corrections.stock_rule import Stock, apply_all
from peval.corrections.synthesis_checks import TOLERANCE, is_run_time
from peval.operators import _pennylane as private

MULTIPLEXER = "templates.state_preparations.multiplexer_state_prep"


def _tilts(amplitudes: Any, groups: int) -> Any:
    """The RY angles that part each of so many equal groups of amplitudes into its two halves."""
    xp = jnp if is_run_time(amplitudes) else np
    halves = xp.abs(xp.asarray(amplitudes, complex)).reshape(*amplitudes.shape[:-1], groups, 2, -1)
    weights = xp.sum(halves**2, axis=-1)
    # An empty half must not make the derivative of the others NaN.
    norms = xp.where(weights > 0, xp.sqrt(xp.where(weights > 0, weights, 1)), 0)
    return 2 * xp.arctan2(norms[..., 1], xp.where(norms[..., 1] > 0, norms[..., 0], 1))


def _are_close(stock: Any, exact: Any) -> bool:
    return bool(np.abs(stock - exact).max() <= TOLERANCE / 10)


def accurate_tilts(original: Callable[..., Any]) -> Callable[..., Any]:
    """Möttönen's angles. PennyLane's arcsine loses half its digits near 1."""

    def tilts(amplitudes: Any, width: int, level: int) -> Any:
        if level == 1 and original(np.array([0.6, -0.8]), 1, 1)[0] < 0:
            # PennyLane 0.46 takes arctangents here, and keeps a real state's signs in them.
            return original(amplitudes, width, level)
        if is_run_time(amplitudes):
            return _tilts(amplitudes, 2 ** (width - level))
        with np.errstate(invalid="ignore"):
            stock = original(amplitudes, width, level)
        if not isinstance(amplitudes, np.ndarray):
            return stock
        exact = _tilts(amplitudes, 2 ** (width - level))
        return stock if _are_close(stock, exact) else exact

    return tilts


def multiplexer(op: Any, stock: Stock) -> None:
    """PennyLane takes the root of a difference of sums, which loses half its digits near 0."""
    (state,) = op.data
    uses_mottonens_angles = hasattr(private.module(MULTIPLEXER), "_get_alpha_y")
    gates = None if uses_mottonens_angles else stock.gates(op)
    if gates is None or not (is_run_time(state) or isinstance(state, np.ndarray)):
        stock.apply(op)
        return
    for level, gate in enumerate(gates[: len(op.wires)]):
        exact = _tilts(state, 2**level)
        if is_run_time(state) or not _are_close(gate.data[0], exact):
            qml.SelectPauliRot(exact, op.wires[:level], op.wires[level], "Y")
        else:
            qml.apply(gate)
    apply_all(gates[len(op.wires) :])


def sparse_state(op: Any, stock: Stock) -> None:
    """PennyLane drops the phase of a state that has one term."""
    indices = op.hyperparameters["indices"]
    if len(indices) > 1:
        stock.apply(op)
        return
    work = op.hyperparameters.get("work_wires", ())
    qml.BasisState(int(indices[0]), [wire for wire in op.wires if wire not in work])
    phase = qml.math.angle(op.data[0][0])
    if is_run_time(phase) or phase:
        qml.GlobalPhase(-phase)


def matrix_product_state(op: Any, stock: Stock) -> None:
    """PennyLane gives every tensor the type of the first, and lets some pass as canonical."""
    data, work = op.hyperparameters, op.hyperparameters["work_wires"]
    are_plain = all(is_run_time(tensor) or isinstance(tensor, np.ndarray) for tensor in op.data)
    if not (work and are_plain and 2 ** len(work) >= max(t.shape[-1] for t in op.data[:-1])):
        stock.apply(op)
        return
    xp = jnp if any(map(is_run_time, op.data)) else np
    first, *middle, last = (xp.asarray(t, xp.result_type(*op.data, 1.0)) for t in op.data)
    tensors = [first[None], *middle, last[..., None]]
    is_canonical = xp is np and all(map(_is_isometry, tensors))
    if is_canonical and op.data[0].dtype == first.dtype:
        stock.apply(op)
        return
    if data["right_canonicalize"] and not is_canonical:
        tensors = _right_canonical(tensors, xp)
    for tensor, wire in zip(tensors, data["input_wires"], strict=True):
        qml.QubitUnitary(_completed(tensor, 2 ** len(work), xp), [wire, *work])


def _is_isometry(tensor: Any) -> bool:
    rows = tensor.reshape(len(tensor), -1)
    return bool(np.abs(rows @ rows.conj().T - np.eye(len(rows))).max() <= TOLERANCE)


def _right_canonical(tensors: Sequence[Any], xp: Any) -> list[Any]:
    *rest, current = tensors
    done: list[Any] = []
    for tensor in reversed(rest):
        rows, triangle = xp.linalg.qr(current.reshape(len(current), -1).T)
        done.insert(0, rows.T.reshape(-1, *current.shape[1:]))
        current = tensor @ triangle.T
    return [current, *done]


def _completed(tensor: Any, bond: int, xp: Any) -> Any:
    """A unitary that takes each value of the left bond to the site and the right bond."""
    padded = xp.pad(tensor, [(0, 0), (0, 0), (0, bond - tensor.shape[2])])
    columns = padded.reshape(len(tensor), -1).T
    unitary, triangle = xp.linalg.qr(columns, mode="complete")
    # A value of the bond that is never used has a zero column, and any phase will do for it.
    phases = xp.pad(xp.angle(xp.diagonal(triangle)), (0, 2 * bond - len(tensor)))
    return unitary * xp.exp(1j * phases)
