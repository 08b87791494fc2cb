"""A whole OpenQASM text, from a circuit whose gates are all standard or defined."""

from collections.abc import Iterator, Mapping

from peval.backends.qasm.bodies import with_definable_bodies, with_shared_bodies_only
from peval.backends.qasm.circuit import Circuit
from peval.backends.qasm.flatten import flattened
from peval.backends.qasm.outputs import with_measured_outputs_only
from peval.backends.qasm.register import check_loop_wires
from peval.backends.qasm.syntax import REGISTER, Names, comment
from peval.backends.qasm.version2 import write_version_2
from peval.backends.qasm.version3 import write_version_3
from peval.backends.qasm.writer import Text
from peval.core.limits import Limits
from peval.ir.nodes import Block, Kind

_HEADERS = {
    2: ["OPENQASM 2.0;", 'include "qelib1.inc";'],
    3: ["OPENQASM 3.0;", 'include "stdgates.inc";'],
}


def to_text(
    circuit: Circuit, defined: Mapping[Kind, Block], version: int, is_flat: bool, limits: Limits
) -> str:
    """Wires must be positions in the register. `defined` is as in `Text`."""
    main = circuit.module.main
    if is_flat:
        circuit = with_measured_outputs_only(circuit.with_main(flattened(main, limits)))
    else:
        main = with_shared_bodies_only(with_definable_bodies(main, limits), limits)
        check_loop_wires(main.code, len(circuit.labels))
        circuit = circuit.with_main(main)
    text = Text(version, limits, len(circuit.labels), defined, Names(version))
    if version == 2:
        declarations, statements = write_version_2(circuit, text)
    else:
        declarations, statements = write_version_3(circuit, text, is_flat)
    header = [*_HEADERS[version], *map(comment, _remarks(circuit))]
    parts = header, text.definitions, declarations, statements
    return "\n\n".join("\n".join(lines) for lines in parts if lines) + "\n"


def _remarks(circuit: Circuit) -> Iterator[str]:
    if circuit.labels != tuple(range(len(circuit.labels))):
        for position, label in enumerate(circuit.labels):
            yield f"{REGISTER}[{position}] is the wire {label!r}."
    yield from circuit.remarks
