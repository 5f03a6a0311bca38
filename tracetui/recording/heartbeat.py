"""Evidence that a process with open spans is alive: an event in each run that has fallen silent."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

from tracetui.recording.events import Event

INTERVAL_MS = 5000
Beat = Callable[[str, str], None]
"""Writes a heartbeat on a span, given its run's id and its own."""


class _Run:
    __slots__ = ("beat", "open_spans", "written_at")

    def __init__(self, beat: Beat) -> None:
        self.beat = beat
        self.open_spans: dict[str, None] = {}
        """In the order in which they began, so the first is the root while that is open."""
        self.written_at = time.monotonic()


class _Heart:
    """One for the process, with one thread."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """A forked child has no thread, and the spans that it inherits are its parent's to vouch for."""
        self._runs: dict[tuple[str, str], _Run] = {}
        # Re-entrant, because a signal handler or a collected generator can end a span at any moment.
        self._turn = threading.RLock()
        self._is_beating = False

    def note(self, path: str, events: Iterable[Event], beat: Beat) -> None:
        """Follow which spans are open in the file at `path`."""
        with self._turn:
            for event in events:
                key = path, event["traceId"]
                run = self._runs.get(key)
                if event["type"] == "span_started":
                    run = run or self._runs.setdefault(key, _Run(beat))
                    run.open_spans[event["spanId"]] = None
                elif run and event["type"] == "span_ended":
                    run.open_spans.pop(event["spanId"], None)
                if run and run.open_spans:
                    run.written_at = time.monotonic()
                else:
                    self._runs.pop(key, None)
            must_start = self._runs and not self._is_beating
            if must_start:
                self._is_beating = True
        if must_start:
            with suppress(RuntimeError):  # Python is exiting, or may start no more threads.
                threading.Thread(target=self._keep_beating, name="tracetui heartbeat", daemon=True).start()

    def _keep_beating(self) -> None:
        if sys.platform != "win32":  # Signals are for the program's own threads.
            signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        while True:
            interval, now = INTERVAL_MS / 1000, time.monotonic()
            oldest = now
            for (_, run_id), run in self._runs.copy().items():
                if now - run.written_at < interval:
                    oldest = min(oldest, run.written_at)
                elif spans := run.open_spans.copy():
                    run.beat(run_id, next(iter(spans)))
            time.sleep(max(oldest + interval - time.monotonic(), interval / 50))


HEART = _Heart()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=HEART.reset)
