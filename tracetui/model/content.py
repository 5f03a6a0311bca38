"""Everything that a span's records hold, read again on demand."""

from typing import Any

from msgspec import Struct

from tracetui.formats.events import InlineEvent
from tracetui.formats.values import text
from tracetui.model.forest import Forest
from tracetui.model.span import Span
from tracetui.model.trace import Trace
from tracetui.reading.records import RecordRef


class Content(Struct):
    metadata: dict[str, Any]
    events: list[InlineEvent]
    error_message: str | None = None
    otel: dict[str, Any] | None = None
    is_whole: bool = True
    """False when the file has changed and no longer holds the span's records."""


def record_refs(forest: Forest, trace: Trace, span: Span) -> list[RecordRef]:
    refs = [RecordRef(span.records, span.at)]
    if span.end_records and (span.end_records is not span.records or span.end_at != span.at):
        refs.append(RecordRef(span.end_records, span.end_at))
    if trace.id in forest.moments:
        refs += forest.moments[trace.id].get(span.id, ())
    return refs


def content_of(forest: Forest, trace: Trace, span: Span) -> Content:
    content = Content({}, [])
    for records, at in record_refs(forest, trace, span):
        record = records.record(at)
        if record.get("spanId") != span.id or record.get("traceId") != trace.id:
            content.is_whole = False
        elif record.get("type") == "span_event":
            content.events.append(_note(record))
        else:
            content.metadata.update(record.get("metadata") or ())
            if record.get("type") != "span_ended":
                content.otel = content.otel or record.get("otel")
            if record.get("type") != "span_started":
                content.error_message = text(record.get("errorMessage")) or content.error_message
            if record.get("type") == "span":
                content.events += map(_note, record.get("events") or ())
    if len(content.events) > 1:
        content.events.sort(key=lambda note: (note.timestamp_ms is None, note.timestamp_ms or 0))
    return content


def _note(record: dict[str, Any]) -> InlineEvent:
    return InlineEvent(record["name"], record["timestampMs"], record.get("metadata") or {})
