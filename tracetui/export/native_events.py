"""A trace as native events."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any

from msgspec.structs import replace

from tracetui.errors import TracetuiError
from tracetui.formats.events import Event, SpanEnd, SpanEvent, SpanStart
from tracetui.formats.values import as_dict, text
from tracetui.model.content import content_of
from tracetui.model.forest import Forest, WaitingEnd
from tracetui.model.span import Span
from tracetui.model.trace import Trace

Scrub = Callable[[Any], Any]
"""Changes an event before it is written, as redaction does."""


def events_of(forest: Forest, trace: Trace, scrub: Scrub | None = None) -> Iterator[Event]:
    """Span after span, in the order that they were read. An open span gets no end."""
    for span in trace.spans:
        yield from span_events(forest, trace, span, scrub)
    if termination := forest.terminations.get(trace.id):
        yield scrub(termination) if scrub else termination


def evidence_of(forest: Forest, trace_id: str, ends: Sequence[WaitingEnd]) -> Iterator[Event]:
    """A failing run with the damage that an export leaves out, so that it fails again.

    Of a repeated record only the first is at hand, so that one is written twice.
    """
    trace, repeat = forest.by_id.get(trace_id), forest.duplicates.get(trace_id)
    repeated_type = SpanEnd if repeat and repeat.code == "duplicate_end" else SpanStart
    for event in chain(events_of(forest, trace) if trace else (), map(_in_full, ends)):
        yield event
        if repeat and isinstance(event, repeated_type) and event.span_id == repeat.span_id:
            yield event


def _in_full(end: WaitingEnd) -> SpanEnd:
    """An end that waits keeps neither its message nor its metadata in memory."""
    record = end.ref.records.record(end.ref.at)
    message, metadata = text(record.get("errorMessage")), as_dict(record.get("metadata")) or None
    return replace(end.event, error_message=message, metadata=metadata)


def span_events(forest: Forest, trace: Trace, span: Span, scrub: Scrub | None) -> list[Event]:
    """The start, then the moments, then the end if there is one."""
    content = content_of(forest, trace, span)
    if not content.is_whole:
        raise TracetuiError(f"{span.ref.file} changed while it was being read.")
    if span.status == "open" and content.error_message:
        content.metadata.setdefault("errorMessage", content.error_message)  # Only an end has a field for it.
    parent_id, metadata = trace.parent_id(span), content.metadata or None
    events: list[Event] = [
        SpanStart(
            trace.id, span.id, span.name, span.kind, span.started_at_ms, parent_id, metadata, content.otel
        )
    ]
    events += (
        SpanEvent(trace.id, span.id, note.name, note.timestamp_ms, note.metadata or None)
        for note in content.events
    )
    if span.status != "open":
        category = span.attributes.error_category
        # Beside `error.type`, `ok` would be read as a status that was never set.
        status = "success" if span.status == "ok" and span.attributes.error_type else span.status
        events.append(SpanEnd(trace.id, span.id, span.ended_at_ms, status, category, content.error_message))
    return [scrub(event) for event in events] if scrub else events
