"""Which span is current: a `Tracer`'s, or that of another library which records to the same file."""

import mmap
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar

SpanIds = tuple[str, str]
"""The id of a run, and of a span in it."""


class Parent:
    """A span, as far as those that begin under it need to know it."""

    __slots__ = ("_has_ended", "foreign", "id", "outer", "run_id")

    def __init__(
        self, run_id: str, span_id: str, foreign: SpanIds | None, outer: "Parent | None" = None
    ) -> None:
        self.run_id, self.id = run_id, span_id
        self.outer, self.foreign = outer, foreign
        """The spans that were current when this one began: a tracer's, and the other library's."""
        self._has_ended: mmap.mmap | None = None
        """A byte that is shared with the processes that were forked under this span."""

    def tell_forks_of_end(self) -> None:
        if self._has_ended is not None:
            self._has_ended[0] = 1
            self._has_ended = None


class Current:
    def __init__(self, path: str) -> None:
        self.span: ContextVar[Parent | None] = ContextVar(f"tracetui {path}", default=None)
        self.foreign_span: Callable[[], SpanIds | None] = lambda: None
        """Another library sets this to tell its current span, as it is written to the file."""

    def own_span(self, foreign: SpanIds | None) -> Parent | None:
        """The tracer's current span, unless `foreign`, the other library's, began inside it."""
        span = self.span.get()
        # A pool's worker outlives the span under which it was forked, and then works for others.
        while span and span._has_ended is not None and span._has_ended[0]:
            span = span.outer
        return span if span and foreign in (None, span.foreign) else None


_BY_PATH: dict[str, Current] = {}


def current_in(path: str) -> Current:
    """One for each file: two tracers nest if they share it, and else would name parents that it lacks."""
    return _BY_PATH.get(path) or _BY_PATH.setdefault(path, Current(path))


def _share_ends() -> None:
    for current in list(_BY_PATH.values()):
        span = current.span.get()
        while span and span._has_ended is None:
            with suppress(OSError):
                span._has_ended = mmap.mmap(-1, 1)
            span = span.outer


if sys.platform != "win32":
    os.register_at_fork(before=_share_ends)
