"""The parts of `Resources` that take more work than counting, and so wait until they are read."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from peval.progress.stages import stage

_T = TypeVar("_T")


class OnDemand(Generic[_T]):
    """A value that is computed once, when it is first read. A pickle holds the value alone."""

    def __init__(self, compute: Callable[[], _T]) -> None:
        self._compute = compute

    def get(self) -> _T:
        if "_value" not in vars(self):
            with stage("counting"):
                self._value = self._compute()
        return self._value

    def __getstate__(self) -> dict[str, _T]:
        return {"_value": self.get()}

    def __deepcopy__(self, memo: Any) -> "OnDemand[_T]":
        return self
