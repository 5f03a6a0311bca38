"""Long work, written once for callers that wait and callers that must not.

A job is a generator that pauses every millisecond or so and returns its result. A command runs it with
`finish`; the explorer steps it between keys and cancels it by dropping it. A followed trace may grow
during a pause, so jobs tolerate spans that were not there when they began.
"""

import heapq
from bisect import bisect_right
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, TypeVar

T = TypeVar("T")
U = TypeVar("U")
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


def chunks(items: Sequence[T], size: int | None = None) -> Iterator[Sequence[T]]:
    """Slices of the items that are there now. A job pauses after each."""
    total, size = len(items), size or STEP
    for start in range(0, total, size):
        yield items[start : min(start + size, total)]


def in_steps(items: Sequence[T], work: Callable[[Sequence[T]], object], step: int | None = None) -> Job[None]:
    """Do `work` on one slice of `items` after another."""
    total, step = len(items), step or STEP
    for start in range(0, total, step):
        if start:
            yield
        work(items[start : start + step if start + step < total else total])


def gather(
    items: Sequence[T], pick: Callable[[Sequence[T]], Iterable[U]], step: int | None = None
) -> Job[list[U]]:
    """Collect what `pick` takes from one slice of `items` after another."""
    if len(items) <= (step or STEP):
        return list(pick(items))
    picked: list[U] = []
    yield from in_steps(items, lambda some: picked.extend(pick(some)), step)
    return picked


def drain(pending: list[T], visit: Callable[[T], object]) -> Job[None]:
    """Visit the last of `pending`, to which `visit` may add, until none is left."""
    visits = 0
    while pending:
        visit(pending.pop())
        if not (visits := visits + 1) % STEP:
            yield


def in_order(items: Sequence[T], key: Callable[[T], Any] | None = None) -> Job[list[T]]:
    """`sorted`, a slice at a time."""
    rank: Any = key
    if len(items) <= STEP:
        return sorted(items, key=rank)
    runs: list[list[Any]] = []

    def add(some: Sequence[T]) -> None:
        # Spans mostly come almost in order, which leaves one run and nothing to merge.
        run: list[Any] = sorted(some, key=rank)
        if runs and run:
            last = runs[-1]
            at = bisect_right(last, rank(run[0]) if rank else run[0], key=rank)
            if len(last) - at <= STEP:
                last[at:] = sorted(last[at:] + run, key=rank)
                return
        runs.append(run)

    yield from part_of(in_steps(items, add), 0, 0.5)
    if len(runs) == 1:
        return runs[0]
    merged: list[T] = []
    stream = heapq.merge(*runs, key=rank)
    while some := list(islice(stream, STEP)):
        merged += some
        yield
    return merged


def part_of(job: Job[T], start: float, end: float) -> Job[T]:
    return job
