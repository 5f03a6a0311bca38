"""Zipkin v2. Records that share an id, such as a client's and a server's half, are parts of one span."""

from collections.abc import Iterator
from typing import Any

from tracetui.formats.events import Event, InlineEvent, SpanRecord, Unreadable
from tracetui.formats.spans import otel
from tracetui.formats.values import as_dict, dicts_in, number, otel_id, parse_embedded_json, text, time_ms

_MICROS_PER_MS = 1000
_EARLIEST_MICROS = 1e14
_SIGNS = frozenset({"localEndpoint", "remoteEndpoint", "annotations", "shared"})


def claims(record: dict[str, Any]) -> bool:
    if "traceId" not in record or "id" not in record:
        return False
    if not _SIGNS.isdisjoint(record):
        return True
    # A home-made dump may use the same keys, but seldom counts in microseconds.
    return "duration" in record and (number(record.get("timestamp")) or 0) >= _EARLIEST_MICROS


def read(record: dict[str, Any]) -> Iterator[Event | Unreadable]:
    get = record.get
    tags = as_dict(get("tags"))
    start, duration = number(get("timestamp")), number(get("duration"))
    failed = "error" in tags or tags.get("otel.status_code") == "ERROR"
    events = [_annotation(annotation) for annotation in dicts_in(get("annotations"))]
    service = as_dict(get("localEndpoint")).get("serviceName")
    span = otel.span(
        otel_id(get("traceId"), 32),
        otel_id(get("id"), 16),
        otel_id(get("parentId"), 16),
        get("name"),
        time_ms(start, _MICROS_PER_MS),
        None if start is None or duration is None else time_ms(start + duration, _MICROS_PER_MS),
        "error" if failed else otel.status_word(tags.get("otel.status_code")),
        tags.get("error"),
        tags,
        events or None,
        {"resource": {"service.name": service}} if service else None,
    )
    if isinstance(span, SpanRecord):
        span.is_part = True
        if failed and span.status == "open":
            span.status, span.error_message = "error", text(tags.get("error")) or None
        elif not failed and start is None and duration is None:
            span.status = "open"  # A late annotation is no evidence that the span ended.
    yield span


def _annotation(annotation: dict[str, Any]) -> InlineEvent:
    at_ms, value = time_ms(annotation.get("timestamp"), _MICROS_PER_MS), annotation.get("value")
    # OpenTelemetry writes an event as the JSON text {"name": {attributes}}.
    event = as_dict(parse_embedded_json(value))
    if len(event) == 1:
        ((name, attributes),) = event.items()
        if isinstance(attributes, dict | None):
            return InlineEvent(name, at_ms, attributes or {})
    return InlineEvent(text(value) or "", at_ms, {})
