"""A cache for the hottest paths."""

from collections.abc import Callable
from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")


class Memo(dict[K, V]):
    """A function of one argument as a bounded dictionary: the cheapest cache that Python has."""

    def __init__(self, compute: Callable[[K], V]) -> None:
        self._compute = compute

    def __missing__(self, key: K) -> V:
        if len(self) >= 2**16:
            self.clear()
        value = self[key] = self._compute(key)
        return value
