"""Work on every core, with its results in order."""

import gc
import os
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor, wait
from multiprocessing import active_children, get_context, parent_process
from threading import Thread
from typing import Any, TypeVar

from tracetui.errors import TracetuiError

T = TypeVar("T")
R = TypeVar("R")
_work: Callable[[Any], Any]
"""In a worker, what it is there for."""
_DEAD = "A worker process died, perhaps for lack of memory, so there is no result; try TRACETUI_WORKERS=1."
_WATCH_SECONDS = 0.5
# A spawned worker starts later than a forked one, but has no copy of its parent's memory.
_MANY_TASKS = 100


def in_order(
    work: Callable[[T], R], tasks: Iterable[T | None], workers: int, count: int
) -> Iterator[R | None]:
    """`work` on each of `count` tasks. It is sent to each worker once. None passes through in its turn."""
    others = set(active_children())
    context = get_context("spawn" if count >= _MANY_TASKS else None)
    # For the process that clears up after a pool that was cut short. It would call that a leak.
    sys.warnoptions.append("ignore:resource_tracker")
    pool = ProcessPoolExecutor(workers, context, _serve_parent, (work,))
    pending: deque[Future[R] | None] = deque()
    started: set[object] = set()

    def first() -> R | None:
        if (oldest := pending.popleft()) is None:
            return None
        # The pool itself waits for ever if a worker dies in the middle of its answer.
        while not wait([oldest], _WATCH_SECONDS).done:
            if started.difference(active_children()):
                raise BrokenExecutor
        return oldest.result()

    try:
        for task in tasks:
            pending.append(pool.submit(_run, task) if task is not None else None)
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


def _run(task: object) -> Any:
    """Garbage is collected once, between tasks, when little else is there to look through."""
    gc.disable()
    gc.collect(0)
    return _work(task)


def _serve_parent(work: Callable[[Any], Any]) -> None:
    """Ctrl-C is for the parent to act on, and no worker outlives it, however it ends."""
    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=_die_with_parent, daemon=True).start()


def _die_with_parent() -> None:
    if parent := parent_process():
        parent.join()
        os._exit(1)
