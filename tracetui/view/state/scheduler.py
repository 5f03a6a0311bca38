"""Runs jobs a slice at a time, so that a key never waits for one."""

from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter
from typing import Any, Generic, TypeVar

from tracetui.jobs import Job

T = TypeVar("T")

# Long enough that switching costs a tenth of the work, short enough that no one feels it.
SLICE_SECONDS = 0.004
# Keeping up with a large trace that never stops growing may take a third of the time.
_REST_FACTOR = 2
ONE_OFF = "one-off"
"""The owner of a one-off job that a key started."""


@dataclass
class Task:
    job: Job[Any]
    then: Callable[[Any], object] | None
    label: str
    """What to tell a person who is waiting for it. Upkeep has none."""


class Scheduler:
    """Each owner has one task at most, and the tasks take turns."""

    def __init__(self) -> None:
        self.tasks: dict[object, Task] = {}
        self.results = self.steps = 0
        self.on_start: Callable[[], None] = lambda: None
        """Called when a task needs more than its first slice."""

    def start(
        self, owner: object, job: Job[T], then: Callable[[T], object] | None = None, label: str = ""
    ) -> None:
        """The first slice runs at once, so that small jobs never show as pending."""
        self.tasks[owner] = Task(job, then, label)
        self._run(owner)
        if owner in self.tasks:
            self.on_start()

    def queue(self, owner: object, job: Job[T], then: Callable[[T], object]) -> None:
        """Like `start`, for a caller that has no time for the first slice."""
        self.tasks[owner] = Task(job, then, "")
        self.on_start()

    def cancel(self, owner: object) -> None:
        self.tasks.pop(owner, None)

    def step(self) -> None:
        if self.tasks:
            self.steps += 1
            owner = next(iter(self.tasks))
            self.tasks[owner] = self.tasks.pop(owner)
            self._run(owner)

    def awaited(self) -> Task | None:
        return min((task for task in self.tasks.values() if task.label), key=lambda t: t.label, default=None)

    def _run(self, owner: object) -> None:
        task, deadline = self.tasks[owner], perf_counter() + SLICE_SECONDS
        try:
            next(task.job)
            while perf_counter() < deadline:
                next(task.job)
        except StopIteration as done:
            del self.tasks[owner]
            if task.then:
                self.results += 1
                task.then(done.value)


class Derived(Generic[T]):
    """A value that is worked out again when what it rests on changes. The old one serves meanwhile."""

    def __init__(self, scheduler: Scheduler) -> None:
        self.value: T | None = None
        self.basis: object = None
        """What the value rests on; None until a job has finished."""
        self._scheduler = scheduler
        self._rest_until = 0.0

    def keep(self, basis: object, job: Job[T], label: str = "") -> None:
        """The job runs only if due. With a `label`, someone waits for the first value and is told so."""
        label = label if self.basis is None else ""
        if task := self._scheduler.tasks.get(self):
            task.label = label
            return
        began = perf_counter()
        if basis == self.basis or began < self._rest_until:
            return

        def take(value: T) -> None:
            self.value, self.basis = value, basis
            took = perf_counter() - began
            self._rest_until = began + took * (1 + _REST_FACTOR) if took > 2 * SLICE_SECONDS else 0

        self._scheduler.start(self, job, take, label)

    def preview(self, growing: T) -> T:
        """For a job: until there is a first value, the one that it is filling serves."""
        if self.basis is None:
            self.value = growing
        return growing

    def pause(self) -> None:
        self._scheduler.cancel(self)

    def clear(self) -> None:
        self.pause()
        self.value, self.basis, self._rest_until = None, None, 0
