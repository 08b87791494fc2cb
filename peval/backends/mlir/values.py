"""The text of one function, and the SSA names of its classical values."""

from collections import ChainMap
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count

import numpy as np

from peval.backends.mlir.syntax import dense_literal, listed, real_literal, tensor_type
from peval.core.values import Known, Unknown, Value
from peval.ir.op_id import type_text

_ELEMENTS = {"f64": np.float64, "i64": np.int64, "i1": np.bool_}


class Writer:
    """Collects a function's lines, and names each value as a tensor or a scalar on demand."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._constants: dict[str, str] = {}
        self._names: ChainMap[Hashable, str] = ChainMap()
        self._numbers = count()
        self._indent = "  "

    def lines(self) -> list[str]:
        """Constants come first, where every region can see them."""
        return [f"  {name} = {text}" for text, name in self._constants.items()] + self._lines

    def fresh(self, prefix: str = "v") -> str:
        return f"%{prefix}{next(self._numbers)}"

    def line(self, text: str) -> None:
        self._lines.append(self._indent + text)

    def define(self, text: str, prefix: str = "v") -> str:
        name = self.fresh(prefix)
        self.line(f"{name} = {text}")
        return name

    def define_many(self, number: int, text: str, prefix: str = "v") -> list[str]:
        names = [self.fresh(prefix) for _ in range(number)]
        self.line(f"{listed(names)} = {text}" if names else text)
        return names

    @contextmanager
    def region(self) -> Iterator[None]:
        outer = self._names, self._indent
        self._names, self._indent = self._names.new_child(), self._indent + "  "
        yield
        self._names, self._indent = outer

    def constant(self, text: str) -> str:
        if text not in self._constants:
            self._constants[text] = self.fresh("c")
        return self._constants[text]

    def bind(self, variables: Sequence[Unknown], names: Sequence[str]) -> None:
        self._names.update(zip(variables, names, strict=True))

    def bind_scalar(self, variable: Unknown, name: str) -> None:
        self._names[variable, type_text(variable.aval.dtype)] = name

    def tensor(self, value: Value) -> str:
        if value not in self._names:
            type_ = tensor_type(value.aval)
            if isinstance(value, Known):
                name = self.constant(f"stablehlo.constant {dense_literal(value.value)} : {type_}")
            else:
                scalar = self._names[value, type_text(value.aval.dtype)]
                name = self.define(f"tensor.from_elements {scalar} : {type_}")
            self._names[value] = name
        return self._names[value]

    def tensors(self, values: Sequence[Value]) -> list[str]:
        return [self.tensor(value) for value in values]

    def converted(self, value: Value, dtype: type) -> tuple[str, str]:
        """The name and type of the value as a tensor of other elements."""
        if isinstance(value, Known):
            value = Known(value.value.astype(dtype))
        name, old = self.tensor(value), tensor_type(value.aval)
        new = type_text(np.dtype(dtype), value.aval.shape)
        if old != new:
            name = self.define(f"stablehlo.convert {name} : ({old}) -> {new}")
        return name, new

    def scalar(self, value: Value, element: str) -> str:
        """The SSA name of a value as a bare `f64`, `i64`, `i1` or `index`."""
        if isinstance(value, Known):
            return self.number(value.value.real.item(), element)
        if (value, element) not in self._names:
            if element == "index":
                text = f"arith.index_cast {self.scalar(value, 'i64')} : i64 to index"
            else:
                name, type_ = self.converted(value, _ELEMENTS[element])
                text = f"tensor.extract {name}[] : {type_}"
            self._names[value, element] = self.define(text)
        return self._names[value, element]

    def number(self, number: float, element: str) -> str:
        if element == "i1":
            return self.constant(f"arith.constant {'true' if number else 'false'}")
        literal = real_literal(float(number)) if element == "f64" else int(number)
        return self.constant(f"arith.constant {literal} : {element}")
