"""A trace as native events."""

from collections.abc import Iterator
from typing import Protocol, TypeVar

from tracetui.errors import TracetuiError
from tracetui.formats.events import Event, SpanEnd, SpanEvent, SpanStart
from tracetui.model.content import content_of
from tracetui.model.forest import Forest
from tracetui.model.span import Span
from tracetui.model.trace import Trace

E = TypeVar("E", bound=Event)


class Scrub(Protocol):
    """Changes an event before it is written, as redaction does."""

    def __call__(self, event: E, /) -> E: ...


def events_of(forest: Forest, trace: Trace, scrub: Scrub | None = None) -> Iterator[Event]:
    """Span after span, in the order that they were read. An open span gets no end."""
    for span in trace.spans:
        yield from span_events(forest, trace, span, scrub)
    if termination := forest.terminations.get(trace.id):
        yield scrub(termination) if scrub else termination


def span_events(forest: Forest, trace: Trace, span: Span, scrub: Scrub | None) -> list[Event]:
    """The start, then the moments, then the end if there is one."""
    content = content_of(forest, trace, span)
    if not content.is_whole:
        raise TracetuiError(f"{span.ref.file} changed while it was being read.")
    if span.status == "open" and content.error_message:
        content.metadata.setdefault("errorMessage", content.error_message)  # Only an end has a field for it.
    parent_id = trace.parent_id(span)
    events: list[Event] = [
        SpanStart(
            trace.id,
            span.id,
            span.name,
            span.kind,
            span.started_at_ms,
            parent_id,
            content.metadata or None,
            content.otel,
        )
    ]
    events += (
        SpanEvent(trace.id, span.id, note.name, note.timestamp_ms, note.metadata or None)
        for note in content.events
    )
    if span.status != "open":
        category = span.attributes.error_category
        events.append(
            SpanEnd(trace.id, span.id, span.ended_at_ms, span.status, category, content.error_message)
        )
    return [scrub(event) for event in events] if scrub else events
