"""A span that is being recorded."""

import os
from typing import Any

from tracetui.recording.events import span_ended, span_event
from tracetui.recording.exceptions import cancellation_reason, status_after
from tracetui.recording.json_values import plain_fields, plain_text
from tracetui.recording.tracer.arguments import BY_KEYWORD, argument
from tracetui.recording.tracer.current import Parent, SpanIds
from tracetui.recording.tracer.stack_traces import stack_trace
from tracetui.recording.writer import Writer, now_ms

_STACK_KEY = "exception.stacktrace"


class LiveSpan(Parent):
    """What `with tracer.span(...)` gives."""

    __slots__ = ("_failure", "_metadata", "_process", "_writer")

    def __init__(self, writer: Writer, run_id: str, outer: Parent | None, foreign: SpanIds | None) -> None:
        super().__init__(run_id, os.urandom(8).hex(), foreign, outer)
        self._writer = writer
        self._process = os.getpid()
        self._metadata: dict[str, Any] = {}
        self._failure: tuple[str, str | None] | None = None

    def set(self, /, **metadata: Any) -> None:
        """Add metadata, which is written when the span ends."""
        self._metadata.update(plain_fields(metadata))

    def event(self, name: str = BY_KEYWORD, /, **metadata: Any) -> None:
        """Write a moment inside the span, such as `first_output`, at once."""
        name = argument(name, "name", metadata)
        fields = plain_fields(metadata) or None
        self._writer.write(span_event(self.run_id, self.id, plain_text(name), now_ms(), fields))

    def fail(self, category: str, message: str | None = None) -> None:
        """Have the span end as an error, without raising."""
        self._failure = plain_text(category), None if message is None else plain_text(message)

    def _end(self, error: BaseException | None) -> None:
        # A forked child leaves the blocks that its parent entered, but they are the parent's to end.
        if os.getpid() != self._process:
            return
        self.tell_forks_of_end()
        at_ms, status = now_ms(), status_after(error)
        category, message = self._failure or (None, None)
        if error is not None and status == "error":
            category, message = category or type(error).__name__, message or plain_text(error) or None
            self._metadata[_STACK_KEY] = stack_trace(error, is_whole=self._writer.keeps(_STACK_KEY))
        elif status == "cancelled":
            category = category or cancellation_reason(error)
        elif self._failure:
            status = "error"
        metadata = self._metadata.copy() or None
        self._writer.write(span_ended(self.run_id, self.id, at_ms, status, category, message, metadata))
