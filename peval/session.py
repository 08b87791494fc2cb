"""The context in which peval traces, and the patches that hold inside it.

`session()` joins the entries of `peval.patches.registry` to their replacements. They hold only for
the calling thread, and are all undone when it ends, also after an error.
"""

import gc
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import jax
import pennylane as qml

from peval import transforms
from peval.capture import capture_switch, control_flow, hooks, modifiers, subroutines, workflow
from peval.core._jax import quantum_config
from peval.core.recursion import deep_recursion
from peval.corrections import (
    controls,
    lookups,
    power_exponents,
    powers,
    products,
    states,
    wide_integers,
    wide_polynomials,
)
from peval.introspection.placeholders import composite_wires
from peval.operators import _pennylane as private
from peval.operators import catalyst_rules, fast_helpers, fast_products
from peval.patches.install import always, patched
from peval.patches.registry import Patch
from peval.patches.targets import Replacer
from peval.patches.thread_isolation import capture_switched, own_queues

_PENNYLANE: dict[Patch, Replacer] = {
    Patch.FOR_LOOP: hooks.sent_to(control_flow.for_loop),
    Patch.WHILE_LOOP: hooks.sent_to(control_flow.while_loop),
    Patch.COND: hooks.sent_to(control_flow.cond),
    Patch.MEASURE: hooks.measure,
    Patch.PAULI_MEASURE: hooks.measure,
    Patch.ADJOINT: always(modifiers.adjoint_of),
    Patch.CTRL: hooks.controlled,
    Patch.ADJOINT_MADE_AHEAD: always(hooks.made_under_capture),
    Patch.CTRL_MADE_AHEAD: hooks.functools_under_capture,
    Patch.CAPTURE_ROUTES: always(capture_switch.looks_enabled),
    Patch.TRANSFORM: always(hooks.transformed),
    Patch.GRAD: hooks.derivative,
    Patch.VJP: hooks.derivative,
    Patch.JVP: hooks.derivative,
    Patch.VALUE_AND_GRAD: hooks.derivative,
    Patch.PAUSE: always(lambda: None),
    Patch.USERS_PAUSE: capture_switch.pause,
    Patch.SWITCH_STATE: capture_switch.enabled_for_user,
    Patch.AUTOGRAPH: capture_switch.with_arrays_as_tracers,
    Patch.SUBROUTINE_CALL: subroutines.inlined_if_dynamic,
    Patch.SUBROUTINE_WIRES: subroutines.with_wire_arrays,
    Patch.ACTIVE_COMPILER: always(lambda: None),
    Patch.COMPILER_IS_ACTIVE: always(lambda: None),
    Patch.CONSTRUCTOR: always(hooks.construct),
    Patch.WIRE_LABELS: hooks.wire_labels,
    Patch.WIRE_AT: hooks.wire_at,
    Patch.ALL_WIRES: fast_helpers.quick_all_wires,
    Patch.SHARED_WIRES: fast_helpers.shared_wires,
    Patch.COMPOSITE_WIRES: composite_wires,
    Patch.TAPE_TRANSFORM: transforms.with_own_versions,
    Patch.POWER_COPIES: powers.without_copies,
    Patch.POWER_PRODUCTS: power_exponents.without_pauli_products,
    Patch.PRODUCT_TERMS: products.without_long_sums,
    Patch.BASIS_CHANGE_TERMS: products.without_long_sums,
    Patch.BASIS_STATE: wide_integers.wide_basis_state,
    Patch.PCPHASE_DIGITS: wide_integers.wide_signed_digits,
    Patch.MOTTONEN_ANGLES: states.accurate_tilts,
    Patch.MULTIPLEXER_ANGLES: states.accurate_tilts,
    Patch.SLATER_INDICES: wide_integers.with_wide_arrays,
    Patch.MOD_EXP_GCD: wide_integers.with_wide_gcd,
    Patch.MULTIPLIER_GCD: wide_integers.with_wide_gcd,
    Patch.POLYNOMIAL_COEFFICIENTS: wide_integers.with_exact_comparisons,
    Patch.POLYNOMIAL_TERMS: wide_polynomials.with_expansion,
    Patch.TOGGLE_DETECTION: controls.with_toggle_detection,
    Patch.UNARY_SELECT: lookups.corrected_unary_select,
    Patch.ALLCLOSE: fast_helpers.allclose,
    Patch.JIT_PROBE: always(lambda **_: False),
    Patch.RESOURCE_KEY: fast_helpers.hashable,
    Patch.RESOURCE_CHECK: fast_helpers.validated_once,
    Patch.FACTOR_ORDER: fast_products.sorted_factors,
    Patch.HERMITIAN_PRODUCT: fast_products.hermitian_product,
    Patch.RULE_SOURCE: fast_helpers.with_cached_sources,
}

_CATALYST: dict[Patch, Replacer] = {
    Patch.QJIT_CALL: hooks.sent_to(hooks.uncompiled),
    Patch.CALLBACK_ROUTE: always(hooks.is_capturing),
    Patch.PRINT_ROUTE: always(hooks.is_capturing),
    Patch.CALLBACK: hooks.callback,
    Patch.RULE_TRACER: catalyst_rules.without_tracing,
    Patch.RULE_PRIMITIVE: catalyst_rules.registering,
}

_IF_IMPORTED: dict[str, dict[Patch, Replacer]] = {
    "catalyst": _CATALYST,
    "pennylane.ftqc": {Patch.PLANE_MEASURE: hooks.measure},
}
"""Importing these is slow, and a program that has not done so cannot call them."""

_lock = threading.RLock()  # peval's own caches, and the interpreter's settings, are shared.
_YOUNG_COLLECTIONS_ONLY = (50_000, 10, 2**30)
_in_session = False
"""Whether the thread that holds the lock has installed the patches."""


@contextmanager
def session() -> Iterator[None]:
    """Let this thread trace. PennyLane's and JAX's settings are as before when it ends."""
    with _lock, ExitStack() as stack:
        stack.enter_context(quantum_config())
        stack.enter_context(jax.core.eval_context())
        stack.enter_context(own_queues())
        stack.enter_context(capture_switched(False))
        stack.enter_context(private.graph_enabled())
        if not _in_session:
            stack.enter_context(_outermost())
        # Eager decomposition and verification patch this too, perhaps inside an outer session.
        if not hasattr(qml.QNode.__call__, "sends_to_capture"):
            stack.enter_context(patched(Patch.QNODE, hooks.sent_to(workflow.capture_qnode)))
        yield


@contextmanager
def _outermost() -> Iterator[None]:
    global _in_session
    replacers = dict(_PENNYLANE)
    for module in _IF_IMPORTED.keys() & sys.modules.keys():
        replacers |= _IF_IMPORTED[module]
    with ExitStack() as stack:
        stack.enter_context(deep_recursion())
        stack.enter_context(_young_collections_only())
        stack.callback(catalyst_rules.registered.clear)
        for patch, replacer in replacers.items():
            stack.enter_context(patched(patch, replacer))
        _in_session = True
        try:
            yield
        finally:
            _in_session = False


@contextmanager
def _young_collections_only() -> Iterator[None]:
    """A full collection walks all that the imports made, and would take a third of the time."""
    before = gc.get_threshold()
    gc.set_threshold(*_YOUNG_COLLECTIONS_ONLY)
    ours = gc.get_threshold()
    try:
        yield
    finally:
        if gc.get_threshold() == ours:  # Another thread's setting stays.
            gc.set_threshold(*before)
