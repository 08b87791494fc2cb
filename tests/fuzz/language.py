"""The description of a program. Each part gives its PennyLane source, and runs as the oracle.

Angles, integers and wires are Python expressions. The oracle evaluates them with numpy in place of
`jax.numpy`. It sends its steps to `out`, which is a machine, or a list under an adjoint or control.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from tests.fuzz.state import Step, inverse, under_control

HELPERS = {
    "pick": """def pick(wires, k):
    return (wires if isinstance(k, int) else jnp.array(wires))[k % len(wires)]
""",
    "as_operator": """def as_operator(function):
    custom = type(f"Custom{id(function)}", (qml.operation.Operation,), {"resource_params": {}})
    qml.add_decomps(custom, qml.register_resources({qml.RZ: 1}, function, exact=False))
    return custom
""",
}
"""The source of functions that a program may call."""


def names_for(**arguments):
    return {"jnp": np, "np": np, "pick": lambda wires, k: wires[k % len(wires)], **arguments}


def evaluate(expressions, names):
    return tuple(eval(expression, names) for expression in expressions)


def listed(expressions):
    return f"[{', '.join(expressions)}]"


def block_source(block):
    return [line for statement in block for line in statement.source()] or ["pass"]


def run_block(block, names, out):
    for statement in block:
        statement.run(names, out)
    return out


def _indented(lines):
    return [f"    {line}" for line in lines]


def _with_one_changed(items, changes):
    for position, item in enumerate(items):
        for changed in changes(item):
            yield (*items[:position], changed, *items[position + 1 :])


def smaller_blocks(block):
    """Blocks that are one step simpler, for shrinking. Some may use a name that is gone."""
    for position in range(len(block)):
        yield block[:position] + block[position + 1 :]
    for position, statement in enumerate(block):
        for body in getattr(statement, "bodies", ()):
            yield block[:position] + body + block[position + 1 :]
    yield from _with_one_changed(block, lambda statement: statement.smaller())


class Operator:
    def source(self):
        return [str(self)]

    def run(self, names, out):
        out.extend(self.steps(names))


@dataclass(frozen=True)
class Gate(Operator):
    """`text` has a `{}` for each angle, and `matrix` takes their values."""

    text: str
    wires: list[str]
    matrix: Callable
    angles: tuple[str, ...] = ()

    def __str__(self):
        return self.text.format(*self.angles)

    def steps(self, names):
        return [Step(self.matrix(*evaluate(self.angles, names)), evaluate(self.wires, names))]

    def smaller(self):
        for angles in _with_one_changed(self.angles, lambda angle: {"0.7"} - {angle}):
            yield replace(self, angles=angles)


@dataclass(frozen=True)
class Composite(Operator):
    """`text` has a `{}` for each part, and `combine` takes the names and each part's steps."""

    text: str
    parts: tuple[Operator, ...]
    combine: Callable

    def __str__(self):
        return self.text.format(*self.parts)

    def steps(self, names):
        return self.combine(names, *(part.steps(names) for part in self.parts))

    def smaller(self):
        yield from self.parts
        for parts in _with_one_changed(self.parts, lambda part: part.smaller()):
            yield replace(self, parts=parts)


@dataclass(frozen=True)
class Measure:
    name: str
    wire: str
    reset: bool

    def source(self):
        return [f"{self.name} = qml.measure({self.wire}, reset={self.reset})"]

    def run(self, names, out):
        names[self.name] = out.measure(eval(self.wire, names), self.reset)

    def smaller(self):
        return ()


@dataclass(frozen=True)
class Nest:
    """A statement that holds blocks."""

    name: str
    bodies: tuple[tuple, ...]

    def smaller(self):
        for bodies in _with_one_changed(self.bodies, smaller_blocks):
            yield replace(self, bodies=bodies)

    def function(self, arguments="", last=(), arm=0):
        head = f"def {self.name}{'_' * arm}({arguments}):"
        return [head, *_indented([*block_source(self.bodies[arm]), *last])]


@dataclass(frozen=True)
class For(Nest):
    index: str
    bounds: tuple[str, str, str]
    carry: tuple[str, str, str] | None
    """Its name, its first value and its next value."""

    def source(self):
        head = f"@qml.for_loop({', '.join(self.bounds)})"
        if not self.carry:
            return [head, *self.function(self.index), f"{self.name}()"]
        carry, first, following = self.carry
        function = self.function(f"{self.index}, {carry}", [f"return {following}"])
        return [head, *function, f"{carry} = {self.name}({first})"]

    def run(self, names, out):
        carry, first, following = self.carry or ("_", "0", "0")
        names[carry] = eval(first, names)
        for index in range(*evaluate(self.bounds, names)):
            inner = {**names, self.index: index}
            run_block(self.bodies[0], inner, out)
            names[carry] = eval(following, inner)


@dataclass(frozen=True)
class While(Nest):
    test: str
    carry: tuple[str, str, str]

    def source(self):
        carry, first, following = self.carry
        head = f"@qml.while_loop(lambda {carry}: {self.test})"
        function = self.function(carry, [f"return {following}"])
        return [head, *function, f"{carry} = {self.name}({first})"]

    def run(self, names, out):
        carry, first, following = self.carry
        names[carry] = eval(first, names)
        while eval(self.test, names):
            run_block(self.bodies[0], dict(names), out)
            names[carry] = eval(following, names)


@dataclass(frozen=True)
class If(Nest):
    tests: tuple[str, ...]
    """One for each body, but for a last one that runs otherwise."""
    results: tuple[str, ...] = ()
    """An angle for each body to return, or none."""

    def source(self):
        arms = [self.name + "_" * arm for arm in range(len(self.bodies))]
        arguments = [self.tests[0], arms[0], *arms[len(self.tests) :]]
        if others := [f"({test}, {arm})" for test, arm in zip(self.tests, arms, strict=False)][1:]:
            arguments.append(f"elifs={listed(others)}")
        functions = [line for arm in range(len(arms)) for line in self._arm(arm)]
        assignment = f"{self.name}_result = " if self.results else ""
        return [*functions, f"{assignment}qml.cond({', '.join(arguments)})()"]

    def _arm(self, arm):
        return self.function("", [f"return {self.results[arm]}"] if self.results else [], arm)

    def run(self, names, out):
        arm = [*map(bool, evaluate(self.tests, names)), True].index(True)
        if arm < len(self.bodies):
            run_block(self.bodies[arm], dict(names), out)
        if self.results:
            names[f"{self.name}_result"] = eval(self.results[arm], names)


@dataclass(frozen=True)
class Inverted(Nest):
    def source(self):
        return [*self.function(), f"qml.adjoint({self.name})()"]

    def run(self, names, out):
        out.extend(inverse(run_block(self.bodies[0], dict(names), [])))


@dataclass(frozen=True)
class Controlled(Nest):
    wires: list[str]
    values: list[str]
    keywords: str

    def source(self):
        arguments = f"{self.name}, {listed(self.wires)}, {listed(self.values)}{self.keywords}"
        return [*self.function(), f"qml.ctrl({arguments})()"]

    def run(self, names, out):
        steps = run_block(self.bodies[0], dict(names), [])
        out.extend(under_control(steps, evaluate(self.wires, names), evaluate(self.values, names)))


@dataclass(frozen=True)
class Transformed(Nest):
    """A function under a transform, which must not change what it does."""

    transform: str
    """It has a `{}` for the function."""

    def source(self):
        return [*self.function(), f"{self.transform.format(self.name)}()"]

    def run(self, names, out):
        run_block(self.bodies[0], dict(names), out)


@dataclass(frozen=True)
class Routine(Nest):
    """A function of an angle and of wires, which is used several times."""

    wrapper: str
    """It has a `{}` for the function."""
    calls: tuple[tuple[str, list[str], bool], ...]
    """The angle, the wires, and whether it is the adjoint."""

    def source(self):
        lines = self.function(f"{self.name}_angle, wires")
        lines.append(f"{self.name} = {self.wrapper.format(self.name)}")
        for angle, wires, is_inverted in self.calls:
            function = f"qml.adjoint({self.name})" if is_inverted else self.name
            lines.append(f"{function}({angle}, {listed(wires)})")
        return lines

    def run(self, names, out):
        for angle, wires, is_inverted in self.calls:
            given = {f"{self.name}_angle": eval(angle, names), "wires": evaluate(wires, names)}
            steps = run_block(self.bodies[0], names | given, [])
            out.extend(inverse(steps) if is_inverted else steps)

    def smaller(self):
        yield from super().smaller()
        for position in range(len(self.calls)):
            yield replace(self, calls=self.calls[:position] + self.calls[position + 1 :])


@dataclass(frozen=True)
class Allocated(Nest):
    """The body gives the wires back as it got them, so the oracle may start them in |0>."""

    count: int
    state: str

    def smaller(self):
        return super().smaller() if self.state == "zero" else ()

    def source(self):
        head = f"with qml.allocate({self.count}, {self.state!r}, restored=True) as {self.name}:"
        return [head, *_indented(block_source(self.bodies[0]))]

    def run(self, names, out):
        wires = [(self.name, position) for position in range(self.count)]
        run_block(self.bodies[0], {**names, self.name: wires}, out)


@dataclass(frozen=True)
class Computed(Nest):
    """An operator that writes to wires in |0>, a body that only reads them, and its adjoint."""

    operator: Operator

    def source(self):
        body = block_source(self.bodies[0])
        return [str(self.operator), *body, f"qml.adjoint({self.operator})"]

    def run(self, names, out):
        steps = self.operator.steps(names)
        out.extend(steps)
        run_block(self.bodies[0], names, out)
        out.extend(inverse(steps))
