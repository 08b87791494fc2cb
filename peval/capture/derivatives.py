"""The PennyLane call that binds a derivative's equation, given the parameters of one."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import pennylane as qml


def apply_derivative(
    name: str,
    params: Mapping[str, Any],
    function: Callable[..., Sequence[Any]],
    arguments: Sequence[Any],
    tangents: Sequence[Any],
    decorator: Callable[[Callable[..., Any]], Any] = lambda function: function,
) -> list[Any]:
    """The flat results of a derivative of `function`, which gives a list.

    `decorator` can make a QNode of the function that is differentiated.
    """
    is_scalar = name == "value_and_grad" or params.get("scalar_out", False)

    @decorator
    def differentiated(*given: Any) -> Any:
        results = function(*given)
        return results[0] if is_scalar else results

    options = {"argnums": list(params["argnums"]), "method": params["method"], "h": params["h"]}
    if name in ("vjp", "jvp"):
        result = getattr(qml, name)(differentiated, list(arguments), list(tangents), **options)
    else:
        derivative = "grad" if params.get("scalar_out") else name
        result = getattr(qml, derivative)(differentiated, **options)(*arguments)
    return jax.tree.leaves(result)
