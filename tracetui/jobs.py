"""Long work, written once for callers that wait and callers that must not.

A job is a generator that pauses every millisecond or so and returns its result. A command runs it with
`finish`; the explorer steps it between keys and cancels it by dropping it. A followed trace may grow
during a pause, so jobs tolerate spans that were not there when they began.
"""

import sys
from collections.abc import Generator, Iterator, Sequence
from importlib import import_module
from threading import Thread
from typing import TypeVar

T = TypeVar("T")
Job = Generator[None, None, T]

# Cheap work on this many spans takes about a millisecond.
STEP = 1000


def finish(job: Job[T]) -> T:
    try:
        while True:
            next(job)
    except StopIteration as done:
        result: T = done.value
        return result


def import_aside(module: str) -> Job[None]:
    """An import cannot pause, so a slow one runs in a thread while keys are answered."""
    if module not in sys.modules:
        (importing := Thread(target=import_module, args=(module,), daemon=True)).start()
        while importing.is_alive():
            importing.join(0.004)
            yield


def chunks(items: Sequence[T], size: int | None = None) -> Iterator[Sequence[T]]:
    """Slices of the items that are there now. A job pauses after each."""
    total, size = len(items), size or STEP
    for start in range(0, total, size):
        yield items[start : min(start + size, total)]
