"""Walks from unknown values back through their producers, to the variables that they need."""

from collections.abc import Callable, Iterable

from peval.core.values import Cause, Compute, Unknown, Value


def history(values: Iterable[Value], through: Callable[[Unknown], bool]) -> list[Unknown]:
    """The values' variables and their inputs, inputs first, as far as `through` allows."""
    order: list[Unknown] = []
    seen: set[Unknown] = set()
    pending = [(value, False) for value in reversed(list(values))]
    while pending:
        value, opened = pending.pop()
        if not isinstance(value, Unknown):
            continue
        if opened:
            order.append(value)
        elif value not in seen:
            seen.add(value)
            pending.append((value, True))
            if through(value):
                pending += [(source, False) for source in reversed(value.producer.inputs)]
    return order


def definitions(variables: Iterable[Unknown]) -> list[Compute]:
    """The equations that define some variables, once each and in the same order."""
    return list({v.producer: None for v in variables if isinstance(v.producer, Compute)})


def causes(values: Iterable[Value]) -> list[Unknown]:
    """The variables that make some values unknown, each after those that it depends on."""
    return [v for v in history(values, lambda _: True) if isinstance(v.producer, Cause)]
