"""Writes a laid-out IR module, or a set of bodies, as an MLIR module for Catalyst's compiler."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from peval.backends.mlir.functions import Function, parameter_type
from peval.backends.mlir.syntax import REGISTER, identifier, listed, quoted, types_of
from peval.core._jax import physical_aval
from peval.core.errors import Code, PevalError
from peval.core.limits import Limits
from peval.core.values import Unknown
from peval.counting.gates import GateCounter, by_id
from peval.counting.qubits import Allocations
from peval.ir.classical_code import index
from peval.ir.inline import inline
from peval.ir.nodes import Block, Body, Call, DeviceSettings, Kernel, Module, Readout
from peval.ir.op_id import attribute_text
from peval.ir.walk import calls, nested, takes_allocated

_INTERNAL = "llvm.linkage = #llvm.linkage<internal>"
_MODULE = '!transform.op<"builtin.module">'
_RUNTIME = [
    *("func.func @setup() {", "  quantum.init", "  return", "}"),
    *("func.func @teardown() {", "  quantum.finalize", "  return", "}"),
]


def entry_point(module: Module) -> tuple[str, list[Any]]:
    """The name of the function that runs the program, and the abstract values of its results."""
    return f"jit_{identifier(module.name)}", [physical_aval(v.aval) for v in module.main.results]


def to_mlir(module: Module, settings_of: Callable[[Kernel], DeviceSettings]) -> str:
    """The text of a module that has been laid out."""
    unit = _Unit(settings_of, Counter())
    head = f"public @{entry_point(module)[0]}"
    main = unit.classical(head, module.main, "llvm.emit_c_interface")
    return _text(identifier(module.name), [*main, *unit.lines, *_RUNTIME])


def rules_to_mlir(bodies: Sequence[Body]) -> str:
    """A module with a function for each body, and for those that they call."""
    unit = _Unit(None, Counter(), visibility="public")
    # A function takes wires of the device's register, so a call on an allocated wire is inlined.
    every = Block((), [Call(body, body.params, body.wires) for body in bodies])
    for call in calls(inline(every, lambda call: not takes_allocated(call), Limits()).code):
        unit.rule(call.body)
    return _text("rules", unit.lines)


def _text(name: str, lines: Sequence[str]) -> str:
    return "\n".join(_enclosed(f"module @{name} {{", lines)) + "\n"


def _enclosed(opening: str, lines: Sequence[str]) -> list[str]:
    return [opening, *(f"  {line}" for line in lines), "}"]


class _Unit:
    """The functions of one module. A QNode with passes has a module to itself."""

    def __init__(
        self,
        settings_of: Callable[[Kernel], DeviceSettings] | None,
        used: Counter[str],
        visibility: str = "private",
    ) -> None:
        self.lines: list[str] = []
        self._settings_of = settings_of
        self._used = used
        self._visibility = visibility
        self._rules: dict[Body, str] = {}
        self._counting = GateCounter()
        self._allocations = Allocations()

    def unique(self, name: str) -> str:
        name = identifier(name)
        self._used[name] += 1
        return f"{name}_{self._used[name] - 1}"

    def add(self, lines: Sequence[str]) -> None:
        self.lines += lines

    def function(self, name: str, block: Block) -> str:
        symbol = self.unique(name)
        self.add(self.classical(f"private @{symbol}", block, _INTERNAL))
        return symbol

    def classical(
        self,
        head: str,
        block: Block,
        attributes: str,
        device: tuple[Kernel, DeviceSettings] | None = None,
    ) -> list[str]:
        """A function of tensors. With `device`, it opens that device around its code."""
        function = Function(self)
        writer, qubits = function.writer, function.qubits
        names = [writer.fresh("arg") for _ in block.inputs]
        writer.bind(block.inputs, names)
        if device:
            kernel, settings = device
            shots = writer.scalar(kernel.shots or index(0), "i64")
            described = listed(
                map(quoted, (settings.shared_object, settings.device, settings.keywords))
            )
            writer.line(f"quantum.device shots({shots}) [{described}]")
            qubits.allocate(None, len(kernel.labels))
        function.code(block.code)
        returned, types = listed(writer.tensors(block.results)), listed(types_of(block.results))
        if device:
            for key in reversed(list(qubits.registers)):
                qubits.release(key)
            writer.line("quantum.device_release")
        writer.line(f"return {returned} : {types}" if types else "return")
        parameters = listed(map("{}: {}".format, names, types_of(block.inputs)))
        opening = f"func.func {head}({parameters}) -> ({types}) attributes {{{attributes}}} {{"
        return [opening, *writer.lines(), "}"]

    def kernel(self, kernel: Kernel, free: Sequence[Unknown]) -> str:
        """Define a QNode's function, and give the text of a call to it, up to the operands."""
        assert self._settings_of is not None
        settings, symbol = self._settings_of(kernel), self.unique(kernel.name)
        _check_shapes(kernel)
        unit = _Unit(self._settings_of, self._used) if settings.passes else self
        head = f"{'public' if settings.passes else 'private'} @{symbol}"
        attributes = f"diff_method = {quoted(settings.diff_method)}, {_INTERNAL}, quantum.node"
        block = Block(tuple(free), kernel.block.code, kernel.block.results)
        unit.add(unit.classical(head, block, attributes, (kernel, settings)))
        if not settings.passes:
            return f"func.call @{symbol}"
        self.add(_enclosed(f"module @module_{symbol} {{", _schedule(settings) + unit.lines))
        return f"catalyst.launch_kernel @module_{symbol}::@{symbol}"

    def rule(self, body: Body) -> str:
        """A function that takes the register, the run-time parameters and the wires' indices."""
        if body not in self._rules:
            symbol = self._rules[body] = self.unique(body.name)
            function = Function(self)
            writer, qubits = function.writer, function.qubits
            qubits.registers[None] = writer.fresh("r")
            parameters = [f"{qubits.registers[None]}: {REGISTER}"]
            for variable in (*body.params, *body.wires):
                name, type_ = writer.fresh("arg"), parameter_type(variable)
                parameters.append(f"{name}: {type_}")
                if type_.startswith("tensor"):
                    writer.bind([variable], [name])
                else:
                    writer.bind_scalar(variable, name)
            function.code(body.code)
            qubits.put_back()
            writer.line(f"return {qubits.registers[None]} : {REGISTER}")
            head = f"func.func {self._visibility} @{symbol}({listed(parameters)}) -> {REGISTER}"
            self.add([f"{head} attributes {{{self._attributes(body)}}} {{", *writer.lines(), "}"])
        return self._rules[body]

    def _attributes(self, body: Body) -> str:
        """The counts are upper bounds. One that depends on a parameter is left out."""
        counts = by_id(self._counting.body(body).upper, "named")
        operations = {_key(name): n for name, n in counts.items() if isinstance(n, int)}
        allocated = self._allocations.peak(body.code)
        sizes = {"num_alloc_qubits": allocated, "num_arg_qubits": 0, "num_qubits": allocated}
        numbers = [f"{name} = {n} : i64" for name, n in sizes.items() if isinstance(n, int)]
        entries = listed(f"{name} = {count} : i64" for name, count in operations.items())
        resources = listed(["measurements = {}", *numbers, f"operations = {{{entries}}}"])
        # With borrowed wires, it does not have the signature of its operator's rules.
        target = str(body.decision.kind.id) if body.decision and not body.borrowed else body.name
        return f"{_INTERNAL}, target_gate = {quoted(target)}, resources = {{{resources}}}"


def _key(name: str) -> str:
    return name if name.isascii() and name.isalpha() else quoted(name)


def _check_shapes(kernel: Kernel) -> None:
    names = {i.statistic.name for i in nested(kernel.block.code) if isinstance(i, Readout)}
    if isinstance(kernel.shots, Unknown) and "sample" in names:
        message = "The shape of the samples depends on a run-time number of shots."
        raise PevalError(Code.UNSUPPORTED, message, "List it in static_argnums.", kernel.site)


def _schedule(settings: DeviceSettings) -> list[str]:
    steps = [
        f"%m{n + 1} = transform.apply_registered_pass {quoted(name)}{_options(name, options)} "
        f"to %m{n} : ({_MODULE}) -> {_MODULE}"
        for n, (name, options) in enumerate(settings.passes)
    ]
    opening = f"transform.named_sequence @__transform_main(%m0: {_MODULE}) {{"
    sequence = _enclosed(opening, [*steps, "transform.yield"])
    return _enclosed("module attributes {transform.with_named_sequence} {", sequence)


def _options(name: str, options: Mapping[str, Any]) -> str:
    texts = {key: attribute_text(value) for key, value in options.items() if value is not None}
    for key, text in texts.items():
        if text is None:
            message = f"The option {key} of the pass {name} is {options[key]!r}."
            raise PevalError(Code.UNSUPPORTED, message, "Compile the function with peval.qjit.")
    entries = listed(f"{quoted(key)} = {text}" for key, text in texts.items())
    return f" with options = {{{entries}}}" if texts else ""
