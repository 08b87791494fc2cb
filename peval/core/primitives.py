"""Classifies JAX's primitives. One that is not listed here is never folded, moved or dropped."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from jax.extend.core import Primitive

from peval.core._jax import PRIMITIVES, dynamic_shapes, jaxprs_in_params

Params: TypeAlias = Mapping[str, Any]


def named(names: str) -> frozenset[Primitive]:
    """The primitives whose names are in a string, separated by white space."""
    return frozenset(PRIMITIVES[name] for name in names.split())


ELEMENTWISE = named(
    """
    abs acos acosh add add_any and asin asinh atan atan2 atanh bessel_i0e bessel_i1e cbrt ceil clamp
    clz complex conj convert_element_type copy cos cosh digamma div eq eq_to erf erf_inv erfc exp
    exp2 expm1 floor ge gt igamma igamma_grad_a igammac imag integer_pow is_finite le le_to lgamma
    log log1p logistic lt lt_to max min mul name ne neg nextafter not or polygamma population_count
    pow real reduce_precision regularized_incomplete_beta rem round rsqrt select_n shift_left
    shift_right_arithmetic shift_right_logical sign sin sinh sqrt square stop_gradient sub tan tanh
    xor zeta
    """
)

MOVES: dict[Primitive, slice] = {
    **dict.fromkeys(
        named("broadcast_in_dim concatenate pad reshape rev slice split squeeze transpose"),
        slice(None),
    ),
    **dict.fromkeys(named("dynamic_slice gather"), slice(1)),
    PRIMITIVES["dynamic_update_slice"]: slice(2),
    PRIMITIVES["scatter"]: slice(0, 3, 2),
    PRIMITIVES["select_n"]: slice(1, None),
}
"""Primitives that move elements, and which operands they come from. The rest are indices."""

ACCUMULATING_SCATTERS = named("scatter-add scatter-sub scatter-mul scatter-min scatter-max")

FIRST_ORDER = (
    ELEMENTWISE
    | frozenset(MOVES)
    | ACCUMULATING_SCATTERS
    | named(
        """
        argmax argmin bitcast_convert_type cholesky cholesky_update conv_general_dilated
        cumlogsumexp cummax cummin cumprod cumsum dot_general eig eigh fft geqp3 geqrf hessenberg
        householder_product iota iota_2x32_shape lu lu_pivots_to_permutation optimization_barrier
        platform_index qr random_bits random_clone random_fold_in random_gamma random_seed
        random_split random_unwrap random_wrap reduce_and reduce_max reduce_min reduce_or
        reduce_prod reduce_sum reduce_window_max reduce_window_min reduce_window_sum reduce_xor
        schur select_and_gather_add select_and_scatter_add sort svd symmetric_product threefry2x32
        top_k triangular_solve tridiagonal tridiagonal_solve
        """
    )
)
"""Pure whatever their parameters."""

CALLS = named("jit closed_call call")
CUSTOM_DERIVATIVES = named("custom_jvp_call custom_vjp_call")
COMBINATORS = named("custom_linear_solve reduce reduce_window select_and_scatter")
_HIGHER_ORDER = CALLS | CUSTOM_DERIVATIVES | COMBINATORS | named("cond while scan remat2")
_RECOGNISED = FIRST_ORDER | _HIGHER_ORDER | named("device_put")


def only_moves(primitive: Primitive, params: Params) -> bool:
    """Whether each element of the result is one of an operand's. `x.at[i].apply(f)` computes."""
    return primitive in MOVES and params.get("update_jaxpr") is None


def nested(primitive: Primitive, params: Params) -> Iterator[tuple[Primitive, Params]]:
    """An equation and all those inside it."""
    yield primitive, params
    if primitive in _HIGHER_ORDER:
        for jaxpr in jaxprs_in_params(params):
            for eqn in jaxpr.eqns:
                yield from nested(eqn.primitive, eqn.params)


def is_pure(primitive: Primitive, params: Params) -> bool:
    """Whether an equation, and all those inside it, are known to have no effect."""
    # Declared effects are not enough: PennyLane's gates declare none.
    return all(inner in _RECOGNISED for inner, _ in nested(primitive, params))


def abstract_eval(
    primitive: Primitive, params: Params, avals: Sequence[Any]
) -> tuple[list[Any], Any]:
    """The types of an equation's outputs, and its effects."""
    if primitive in CUSTOM_DERIVATIVES:
        return params["call_jaxpr"].out_avals, params["call_jaxpr"].effects
    with dynamic_shapes(False):
        outputs, effects = primitive.abstract_eval(*avals, **params)
    return (list(outputs) if primitive.multiple_results else [outputs]), effects


def params_key(params: Params) -> Hashable:
    """Equal only for parameters that mean the same: a fill value of 0.0 is not one of -0.0."""
    if "fill_value" in params:
        params = {**params, "fill_value": repr(params["fill_value"])}
    key = tuple(params.items())
    try:
        hash(key)
    except TypeError:
        return object()
    return key
