"""An expansion as the JSON text of an entry's payload, and back.

Values, producers and kinds are written once each, in tables, and instructions give their positions.
A callee is a position in `below`, which lists the keys of other entries.
"""

import json
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from jax.core import ShapedArray

from peval.arithmetic.tables import ProductTable
from peval.cache.json_values import (
    JsonValues,
    NotStorable,
    read_array,
    read_dtype,
    write_array,
    write_dtype,
)
from peval.core._jax import PRIMITIVES
from peval.core.errors import Code, PevalError
from peval.core.primitives import FIRST_ORDER
from peval.core.values import Cause, Compute, Known, Partial, Source, Unknown
from peval.decomposition.requests import Assumptions, Expansion
from peval.ir.nodes import (
    Allocate,
    Block,
    Body,
    Branch,
    Call,
    Decision,
    Fanout,
    Gate,
    Instruction,
    Loop,
    Measure,
    Origin,
    Release,
    While,
)
from peval.ir.walk import nested

UNREADABLE = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)
"""What reading raises for a payload that names what is not here, or that peval did not write."""


def write_payload(
    expansion: Expansion | None,
    failed: bool,
    no_route: PevalError | None,
    below: Sequence[tuple[str, int]],
    callees: Mapping[Body, int],
    encoding: JsonValues,
) -> str:
    """An outcome as JSON text. `below` has the key and use count of each request under it."""
    payload: dict[str, Any] = {"below": below, "outcome": "failed" if failed else "reads labels"}
    if no_route is not None:
        payload["no route"] = no_route.message, no_route.fix, no_route.chain
    if expansion is not None:
        assumptions = expansion.assumptions
        avoid = sorted(map(encoding.write, assumptions.avoid), key=repr)
        assumed = [avoid, assumptions.compares, assumptions.sensitive]
        payload |= {"outcome": "kept", "needs": assumed}
        if expansion.body is not None:
            payload |= {"outcome": "body", **_Writer(encoding, callees).body(expansion.body)}
    return json.dumps(payload, separators=(",", ":"))


def read_expansion(
    payload: Mapping[str, Any], callees: Sequence[Body | None], encoding: JsonValues
) -> Expansion | None:
    """The expansion of a parsed payload, given the body of each entry in its `below`."""
    if payload["outcome"] in ("failed", "reads labels"):
        return None
    avoid, compares, sensitive = payload["needs"]
    assumptions = Assumptions(set(map(encoding.read, avoid)), compares, sensitive)
    body = None if payload["outcome"] == "kept" else _Reader(payload, callees, encoding).body()
    return Expansion(body, assumptions)


def read_error(payload: Mapping[str, Any]) -> PevalError | None:
    """The "no route" error in a parsed payload, if it has one."""
    if "no route" not in payload:
        return None
    message, fix, chain = payload["no route"]
    return PevalError(Code.NO_ROUTE, str(message), str(fix), chain=tuple(map(str, chain)))


class _Table:
    def __init__(self) -> None:
        self.items: list[Any] = []
        self._positions: dict[tuple[type, Any], int] = {}

    def position(self, item: Any) -> int:
        key = type(item), item  # The labels 1 and True are equal.
        if key not in self._positions:
            self._positions[key] = len(self.items)
            self.items.append(item)
        return self._positions[key]


class _Writer:
    def __init__(self, encoding: JsonValues, callees: Mapping[Body, int]) -> None:
        self._encoding = encoding
        self._callees = callees
        self._values, self._producers, self._kinds = _Table(), _Table(), _Table()

    def body(self, body: Body) -> dict[str, Any]:
        decision = body.decision
        assert decision is not None
        head = {
            "name": body.name,
            "inputs": [self._all(body.params), self._all(body.wires)],
            "code": [self._instruction(instruction) for instruction in body.code],
            "decision": [
                self._kinds.position(decision.kind),
                self._all(decision.values),
                decision.rule,
                self._encoding.write(float(decision.error)),
                decision.notes,
            ],
            "labels": [[position, *self._all([label])] for position, label in decision.labels],
        }
        # Only a rule that decomposes its own code leaves origins in a body.
        steps = enumerate(getattr(step, "origin", None) for step in nested(body.code))
        if paths := [[position, origin.names] for position, origin in steps if origin]:
            head["paths"] = paths
        values: list[Any] = []
        producers: list[Any] = []
        # Each table adds to the other, and a loop's carry depends on itself.
        while len(values) < len(self._values.items) or len(producers) < len(self._producers.items):
            values += map(self._value, self._values.items[len(values) :])
            producers += map(self._producer, self._producers.items[len(producers) :])
        kinds = list(map(self._encoding.write_kind, self._kinds.items))
        return {**head, "values": values, "origins": producers, "kinds": kinds}

    def _all(self, values: Iterable[Any]) -> list[int]:
        return list(map(self._values.position, values))

    def _block(self, block: Block) -> list[Any]:
        code = [self._instruction(instruction) for instruction in block.code]
        return [self._all(block.inputs), code, self._all(block.results)]

    def _instruction(self, instruction: Instruction) -> list[Any]:
        each = self._all
        match instruction:
            case Gate(kind, params, wires):
                return ["gate", self._kinds.position(kind), each(params), each(wires)]
            case Call(body, params, wires) if body in self._callees:
                return ["call", self._callees[body], each(params), each(wires)]
            case Compute():
                return ["compute", self._producers.position(instruction)]
            case Measure() if instruction.plane:
                raise NotStorable("a measurement in a plane")
            case Measure(wires, outputs, reset, postselect, word):
                settings = self._encoding.write((reset, postselect, word))
                return ["measure", each(wires), each(outputs), settings]
            case Allocate(outputs, state, restored):
                return ["allocate", each(outputs), state, bool(restored)]
            case Release(wires):
                return ["release", each(wires)]
            case Loop(start, stop, step, carries, block, outputs):
                limits = each((start, stop, step))
                return ["loop", limits, each(carries), self._block(block), each(outputs)]
            case While(carries, test, block, outputs):
                return ["while", each(carries), *map(self._block, (test, block)), each(outputs)]
            case Branch(selector, arms, outputs):
                return ["branch", *each([selector]), list(map(self._block, arms)), each(outputs)]
            case Fanout(table, masks, params, wires, block):
                data = self._encoding.write((table, masks))
                return ["fanout", data, each(params), each(wires), self._block(block)]
        raise NotStorable("a decomposition or a QNode of its own")

    def _value(self, value: Any) -> Any:
        if not isinstance(value, Unknown):
            return self._encoding.write(value)
        aval = value.aval
        known = (value.values, value.mask) if isinstance(value, Partial) else ()
        producer = self._producers.position(value.producer)
        head = ["variable", write_dtype(aval.dtype), aval.shape, aval.weak_type, producer]
        return head + list(map(write_array, known))

    def _producer(self, producer: Compute | Cause) -> list[Any]:
        inputs = self._all(producer.inputs)
        if isinstance(producer, Cause):
            if producer.source is Source.LIMIT:
                raise NotStorable(f"a value that the limit {producer.name} kept unknown")
            domain = self._encoding.write(producer.domain)
            return ["cause", producer.source, producer.name, inputs, domain]
        name = producer.primitive.name
        if type(producer) is not Compute or producer.primitive not in FIRST_ORDER:
            raise NotStorable(f"the run-time operation {name}")
        try:
            params = {key: self._encoding.write(value) for key, value in producer.params.items()}
        except NotStorable:
            raise NotStorable(f"the run-time operation {name}") from None
        return ["compute", name, params, inputs, self._all(producer.outputs)]


_UNSET: Any = None


class _Reader:
    def __init__(
        self, payload: Mapping[str, Any], callees: Sequence[Body | None], encoding: JsonValues
    ) -> None:
        self._payload = payload
        self._callees = callees
        self._encoding = encoding
        self._kinds = list(map(encoding.read_kind, payload["kinds"]))
        self._variables: list[tuple[Unknown, int]] = []
        values = [self._value(v) if type(v) is list else v for v in payload["values"]]
        self._at: Callable[[int], Any] = values.__getitem__
        self._producers = list(map(self._producer, payload["origins"]))
        for variable, producer in self._variables:
            variable.producer = self._producers[producer]

    def body(self) -> Body:
        kind, values, rule, error, notes = self._payload["decision"]
        error, notes = self._encoding.read(error), tuple(map(str, notes))
        decision = Decision(self._kinds[kind], self._all(values), str(rule), error, notes)
        decision.labels = tuple((int(i), self._at(w)) for i, w in self._payload.get("labels", ()))
        params, wires = map(self._all, self._payload["inputs"])
        code = self._code(self._payload["code"])
        paths = dict(self._payload.get("paths", ()))
        for position, step in enumerate(nested(code) if paths else ()):
            if position in paths and isinstance(step, Gate | Call | Measure):
                operator, *path = map(str, paths[position])
                step.origin = Origin(operator, None, tuple(path))
        return Body(str(self._payload["name"]), params, wires, code, decision)

    def _all(self, positions: Iterable[int]) -> Any:
        return tuple(map(self._at, positions))

    def _value(self, data: list[Any]) -> Known | Unknown | Hashable:
        if data[0] != "variable":
            return self._encoding.read(data)  # type: ignore[no-any-return]
        _, dtype, shape, weak, producer, *known = data
        aval = _type(dtype, tuple(shape), bool(weak))
        arrays = [read_array(*array) for array in known]
        variable = Partial(aval, _UNSET, *arrays) if arrays else Unknown(aval, _UNSET)
        self._variables.append((variable, producer))
        return variable

    def _producer(self, data: list[Any]) -> Compute | Cause:
        match data:
            case ["cause", source, name, inputs, domain]:
                domain = self._encoding.read(domain)
                return Cause(Source(source), name, None, self._all(inputs), domain)
            case ["compute", name, params, inputs, outputs] if PRIMITIVES[name] in FIRST_ORDER:
                params = {key: self._encoding.read(value) for key, value in params.items()}
                inputs, outputs = self._all(inputs), self._all(outputs)
                return Compute(PRIMITIVES[name], params, inputs, outputs, True)
        raise ValueError("an unknown origin")

    def _block(self, data: list[Any]) -> Block:
        inputs, code, results = data
        return Block(self._all(inputs), self._code(code), self._all(results))

    def _code(self, code: list[Any]) -> list[Instruction]:
        kinds, at = self._kinds, self._at
        return [
            Gate(kinds[i[1]], tuple(map(at, i[2])), tuple(map(at, i[3])))
            if i[0] == "gate"
            else self._instruction(i)
            for i in code
        ]

    def _instruction(self, data: list[Any]) -> Instruction:
        each = self._all
        match data:
            case ["call", callee, params, wires] if body := self._callees[callee]:
                return Call(body, each(params), each(wires))
            case ["compute", at] if isinstance(compute := self._producers[at], Compute):
                return compute
            case ["measure", wires, outputs, settings]:
                return Measure(each(wires), each(outputs), *self._encoding.read(settings))
            case ["allocate", outputs, state, restored]:
                return Allocate(each(outputs), state, restored)
            case ["release", wires]:
                return Release(each(wires))
            case ["loop", limits, carries, block, outputs]:
                start, stop, step = each(limits)
                return Loop(start, stop, step, each(carries), self._block(block), each(outputs))
            case ["while", carries, test, block, outputs]:
                return While(each(carries), self._block(test), self._block(block), each(outputs))
            case ["branch", selector, arms, outputs]:
                return Branch(self._at(selector), tuple(map(self._block, arms)), each(outputs))
            case ["fanout", data, params, wires, block]:
                table, masks = self._encoding.read(data)
                if type(table) is ProductTable:
                    return Fanout(table, masks, each(params), each(wires), self._block(block))
        raise ValueError("an unknown instruction")


@lru_cache(maxsize=1024)
def _type(dtype: str, shape: tuple[int, ...], weak: bool) -> ShapedArray:
    return ShapedArray(shape, read_dtype(dtype), weak_type=weak)
