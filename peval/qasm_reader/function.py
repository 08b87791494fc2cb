"""`from_qasm`: an OpenQASM program as a quantum function."""

import inspect
import keyword
import os
from collections.abc import Callable, Hashable, Iterable
from importlib import import_module
from typing import TYPE_CHECKING, Any

import pennylane as qml

from peval.capture.operator_queue import active
from peval.core.errors import Code, PevalError
from peval.core.recursion import deep_recursion
from peval.introspection.source_lines import standing_for
from peval.progress.stages import stage
from peval.qasm_reader.boundary import Outputs, argument_type, as_input, as_result, check_captured
from peval.qasm_reader.classical.data import plain
from peval.qasm_reader.classical.values import Value
from peval.qasm_reader.errors import counted
from peval.qasm_reader.machines.machine import Machine
from peval.qasm_reader.machines.rolled import Rolled
from peval.qasm_reader.machines.stepwise import Stepwise

if TYPE_CHECKING:
    from peval.qasm_reader.circuit import Circuit


def from_qasm(
    source: str | os.PathLike[str], *, wires: Iterable[Hashable] | None = None
) -> Callable[..., Any]:
    """Read OpenQASM 2 or 3, as text or from a path, and give a quantum function.

        adder = peval.from_qasm("adder.qasm")
        print(peval.specialize(adder, gate_set={"H", "T", "CNOT"}, optimize=True).resources())

    The function takes the program's inputs. It returns a dict of its outputs or, if it declares
    none, of its bits. The qubits are wires 0, 1, 2... in order of declaration, or else `wires`.
    """
    _require_parser()
    from peval.qasm_reader.circuit import Circuit
    from peval.qasm_reader.text.sources import load

    with stage("reading OpenQASM"), deep_recursion():
        circuit = Circuit.of(load(source))
    return QasmFunction(circuit, None if wires is None else _labels(wires, circuit.width))


def _require_parser() -> None:
    try:
        import_module("openqasm3.parser")
    except ImportError as error:
        message = f"Reading OpenQASM needs its reference parser, which did not load: {error}."
        fix = (
            "Run `pip install 'openqasm3[parser]>=1.0.2,<1.1'`, or install peval with its extra "
            "`qasm`."
        )
        raise PevalError(Code.MISSING_DEPENDENCY, message, fix) from error


def _labels(wires: Iterable[Hashable], width: int) -> tuple[Hashable, ...]:
    labels = tuple(map(plain, wires))
    if len(labels) != width or len(set(labels)) != width:
        message = (
            f"The program has {counted(width, 'qubit')}, and `wires` has "
            f"{counted(len(set(labels)), 'different label')} among {len(labels)}."
        )
        raise PevalError(Code.BAD_WIRES, message, "Give one label for each qubit.")
    return labels


class QasmFunction:
    """A quantum function that runs a program. Its attributes tell peval what the file declares."""

    autograph_info__ = None  # Autograph must not rewrite the interpreter.

    def __init__(
        self, circuit: "Circuit", labels: tuple[Hashable, ...] | None, gives_state: bool = False
    ) -> None:
        self._circuit = circuit
        self._labels = labels
        self._gives_state = gives_state
        self.__name__ = circuit.source.name
        self._inputs = _parameter_names(circuit.inputs)
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        self.__signature__ = inspect.Signature([inspect.Parameter(n, kind) for n in self._inputs])

    def __repr__(self) -> str:
        return f"<OpenQASM function {self.__name__}{self.__signature__}>"

    @property
    def declared_wires(self) -> tuple[Hashable, ...]:
        return tuple(range(self._circuit.width)) if self._labels is None else self._labels

    @property
    def argument_sites(self) -> dict[str, Any]:
        return {ours: self._circuit.sites[name] for ours, name in self._inputs.items()}

    @property
    def argument_types(self) -> list[Any]:
        return list(map(argument_type, self._circuit.inputs.values()))

    @property
    def has_outputs(self) -> bool:
        return bool(self._circuit.outputs)

    def giving_state(self) -> "QasmFunction":
        """The same circuit, which returns the final state in place of its outputs."""
        return QasmFunction(self._circuit, self._labels, gives_state=True)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        circuit, inputs = self._circuit, self._bound(args, kwargs)
        with deep_recursion():
            machine, findings = self._machine(), circuit.findings
            known = {name: value for name, value in inputs.items() if value.is_known}
            if known and isinstance(machine, Rolled):
                findings = circuit.check(known)
            outputs = circuit.run(machine, inputs, findings)
            if self._gives_state:
                return qml.state()
            for name, value in outputs.items() if isinstance(machine, Rolled) else ():
                with standing_for(circuit.sites[name]):
                    check_captured(name, value)
            return Outputs({name: as_result(value) for name, value in outputs.items()}) or None

    def check(self, *args: Any) -> None:
        """Raise the error, with its line, that these values would lead to at run time."""
        with deep_recursion():
            self._circuit.check(self._bound(args, {}))

    def _bound(self, args: Any, kwargs: Any) -> dict[str, Value]:
        circuit = self._circuit
        try:
            given = self.__signature__.bind(*args, **kwargs).arguments
        except TypeError as error:
            message = f"{self.__name__}{self.__signature__} cannot take these arguments: {error}."
            raise PevalError(Code.BAD_ARGUMENT, message, "Give a value for each input.") from None
        inputs = {}
        for ours, name in self._inputs.items():
            with standing_for(site := circuit.sites[name]):
                inputs[name] = as_input(name, circuit.inputs[name], given[ours], site)
        return inputs

    def _machine(self) -> Machine:
        is_captured = active.get() is not None or qml.capture.enabled() or qml.compiler.active()
        return (Rolled if is_captured else Stepwise)(self._labels)


def _parameter_names(inputs: Iterable[str]) -> dict[str, str]:
    """Each input by its name in Python, which has `_` after it if it is a keyword there."""
    names: dict[str, str] = {}
    for position, name in enumerate(inputs):
        ours = name if name.isidentifier() else f"input{position}"
        while keyword.iskeyword(ours) or ours in names or (ours != name and ours in inputs):
            ours += "_"
        names[ours] = name
    return names
