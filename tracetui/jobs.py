"""Long work, written once for callers that wait and callers that must not.

A job is a generator that yields its progress, from 0 to 1, every millisecond or so and returns its
result. A command runs it with `finish`; the explorer steps it between keys and cancels it by
dropping it. A followed trace may grow while a job is suspended, so jobs tolerate spans that were
not there when they began.
"""

from collections.abc import Callable, Generator, Iterable, Sequence
from typing import TypeVar

T = TypeVar("T")
U = TypeVar("U")
Job = Generator[float, None, T]

# Cheap work on this many spans takes about a millisecond.
STEP = 1000


def finish(job: Job[T]) -> T:
    try:
        while True:
            next(job)
    except StopIteration as done:
        result: T = done.value
        return result


def in_steps(items: Sequence[T], work: Callable[[Sequence[T]], object], step: int = STEP) -> Job[None]:
    """Do `work` on one slice of `items` after another."""
    total = len(items)
    for start in range(0, total, step):
        if start:
            yield start / total
        work(items[start : min(start + step, total)])


def gather(items: Sequence[T], pick: Callable[[Sequence[T]], Iterable[U]], step: int = STEP) -> Job[list[U]]:
    """Collect what `pick` takes from one slice of `items` after another."""
    picked: list[U] = []
    yield from in_steps(items, lambda some: picked.extend(pick(some)), step)
    return picked


def part_of(job: Job[T], start: float, end: float) -> Job[T]:
    """`job`, with its progress counted from `start` to `end` of a larger one."""
    try:
        while True:
            yield start + (end - start) * min(next(job), 1)
    except StopIteration as done:
        result: T = done.value
        return result


def for_each(items: Sequence[T], work: Callable[[T], Job[U]]) -> Job[list[U]]:
    total = len(items)
    results = []
    for index in range(total):
        results.append((yield from part_of(work(items[index]), index / total, (index + 1) / total)))
        yield (index + 1) / total
    return results
