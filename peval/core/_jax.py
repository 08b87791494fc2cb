"""The private names of JAX that peval uses. No other module imports from `jax._src`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from jax import errors
from jax._src import (
    ad_checkpoint,
    ad_util,
    core,
    custom_derivatives,
    dispatch,
    pjit,
    prng,
    random,
    source_info_util,
)
from jax._src.config import dynamic_shapes, enable_x64, use_shardy_partitioner
from jax._src.interpreters.partial_eval import make_jaxpr_effects
from jax._src.interpreters.pxla import batched_device_put
from jax._src.lax import (
    control_flow,
    convolution,
    fft,
    lax,
    linalg,
    slicing,
    special,
    windowed_reductions,
)
from jax._src.lax.control_flow import conditionals
from jax._src.linear_util import DebugInfo
from jax._src.xla_bridge import backends_are_initialized
from jax.extend.core import Primitive
from jax.lax import gather_p

__all__ = [
    "DebugInfo",
    "backends_are_initialized",
    "batched_device_put",
    "dynamic_shapes",
    "enable_x64",
    "make_jaxpr_effects",
    "use_shardy_partitioner",
]

NEEDS_VALUE = (errors.JAXTypeError, errors.JAXIndexError)
"""What JAX raises when code uses a tracer as a concrete value."""

DropVar = core.DropVar
current_source = source_info_util.current
JaxprPpContext = core.JaxprPpContext
jaxprs_in_params = core.jaxprs_in_params
new_jaxpr_eqn = core.new_jaxpr_eqn
physical_aval = core.physical_aval

_MODULES = (
    *(ad_checkpoint, ad_util, core, custom_derivatives, dispatch, pjit, prng, random),
    *(conditionals, control_flow, convolution, fft, lax, linalg, slicing, special),
    windowed_reductions,
)

PRIMITIVES: dict[str, Primitive] = {
    member.name: member
    for module in _MODULES
    for member in vars(module).values()
    if isinstance(member, Primitive)
} | {"gather": gather_p}
"""JAX's own primitives, by name. Other libraries reuse names, so compare the objects."""


def current_trace() -> Any:
    """The JAX trace that primitives are bound in on this thread."""
    return core.trace_ctx.trace


@contextmanager
def quantum_config() -> Iterator[None]:
    """64-bit mode with static shapes and JAX's own gather, whatever Catalyst has put in place."""
    patched = slicing.gather_p
    # Outside a trace the patch is another thread's, which may end before this could put it back.
    is_swapped = patched is not gather_p and not is_untraced()
    if is_swapped:
        slicing.gather_p = gather_p
    try:
        with enable_x64(True), dynamic_shapes(False):
            yield
    finally:
        if is_swapped:
            slicing.gather_p = patched


def is_untraced() -> bool:
    """Whether JAX evaluates primitives eagerly on this thread."""
    return current_trace() is core.eval_trace


def print_jaxpr(jaxpr: Any, shared: Mapping[str, Any], context: Any) -> str:
    """The jaxpr's text, after that of the named ones. JAX's own printer would expand them all."""
    settings = core.JaxprPpSettings()
    parts: list[Any] = []
    context.shared_jaxpr_names.update(shared)
    for name, inner in shared.items():
        parts.append(core.pp_shared_jaxpr(name, inner, context, settings))
        context.shared_jaxprs[inner] = name
    parts.append(core.pp_jaxpr(jaxpr, context, settings))
    return "".join(part.format(use_color=False) for part in parts)
