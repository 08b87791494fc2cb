"""PennyLane's private names, and everything that differs between its versions."""

import gc
import inspect
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from copy import copy, deepcopy
from functools import cache
from importlib import import_module
from numbers import Number
from types import FunctionType
from typing import Any

import jax
import pennylane as qml
from pennylane.decomposition import DecompositionGraph, DecompositionRule, resource_rep
from pennylane.decomposition import decomposition_graph as _graph
from pennylane.decomposition import decomposition_rule as _rule
from pennylane.decomposition.utils import to_name as _to_name
from pennylane.wires import DynamicWire, Wires

_OPERATOR2: tuple[type, ...] = tuple(filter(None, [getattr(_graph, "Operator2", None)]))
_USES_RECONSTRUCTORS = hasattr(_graph, "decomps_use_reconstructor")  # 0.45 only
_DEEPEST_STATIC = 8


def _classes(*names: str) -> tuple[Any, ...]:
    return tuple(getattr(qml.ops.op_math, n) for n in names if hasattr(qml.ops.op_math, n))


ADJOINTS = _classes("Adjoint", "Adjoint2")
POWERS = _classes("Pow", "Pow2")
GENERIC_CONTROLS = _classes("Controlled", "ControlledOp", "ControlledOp2")


def is_operator2(cls: type) -> bool:
    """Whether a class has the `Operator2` interface of later PennyLane versions."""
    return issubclass(cls, _OPERATOR2)


def module(name: str) -> Any:
    """One of PennyLane's modules. Attribute access may give a function of the same name."""
    return import_module(f"pennylane.{name}")


def to_name(op: Any) -> str:
    """The name in a gate set. PennyLane's own takes `Adjoint(T)**3` for `Adjoint(T)`."""
    is_power = isinstance(op, str) and "**" in op.rpartition(")")[2]
    return op if is_power else _to_name(op)  # type: ignore[no-any-return]


def unchecked_wires(labels: tuple[Hashable, ...]) -> Any:
    """A `Wires` of these labels, without the check that hashes each one."""
    return Wires(labels, _override=True)


def peel_modifiers(op: Any) -> tuple[Any, bool, tuple[bool, ...]]:
    """The base under any adjoints and generic controls, whether inverted, and control values."""
    adjoint, values = False, []
    while True:
        if isinstance(op, ADJOINTS):
            adjoint = not adjoint
        elif type(op) in GENERIC_CONTROLS and not _has_traced_controls(op):
            values += [bool(value) for value in op.control_values]
        else:
            return op, adjoint, tuple(values)
        op = op.base


def _has_traced_controls(op: Any) -> bool:
    values = op.control_values
    return bool(qml.math.is_abstract(values) or any(map(qml.math.is_abstract, values)))


def parameters(op: Any) -> tuple[Any, ...]:
    """An operator's numeric parameters. An `Operator2` modifier leaves its base's out of `data`."""
    return tuple(peel_modifiers(op)[0].data if isinstance(op, _OPERATOR2) else op.data)


def static_data(op: Any) -> dict[str, Any]:
    """The hyperparameters that are numbers, text, or nested lists and tuples of them."""

    def is_simple(value: object) -> bool:
        level: list[Any] = [value]
        for _ in range(_DEEPEST_STATIC):
            lists = {id(item): item for item in level if type(item) in (tuple, list)}
            if not all(id(item) in lists or isinstance(item, str | Number) for item in level):
                return False
            if not (level := [item for inner in lists.values() for item in inner]):
                return True
        return False

    items = op.hyperparameters.items()
    return {k: deepcopy(v) if type(v) is list else v for k, v in items if is_simple(v)}


def representation(op: Any) -> Any:
    """What PennyLane's decomposition graph knows of an operator."""
    if isinstance(op, _OPERATOR2):
        return _graph.abstractify(op)
    return resource_rep(type(op), **op.resource_params)


def resource_arguments(rep: Any) -> Mapping[str, Any]:
    """The keywords that a rule's cost and condition take for a representation."""
    return rep.arguments if isinstance(rep, _OPERATOR2) else rep.params  # type: ignore[no-any-return,attr-defined]


def call_rule(rule: Callable[..., Any], op: Any) -> None:
    """Run a rule on an operator, with the arguments that this PennyLane version passes."""
    if isinstance(op, _OPERATOR2):
        rule(**op.arguments)  # type: ignore[attr-defined]
    elif _USES_RECONSTRUCTORS and type(op) not in GENERIC_CONTROLS:  # Those have none.
        keywords = module("decomposition.reconstruct").get_decomp_kwargs(op)
        rule(*op.data, wires=op.wires, **keywords)
    else:
        rule(*op.data, wires=op.wires, **op.hyperparameters)


def rule_lister(
    fixed: Mapping[str, Any], alternatives: Mapping[str, list[Any]]
) -> Callable[[Any], list[Any]]:
    """A function that lists the rules of a representation, symbolic ones included."""
    graph = DecompositionGraph([], {}, fixed_decomps=dict(fixed), alt_decomps=dict(alternatives))

    listed: dict[Hashable, list[Any]] = {}

    def rules(rep: Any) -> list[Any]:
        if _USES_RECONSTRUCTORS:
            reconstructs = _graph.decomps_use_reconstructor(rep.op_type, rep.params)
            # PennyLane makes the rules of an adjoint or a control anew for each number of wires.
            key = reconstructs, *_tower(rep.op_type, rep.params)
            if key not in listed:
                listed[key] = list(graph._get_decompositions(rep, reconstructs))
            return listed[key]
        if not hasattr(_rule, "_fix_decomp"):
            return list(graph._get_decompositions(rep))
        with _rule.local_decomps():  # Later versions keep the user's rules in the registry.
            for name, rule in fixed.items():
                _rule._fix_decomp(name, rule)
            for name, extra in alternatives.items():
                _rule.add_decomps(name, *extra)
            return list(graph._get_decompositions(rep))

    return rules


def _tower(cls: type, params: Mapping[str, Any]) -> Iterator[Hashable]:
    """The classes and exponents of an operator's modifiers, and the class of its base."""
    yield cls
    if issubclass(cls, (*ADJOINTS, *POWERS)) or cls in GENERIC_CONTROLS:
        yield repr(params.get("z"))
        yield from _tower(params["base_class"], params["base_params"])


def registered_rules() -> dict[str, list[Any]]:
    """The rules that PennyLane ships and those of `qml.add_decomps`, by operator name."""
    return {name: list(rules) for name, rules in _rule._decompositions_var.get().items() if rules}


@contextmanager
def registry_replaced(rules: Mapping[str, list[Any]]) -> Iterator[None]:
    """For a while, let these be the only registered rules."""
    with _rule.local_decomps():
        _rule._decompositions_var.get().clear()
        for name, registered in rules.items():
            _rule.add_decomps(name, *registered)
        yield


def rule_function(rule: Any) -> Callable[..., Any]:
    """The Python function that a `DecompositionRule` wraps."""
    return rule._impl  # type: ignore[no-any-return]


def is_pennylanes(rule: Any) -> bool:
    """Whether PennyLane wrote the rule's function, which may wrap a user's rule."""
    return str(getattr(rule._impl, "__module__", "")).startswith("pennylane.")


def innermost_rule(rule: Any) -> Any:
    """The rule itself, or the one that PennyLane wrapped to make its adjoint or control."""
    function = rule._impl
    if inspect.isfunction(function) and is_pennylanes(rule):
        for cell in function.__closure__ or ():
            if isinstance(cell.cell_contents, DecompositionRule):
                return innermost_rule(cell.cell_contents)
    return rule


def with_pipeline(qnode: Any, func: Callable[..., Any], transforms: list[Any]) -> Any:
    """A copy of a QNode with another quantum function and other transforms."""
    other = copy(qnode)
    other.func = func
    other._init_args = {**qnode._init_args, "func": func}
    other._compile_pipeline = type(qnode.compile_pipeline)(transforms)
    return other


def qnode_bound_by(function: Any) -> Any:
    """The QNode whose equation the function binds, as one that its pipeline is applied to does."""
    innermost = inspect.unwrap(function)
    binds = getattr(innermost, "func", None) is module("workflow._capture_qnode")._bind_qnode
    return innermost.args[0] if binds else None


def is_of(bound: Any, cls: type) -> bool:
    """Whether a `BoundTransform`'s transform is of a class."""
    return isinstance(bound._transform, cls)


def with_numbered_wires(qnode: Any) -> Any:
    """A copy of a QNode, on a copy of its device whose wires are labelled by their positions."""
    other, device = copy(qnode), copy(qnode.device)
    other.device, device._wires = device, Wires(range(len(device.wires)))
    if hasattr(device, "_wire_map"):  # Lightning's
        device._wire_map = None
    return other


def build_from_equation(primitive: Any, operands: Any, params: Mapping[str, Any]) -> Any:
    """The operator or measurement of an equation, whose wires may be run-time or allocated ones."""
    return _without_capture(primitive.impl, primitive.prim_type)(*operands, **params)


@cache
def _without_capture(build: Any, prim_type: str) -> Callable[..., Any]:
    """A copy of a primitive's implementation that works with capture off.

    PennyLane's calls `int` on each wire, and measures "all wires" as an empty `Wires`.
    """

    def label(wire: Any) -> Any:
        return wire if isinstance(wire, DynamicWire | jax.core.Tracer) else int(wire)

    if not (inspect.isfunction(build) and build.__module__.startswith("pennylane.")):
        return build  # type: ignore[no-any-return]
    names = {**build.__globals__, "int": label}
    if prim_type == "measurement":
        names["Wires"] = lambda labels: Wires(labels) or None
    spared = FunctionType(build.__code__, names, None, build.__defaults__, build.__closure__)
    spared.__kwdefaults__ = build.__kwdefaults__
    return spared


def before_autograph(file: str, line: int) -> tuple[str, int]:
    """The place in the user's source that autograph rewrote as this one, or else this one."""
    if "__autograph_generated_file" in file:
        transformer = module("capture.autograph.transformer").TRANSFORMER
        for factories in list(transformer._cache._cache.values()):
            for factory in factories.values():
                if origin := factory.source_map.get((file, line)):
                    return origin.loc.filename, origin.loc.lineno
    return file, line


def measurement_type(
    measurement: Any, n_wires: int | None, shots: int | None, device_wires: int
) -> tuple[tuple[int, ...], type]:
    """The shape and Python type of a measurement's result."""
    return measurement._abstract_eval(  # type: ignore[no-any-return]
        n_wires=n_wires, has_eigvals=False, shots=shots, num_device_wires=device_wires
    )


def measurement_name(measurement: Any) -> str:
    """The name of a measurement's statistic, such as `expval` or `density_matrix`."""
    name = str(measurement._shortname or type(measurement).__name__)
    if measurement._eigvals is not None:
        return f"{name} with eigenvalues"
    if name == "allcounts":
        return "counts"  # Catalyst always gives every outcome.
    return "density_matrix" if name == "state" and measurement.wires else name


def operator_classes() -> list[type]:
    """Every operator class that is defined, users' too."""
    found: dict[type, None] = dict.fromkeys([qml.operation.Operator, *_OPERATOR2])
    pending = list(found)
    while pending:
        children: list[type] = type.__subclasses__(pending.pop())
        fresh = [cls for cls in children if cls not in found]
        found.update(dict.fromkeys(fresh))
        pending += fresh
    return list(found)


def subroutine_names() -> set[str]:
    """The names of `qml.templates.Subroutine` objects, which have no class or registry."""
    subroutine = qml.templates.Subroutine
    return {item.name for item in gc.get_referrers(subroutine) if type(item) is subroutine}


def subroutine_arguments(subroutine: Any, args: Any, kwargs: Any) -> inspect.BoundArguments:
    """The arguments that a `Subroutine`'s definition gets for those of a call."""
    return subroutine._full_setup_inputs(*args, **kwargs)  # type: ignore[no-any-return]


def work_wires(rule: Any, arguments: Mapping[str, Any]) -> int:
    """How many wires a rule allocates."""
    try:
        return int(rule.get_work_wire_spec(**arguments).total)
    except TypeError:
        # The adjoint or control of a rule is handed its own arguments, and needs the base's.
        return work_wires(rule, arguments["base_params"])


def controlled_base(rep: Any) -> tuple[Any, int]:
    """What is under a generic control, and the number of controls, which is 0 for anything else."""
    if getattr(rep, "op_type", None) in GENERIC_CONTROLS:
        params = rep.params
        return (params["base_class"], params["base_params"]), params["num_control_wires"]
    return (rep.base, len(rep.control_wires)) if type(rep) in GENERIC_CONTROLS else (None, 0)


def live_rules() -> list[Any]:
    """Every rule object that exists, whether or not it is registered."""
    return [item for item in gc.get_referrers(DecompositionRule) if type(item) is DecompositionRule]


def graph_enabled() -> Any:
    """A context in which PennyLane's graph-based decomposition is on."""
    return module("decomposition.utils").toggle_graph_ctx(True)


@cache
def transform_module() -> Any:
    """The module that defines PennyLane's `BoundTransform`."""
    return inspect.getmodule(qml.transforms.core.BoundTransform)


def constructor_keywords(name: str, static: Mapping[str, Any]) -> dict[str, Any]:
    """What a gate that Catalyst runs needs beside its parameters and wires."""
    if name == "PauliRot":
        return {"pauli_word": static["pauli_word"]}
    if name == "PCPhase":
        return {"dim": static["dim"] if "dim" in static else static["dimension"][0]}
    return {}
