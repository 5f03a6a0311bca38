"""One record a span: flat logs and home-made dumps."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from tracetui.formats.events import NO_ID, PLAIN_KIND, Event, InlineEvent, SpanRecord, Unreadable
from tracetui.formats.spans import otel
from tracetui.formats.values import (
    as_dict,
    dicts_in,
    has_span_id,
    identifier,
    number,
    parse_embedded_json,
    text,
    time_ms,
)

_SPELLINGS = {
    "trace_id": "run_id trace_id runId traceId",
    "span_id": "span_id spanId id",
    "parent_id": "parent_id parent_span_id parentId parentSpanId parent",
    "name": "name",
    "kind": "kind span_kind spanKind span_type spanType type",
    "status": "status status_code statusCode",
    "point": "ts timestamp time",
    "start": "start_time startTime started_at startedAt start start_ts",
    "end": "end_time endTime ended_at endedAt end end_ts finished_at finishedAt",
    "start_ms": "start_ms startMs start_time_ms startTimeMs started_at_ms startedAtMs",
    "end_ms": "end_ms endMs end_time_ms endTimeMs ended_at_ms endedAtMs",
    "start_ns": "start_ns start_time_ns startTimeNs start_time_unix_nano",
    "end_ns": "end_ns end_time_ns endTimeNs end_time_unix_nano",
    "duration_ms": "duration_ms durationMs",
    "category": "error_category errorCategory error_type errorType",
    "message": "error_message errorMessage",
    "attributes": "attributes metadata",
    "events": "events span_events",
}
_KEYS = {key: (part, rank) for part, keys in _SPELLINGS.items() for rank, key in enumerate(keys.split())}
_PARENT_KEYS = frozenset(_SPELLINGS["parent_id"].split())
_TRACE_KEYS = _SPELLINGS["trace_id"].split()
_LENGTH = re.compile("duration|latency|elapsed")
_LOG_KEYS = frozenset({"level", "levelname", "severity", "severity_text"})
# A key that says what a span is to OpenTelemetry says nothing of what it is to an agent.
_OTEL_KINDS = frozenset({"internal", "client", "server", "producer", "consumer", "1", "2", "3", "4", "5"})


def claims(record: dict[str, Any]) -> bool:
    if not has_span_id(record):
        return (
            "id" in record and not _PARENT_KEYS.isdisjoint(record) and any(k in record for k in _TRACE_KEYS)
        )
    # A log line often carries the ids of the span that it was written in.
    return not _PARENT_KEYS.isdisjoint(record) or ("name" in record and _LOG_KEYS.isdisjoint(record))


def read(record: dict[str, Any]) -> Iterator[Event | Unreadable]:
    parts, metadata = _sorted_out(record)
    get = parts.get
    trace_id, span_id = identifier(get("trace_id")), identifier(get("span_id"))
    if not trace_id or not span_id:
        yield NO_ID
        return
    if attributes := get("attributes"):
        metadata.update(as_dict(parse_embedded_json(attributes)) or {"attributes": attributes})
    started_at_ms, ended_at_ms, is_open = _times(parts)
    # A length under a key of the logger's own gives no end, but shows that there was one.
    is_open = is_open and not any(_LENGTH.match(key) and number(metadata[key]) for key in metadata)
    children = _take_children(metadata) if "children" in metadata else ()
    if started_at_ms is None and get("duration_ms") is not None:
        metadata["duration_ms"] = get("duration_ms")  # It has no place on the timeline, but is evidence.
    events = inline_events(parts["events"]) if get("events") else None
    status, message = get("status"), get("message")
    if isinstance(status, dict):
        message = message or status.get("message") or status.get("description")
        status = otel.status_word(status.get("code", status.get("status_code")))
    elif isinstance(status, str) and status.startswith(("StatusCode.", "STATUS_CODE_")):
        status = otel.status_word(status)
    if isinstance(parent := get("parent_id"), dict):
        parent = parent.get("span_id", parent.get("spanId", parent.get("id")))
    kind = text(get("kind")) or PLAIN_KIND
    span = SpanRecord(
        trace_id,
        span_id,
        identifier(parent),
        text(get("name")) or "",
        PLAIN_KIND
        if kind.lower().removeprefix("spankind.").removeprefix("span_kind_") in _OTEL_KINDS
        else kind,
        started_at_ms,
        ended_at_ms,
        "open" if is_open else text(status),
        metadata,
        text(get("category")),
        text(message or metadata.get("error") or None),
        events,
    )
    if span.status and span.status.lower() == "error":
        category, span.error_message = otel.failure(metadata, events or [], span.error_message)
        span.error_category = span.error_category or category
    yield span
    for child in children:
        yield from read({"traceId": trace_id, "parent": span_id} | child)


def inline_events(events: Any) -> list[InlineEvent]:
    """The events of a span, from a list of objects with a name and a time."""
    return [
        InlineEvent(
            text(event.get("name", event.get("event_name"))) or "",
            time_ms(event.get("timestamp", event.get("time", event.get("ts", event.get("timestampMs"))))),
            as_dict(event.get("attributes", event.get("metadata"))),
        )
        for event in dicts_in(events)
    ]


def _take_children(metadata: dict[str, Any]) -> list[dict[str, Any]]:
    """The spans that are written inside their parent. Any other list stays metadata."""
    children = dicts_in(metadata["children"])
    are_spans = all(has_span_id(child) or {"id", "name"} <= child.keys() for child in children)
    if not children or not are_spans or len(children) < len(metadata["children"]):
        return []
    del metadata["children"]
    return children


def _sorted_out(record: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The parts of a span, each under its best spelling, and the other keys as metadata."""
    parts, metadata = {}, dict(record)
    for part, keys in _spellings_among(tuple(record)):
        # Rows from one table have every column, and a null in one must not hide another.
        for key in keys:
            if record[key] is not None:
                break
        else:
            key = keys[0]
        parts[part] = metadata.pop(key)
    return parts, metadata


@lru_cache(maxsize=256)
def _spellings_among(keys: tuple[str, ...]) -> list[tuple[str, list[str]]]:
    """Each part that `keys` spell, with its spellings from best to worst."""
    found: dict[str, list[str]] = {}
    for key in sorted(_KEYS.keys() & keys, key=_KEYS.__getitem__):
        found.setdefault(_KEYS[key][0], []).append(key)
    return list(found.items())


def _times(parts: dict[str, Any]) -> tuple[float | None, float | None, bool]:
    """The start, the end, and whether the span began without ending. A lone `ts` is only a point."""
    start, end = _time(parts, "start", "start_ms", "start_ns"), _time(parts, "end", "end_ms", "end_ns")
    began = start is not None or "end" in parts
    if start is None:
        start = time_ms(parts.get("point"))
    if not end and start:
        end = None
    if (duration := number(parts.get("duration_ms"))) is not None:
        if end is None and start is not None:
            end = round(start + duration, 3)
        elif start is None and end:
            start = round(end - duration, 3)
    # An end or a duration that is there but cannot be read costs only itself.
    is_open = began and start is not None and end is None
    return start, end, is_open and not (_unreadable(parts.get("end")) or parts.get("duration_ms"))


def _time(parts: dict[str, Any], plain: str, in_ms: str, in_ns: str) -> float | None:
    if parts.get(plain) is not None:
        return time_ms(parts[plain])
    if parts.get(in_ms) is not None:
        return time_ms(parts[in_ms], 1)
    return time_ms(parts[in_ns], 1_000_000) if in_ns in parts else None


def _unreadable(end: Any) -> bool:
    return bool(end) and time_ms(end) is None
