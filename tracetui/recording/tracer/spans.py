"""Begins and ends the spans of one tracer."""

import os
from typing import Any

from tracetui.recording import environment
from tracetui.recording.events import span_started
from tracetui.recording.json_values import plain_fields, plain_text
from tracetui.recording.tracer.current import SpanIds, current_in
from tracetui.recording.tracer.live_span import LiveSpan
from tracetui.recording.writer import Writer, now_ms


class Spans:
    def __init__(self, writer: Writer, run_id: str | None) -> None:
        self.writer = writer
        self.current = current_in(writer.path)
        inherited = os.environ.get(environment.RUN_ID) or None
        self._run_id = inherited if run_id in (None, "") else plain_text(run_id)
        is_continued = inherited and self._run_id == inherited
        self._parent_id = os.environ.get(environment.PARENT_ID) or None if is_continued else None
        self._keeps_to_its_run = run_id not in (None, "")

    def __reduce__(self) -> tuple[type["Spans"], tuple[Writer, str | None]]:
        """An agent that holds a tracer gets copied and pickled, which a context variable cannot be."""
        return Spans, (self.writer, self._run_id if self._keeps_to_its_run else None)

    def place(self) -> tuple[str | None, str | None]:
        """The run and the parent that a span beginning now would have."""
        return self._place(self.current.foreign_span())

    def _place(self, foreign: SpanIds | None) -> tuple[str | None, str | None]:
        own = self.current.own_span(foreign)
        parent = (own.run_id, own.id) if own else foreign
        if parent is None or (self._keeps_to_its_run and parent[0] != self._run_id):
            return self._run_id, self._parent_id
        return parent

    def begin(self, kind: str, name: str, metadata: dict[str, Any]) -> LiveSpan:
        foreign = self.current.foreign_span()
        run_id, parent_id = self._place(foreign)
        span = LiveSpan(self.writer, run_id or os.urandom(16).hex(), self.current.span.get(), foreign)
        name, kind, fields = plain_text(name), plain_text(kind), plain_fields(metadata)
        self.writer.write(span_started(span.run_id, span.id, name, kind, now_ms(), parent_id, fields))
        self.current.span.set(span)
        return span

    def end(self, span: LiveSpan, error: BaseException | None) -> None:
        # A suspended generator may have left a span of its own current, or be closed from elsewhere.
        inner = self.current.span.get()
        while inner is not None and inner is not span:
            inner = inner.outer
        if inner is span:
            self.current.span.set(span.outer)
        span._end(error)
