"""A span that is being recorded, and which one is current."""

import os
from contextvars import ContextVar
from functools import cache
from typing import Any

from tracetui.formats.events import SpanEnd, SpanEvent
from tracetui.recording import environment
from tracetui.recording.exceptions import cancellation_reason, status_after
from tracetui.recording.json_values import plain_fields, plain_text
from tracetui.recording.tracer.arguments import BY_KEYWORD, argument
from tracetui.recording.writer import Start, Writer, now_ms

# Every span that an exception passes through writes its stack, so a deep recursion must not write it all.
_STACK_FRAMES = 40


class LiveSpan:
    """What `with tracer.span(...)` gives."""

    __slots__ = ("_failure", "_metadata", "_process", "_writer", "id", "outer", "run_id")

    def __init__(self, writer: Writer, run_id: str, outer: "LiveSpan | None") -> None:
        self.id = os.urandom(8).hex()
        self.run_id = run_id
        self.outer = outer
        """The span that was current when this one began."""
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
        self._writer.write(SpanEvent(self.run_id, self.id, plain_text(name), now_ms(), fields))

    def fail(self, category: str, message: str | None = None) -> None:
        """Have the span end as an error, without raising."""
        self._failure = plain_text(category), None if message is None else plain_text(message)

    def _end(self, error: BaseException | None) -> None:
        # A forked child leaves the blocks that its parent entered, but they are the parent's to end.
        if os.getpid() != self._process:
            return
        at_ms, status = now_ms(), status_after(error)
        category, message = self._failure or (None, None)
        if error is not None and status == "error":
            category, message = category or type(error).__name__, message or plain_text(error) or None
            self._metadata["exception.stacktrace"] = _stack_trace(error)
        elif status == "cancelled":
            category = category or cancellation_reason(error)
        elif self._failure:
            status = "error"
        metadata = self._metadata.copy() or None
        self._writer.write(SpanEnd(self.run_id, self.id, at_ms, status, category, message, metadata))


class Spans:
    """Begins and ends the spans of one tracer."""

    def __init__(self, writer: Writer, run_id: str | None) -> None:
        self.writer = writer
        self.current = _current_in(writer.path)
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
        outer = self.current.get()
        if outer is None or (self._keeps_to_its_run and outer.run_id != self._run_id):
            return self._run_id, self._parent_id
        return outer.run_id, outer.id

    def begin(self, kind: str, name: str, metadata: dict[str, Any]) -> LiveSpan:
        run_id, parent_id = self.place()
        span = LiveSpan(self.writer, run_id or os.urandom(16).hex(), self.current.get())
        fields = plain_fields(metadata) or None
        self.writer.write(
            Start(span.run_id, span.id, plain_text(name), plain_text(kind), now_ms(), parent_id, fields)
        )
        self.current.set(span)
        return span

    def end(self, span: LiveSpan, error: BaseException | None) -> None:
        # A suspended generator may have left a span of its own current, or be closed from elsewhere.
        inner = self.current.get()
        while inner is not None and inner is not span:
            inner = inner.outer
        if inner is span:
            self.current.set(span.outer)
        span._end(error)


@cache
def _current_in(path: str) -> ContextVar[LiveSpan | None]:
    """One for each file: two tracers nest if they share it, and else would name parents that it lacks."""
    return ContextVar(f"tracetui {path}", default=None)


def _stack_trace(error: BaseException) -> str | None:
    try:
        import traceback

        return plain_text("".join(traceback.format_exception(error, limit=-_STACK_FRAMES)))
    except Exception:  # There may be no stack or memory left to do it with.
        return None
