"""Work on every core, with its results in order."""

import gc
import os
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor, wait
from multiprocessing import active_children, get_context, parent_process
from threading import Thread
from typing import TypeVar

from tracetui.errors import TracetuiError

T = TypeVar("T")
_DEAD = "A worker process died, perhaps for lack of memory, so there is no result; try TRACETUI_WORKERS=1."
_WATCH_SECONDS = 0.5
# A spawned worker starts later than a forked one, but has no copy of its parent's memory.
_MANY_TASKS = 100


def in_order(tasks: Iterable[Callable[[], T] | None], workers: int, count: int) -> Iterator[T | None]:
    """Calls each of `count` tasks in a worker. None passes through in its turn."""
    others = set(active_children())
    context = get_context("spawn" if count >= _MANY_TASKS else None)
    pool = ProcessPoolExecutor(workers, context, initializer=_serve_parent)
    pending: deque[Future[T] | None] = deque()
    started: set[object] = set()

    def first() -> T | None:
        if (oldest := pending.popleft()) is None:
            return None
        # The pool itself waits for ever if a worker dies in the middle of its answer.
        while not wait([oldest], _WATCH_SECONDS).done:
            if started.difference(active_children()):
                raise BrokenExecutor
        return oldest.result()

    try:
        for task in tasks:
            pending.append(pool.submit(_run, task) if task else None)
            started.update(set(active_children()) - others)
            # Enough to keep them busy, and no more in memory.
            if len(pending) > 2 * workers:
                yield first()
        while pending:
            yield first()
        pool.shutdown()
    except BrokenExecutor as error:
        raise TracetuiError(_DEAD) from error
    finally:
        for worker in set(active_children()) - others:
            worker.kill()
        pool.shutdown(wait=False, cancel_futures=True)


def _run(task: Callable[[], T]) -> T:
    """Garbage is collected once, between tasks, when little else is there to look through."""
    gc.disable()
    gc.collect(0)
    return task()


def _serve_parent() -> None:
    """Ctrl-C is for the parent to act on, and no worker outlives it, however it ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=_die_with_parent, daemon=True).start()


def _die_with_parent() -> None:
    if parent := parent_process():
        parent.join()
        os._exit(1)
