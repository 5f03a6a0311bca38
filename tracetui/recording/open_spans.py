"""The spans that libraries have open in a file, so that each is written once and all nest with `Tracer`'s."""

import itertools
import os
from collections.abc import Callable
from typing import NamedTuple

from tracetui.recording import environment
from tracetui.recording.tracer.current import SpanIds, current_in

# Only a span whose parent has ended needs the memory, and it follows that parent closely.
_REMEMBERED_TRACES = 10_000


class _Open(NamedTuple):
    order: int
    ids: SpanIds
    """As in the file, where a library's trace may have joined another's run."""


class OpenSpans:
    """Spans are known here by their library's own ids: those of the trace and of the span."""

    def __init__(self, path: str) -> None:
        self.finders: dict[str, Callable[[], SpanIds | None]] = {}
        """For each library, what tells its current span."""
        self._open: dict[SpanIds, _Open] = {}
        self._joined: dict[str, str] = {}
        self._order = itertools.count()
        self._tracers = current_in(path)
        self._tracers.foreign_span = self._current_ids

    def __contains__(self, span: SpanIds) -> bool:
        return span in self._open

    def begin(self, span: SpanIds, parent: SpanIds | None, library: str) -> tuple[str, str | None]:
        """The run and the parent that the span has in the file. `parent` is the one its library gives."""
        trace_id, span_id = span
        run_id, parent_id = self._place(trace_id, parent, library)
        self._open[span] = _Open(next(self._order), (run_id, span_id))
        if run_id != trace_id:
            if len(self._joined) >= _REMEMBERED_TRACES:
                self._joined = dict(list(self._joined.items())[_REMEMBERED_TRACES // 2 :])
            self._joined[trace_id] = run_id
        return run_id, parent_id

    def end(self, span: SpanIds) -> None:
        self._open.pop(span, None)

    def _place(self, trace_id: str, parent: SpanIds | None, library: str) -> tuple[str, str | None]:
        other = self._innermost(but=library)
        own = self._tracers.own_span(self._current_ids())
        if parent is None:
            if own:
                return own.run_id, own.id
            if other:
                return other.ids
            inherited = inherited = os.environ.get(environment.RUN_ID)
            return (
                (inherited, os.environ.get(environment.PARENT_ID) or None) if inherited else (trace_id, None)
            )
        stated = self._open.get(parent)
        if stated is None:
            return self._joined.get(parent[0], parent[0]), parent[1]
        # A library does not see the spans of others that began inside its own.
        inner = other if other and other > stated and other.ids[0] == stated.ids[0] else stated
        return (
            (own.run_id, own.id)
            if own and own.foreign == inner.ids and own.run_id == inner.ids[0]
            else inner.ids
        )

    def _innermost(self, but: str | None = None) -> _Open | None:
        current = (find() for library, find in list(self.finders.items()) if library != but)
        return max(filter(None, (span and self._open.get(span) for span in current)), default=None)

    def _current_ids(self) -> SpanIds | None:
        innermost = self._innermost()
        return innermost.ids if innermost else None


_BY_PATH: dict[str, OpenSpans] = {}


def open_spans_in(path: str) -> OpenSpans:
    return _BY_PATH.get(path) or _BY_PATH.setdefault(path, OpenSpans(path))
