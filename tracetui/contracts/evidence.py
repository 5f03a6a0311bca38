"""A failing run as native events, with the damage that an export leaves out, so that it fails again."""

from collections.abc import Iterator, Sequence
from itertools import chain

from tracetui.export.native_events import events_of
from tracetui.formats.events import Event, SpanEnd, SpanStart
from tracetui.formats.values import as_dict, text
from tracetui.model.forest import Forest, WaitingEnd


def evidence_of(forest: Forest, trace_id: str, ends: Sequence[WaitingEnd]) -> Iterator[Event]:
    """Of a repeated record only the first is at hand, so that one is written twice."""
    trace, repeat = forest.by_id.get(trace_id), forest.duplicates.get(trace_id)
    repeated_type = SpanEnd if repeat and repeat.code == "duplicate_end" else SpanStart
    for event in chain(events_of(forest, trace) if trace else (), map(_in_full, ends)):
        yield event
        if repeat and isinstance(event, repeated_type) and event.span_id == repeat.span_id:
            yield event


def _in_full(end: WaitingEnd) -> SpanEnd:
    """An end that waits keeps neither its message nor its metadata in memory."""
    event, record = end.event, end.ref.records.record(end.ref.at)
    return SpanEnd(
        event.trace_id,
        event.span_id,
        event.timestamp_ms,
        event.status,
        event.error_category,
        text(record.get("errorMessage")),
        as_dict(record.get("metadata")) or None,
    )
