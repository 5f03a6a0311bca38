"""OTLP JSON, in the dialects of the SDKs, the Collector, Tempo and protobuf's own JSON."""

from collections.abc import Iterator
from typing import Any

from tracetui.formats.events import Event, InlineEvent, Unreadable
from tracetui.formats.spans import otel
from tracetui.formats.values import as_dict, dicts_in, has_span_id, number, otel_id, text, time_ms

_RESOURCE_LISTS = ("resourceSpans", "resource_spans", "batches")
_SCOPE_LISTS = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans", "instrumentation_library_spans")
WRAPPER_KEYS = (*_RESOURCE_LISTS, *_SCOPE_LISTS, "trace", "result")
_OTHER_SIGNALS = ("resourceMetrics", "resourceLogs", "resource_metrics", "resource_logs")
_SIGNS = frozenset({*_RESOURCE_LISTS, *_SCOPE_LISTS, *_OTHER_SIGNALS, "startTimeUnixNano"})
_CAMEL_IDS = ("traceId", "spanId", "parentSpanId")
_SNAKE_IDS = ("trace_id", "span_id", "parent_span_id")
_NANOS_PER_MS = 1_000_000


def claims(record: dict[str, Any]) -> bool:
    if has_span_id(record):
        return _is_span(record)
    return not _SIGNS.isdisjoint(_unwrapped(record))


def read(record: dict[str, Any]) -> Iterator[Event | Unreadable]:
    if not has_span_id(record):
        if str(record.get("status")).upper() == "PARTIAL":
            reason = f": {record['message']!r:.200}" if record.get("message") else ""
            yield Unreadable(f"The reply says that it is partial{reason}.", is_partial=True)
        record = _unwrapped(record)
    if _is_span(record):
        yield read_span(record, {})
        return
    for resource_spans in _listed(record, _RESOURCE_LISTS) or [record]:
        resource = attributes(as_dict(resource_spans.get("resource")).get("attributes"))
        for scope_spans in _listed(resource_spans, _SCOPE_LISTS):
            origin = {"resource": resource}
            if scope := as_dict(scope_spans.get("scope") or scope_spans.get("instrumentationLibrary")):
                origin["scope"] = {key: scope[key] for key in ("name", "version") if key in scope}
            for span in dicts_in(scope_spans.get("spans")):
                yield read_span(span, origin)


def read_span(span: dict[str, Any], origin: dict[str, Any]) -> Event | Unreadable:
    get = span.get
    trace_id, span_id, parent_id = map(get, _CAMEL_IDS if "spanId" in span else _SNAKE_IDS)
    start = get("startTimeUnixNano", get("start_time_unix_nano"))
    end = get("endTimeUnixNano", get("end_time_unix_nano"))
    status = get("status")
    code, message = (status.get("code"), status.get("message")) if type(status) is dict else (status, None)
    if kind := get("kind"):
        origin = {**origin, "kind": kind}
    if links := get("links"):
        origin = {**origin, "links": [_link(link) for link in dicts_in(links)]}
    metadata = attributes(get("attributes"))
    otel.note_dropped(
        metadata,
        get("droppedAttributesCount", get("dropped_attributes_count")),
        get("droppedEventsCount", get("dropped_events_count")),
    )
    return otel.span(
        otel_id(trace_id, 32),
        otel_id(span_id, 16),
        otel_id(parent_id, 16),
        get("name"),
        time_ms(start, _NANOS_PER_MS),
        time_ms(end, _NANOS_PER_MS),
        otel.status_word(code),
        message,
        metadata,
        [_event(event) for event in dicts_in(events)] if (events := get("events")) else None,
        origin or None,
        int(number(get("flags")) or 0),
    )


def attributes(pairs: Any) -> dict[str, Any]:
    if type(pairs) is not list:
        return as_dict(pairs)
    return {str(pair.get("key")): unboxed(pair.get("value")) for pair in pairs if type(pair) is dict}


def unboxed(boxed: Any) -> Any:
    if type(boxed) is not dict:
        return boxed
    for box, value in boxed.items():
        if box in ("stringValue", "string_value", "boolValue", "bool_value") and value is not None:
            return value
        if box in ("intValue", "int_value", "doubleValue", "double_value"):
            return value if (parsed := number(value)) is None else parsed
        if box in ("arrayValue", "array_value"):
            return [unboxed(item) for item in dicts_in(as_dict(value).get("values"))]
        if box in ("kvlistValue", "kvlist_value"):
            return attributes(as_dict(value).get("values"))
        if value is not None:
            return value
    return None


def _is_span(record: dict[str, Any]) -> bool:
    """MLflow and home-made dumps share the snake_case times, but not the list of attributes."""
    return "startTimeUnixNano" in record or (
        "start_time_unix_nano" in record and type(record.get("attributes")) is list
    )


def _event(event: dict[str, Any]) -> InlineEvent:
    at_ms = time_ms(event.get("timeUnixNano", event.get("time_unix_nano")), _NANOS_PER_MS)
    return InlineEvent(text(event.get("name")) or "", at_ms, attributes(event.get("attributes")))


def _link(link: dict[str, Any]) -> dict[str, Any]:
    trace_id, span_id = link.get("traceId", link.get("trace_id")), link.get("spanId", link.get("span_id"))
    return otel.link(trace_id, span_id, attributes(link.get("attributes")))


def _listed(holder: dict[str, Any], keys: tuple[str, ...]) -> list[dict[str, Any]]:
    for key in keys:
        if holder.get(key):
            return dicts_in(holder[key])
    return []


def _unwrapped(record: dict[str, Any]) -> dict[str, Any]:
    """Version 2 of Tempo's API and version 3 of Jaeger's put the request under one key."""
    inner = as_dict(record.get("trace") or record.get("result")) if len(record) <= 4 else None
    return inner or record
