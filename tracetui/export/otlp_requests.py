"""A trace as OTLP JSON requests.

What OTLP has no field for travels in `tracetui.*` attributes, from which reading restores it.
"""

import hashlib
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby
from typing import Any

import msgspec

from tracetui.export.native_events import Scrub, span_events
from tracetui.formats.events import Event, SpanEnd, SpanEvent, SpanStart
from tracetui.formats.spans.otel import OWN_PREFIX
from tracetui.formats.values import as_dict, dicts_in
from tracetui.model.forest import Forest
from tracetui.model.trace import Trace

_SPANS_PER_REQUEST = 100
# What a Collector accepts unless it is told otherwise.
_REQUEST_BYTES = 4 * 1024 * 1024
_HEX = re.compile("[0-9a-f]*[1-9a-f][0-9a-f]*")
_SPAN_KINDS = {
    word: code for code, word in enumerate(("internal", "server", "client", "producer", "consumer"), 1)
}
_IDS = (("traceId", "trace_id", 32), ("spanId", "span_id", 16), ("parentSpanId", "parent_span_id", 16))
_STATUS_CODES = {"ok": 1, "error": 2}


def requests_of(forest: Forest, trace: Trace, scrub: Scrub | None = None) -> Iterator[dict[str, Any]]:
    termination = forest.terminations.get(trace.id)
    reason = (scrub(termination) if scrub else termination).reason if termination else None
    for first in range(0, len(trace.spans), _SPANS_PER_REQUEST):
        some = trace.spans[first : first + _SPANS_PER_REQUEST]
        yield from _requests([span_events(forest, trace, span, scrub) for span in some], reason)


def _requests(spans: list[list[Event]], termination: str | None) -> Iterator[dict[str, Any]]:
    """One request, or those of each half if it would be too large."""
    resource_spans = []
    for (resource, scope), group in groupby(spans, _origin):
        attributes = _attributes(as_dict(resource) or {"service.name": "unknown_service"})
        scope_spans = {"scope": _scope(scope), "spans": [_span(events, termination) for events in group]}
        resource_spans.append({"resource": {"attributes": attributes}, "scopeSpans": [scope_spans]})
    request = {"resourceSpans": resource_spans}
    if len(spans) == 1 or len(msgspec.json.encode(request)) < _REQUEST_BYTES:
        yield request
    else:
        yield from _requests(spans[: len(spans) // 2], termination)
        yield from _requests(spans[len(spans) // 2 :], termination)


def _origin(events: list[Event]) -> tuple[Any, Any]:
    assert isinstance(events[0], SpanStart)
    otel = events[0].otel or {}
    return otel.get("resource"), otel.get("scope")


def _scope(scope: Any) -> dict[str, str]:
    return {key: str(value) for key, value in as_dict(scope).items() if key in ("name", "version")}


def _span(events: list[Event], termination: str | None) -> dict[str, Any]:
    start, end = events[0], events[-1] if isinstance(events[-1], SpanEnd) else None
    assert isinstance(start, SpanStart)
    otel = start.otel or {}
    span: dict[str, Any] = {"name": start.name, "kind": _span_kind(otel.get("kind"))}
    own: dict[str, Any] = {"kind": start.kind}
    for key, field, digits in _IDS:
        if id_ := getattr(start, field):
            span[key] = _hex_id(id_, digits)
            if span[key] != id_:
                own[field] = id_
    start_nanos, end_nanos = _nanos(start.timestamp_ms), _nanos(end.timestamp_ms) if end else "0"
    if start_nanos is None:
        own["started_at_ms"] = start.timestamp_ms
    if end and end_nanos in (None, "0"):
        own["ended_at_ms"], end_nanos = end.timestamp_ms, start_nanos
    span["startTimeUnixNano"], span["endTimeUnixNano"] = start_nanos or "0", end_nanos or "0"
    if not end or end.status not in _STATUS_CODES or end_nanos in (None, "0"):
        own["status"] = end.status if end else "open"
    if end:
        span["status"] = {"code": _STATUS_CODES.get(end.status or "", 0), "message": end.error_message or ""}
        if end.error_category:
            own["error_category"] = end.error_category
    if termination is not None:
        own["terminated"] = termination
    span["attributes"] = _attributes((start.metadata or {}) | {OWN_PREFIX + key: own[key] for key in own})
    if moments := events[1 : -1 if end else None]:
        span["events"] = [_event(moment) for moment in moments if isinstance(moment, SpanEvent)]
    if links := otel.get("links"):
        span["links"] = [_link(link) for link in dicts_in(links)]
    return span


def _event(moment: SpanEvent) -> dict[str, Any]:
    event = {"name": moment.name, "attributes": _attributes(moment.metadata or {})}
    return {"timeUnixNano": at, **event} if (at := _nanos(moment.timestamp_ms)) else event


def _link(link: dict[str, Any]) -> dict[str, Any]:
    return {
        "traceId": _hex_id(str(link.get("traceId")), 32),
        "spanId": _hex_id(str(link.get("spanId")), 16),
        "attributes": _attributes(as_dict(link.get("attributes"))),
    }


@lru_cache(maxsize=256)
def _hex_id(id_: str, digits: int) -> str:
    """The id itself if OTLP can hold it, else always the same stand-in for it."""
    if len(id_) == digits and _HEX.fullmatch(id_):
        return id_
    return hashlib.blake2b(id_.encode(), digest_size=digits // 2).hexdigest()


def _nanos(at_ms: float | None) -> str | None:
    nanos = -1 if at_ms is None else round(at_ms * 1000) * 1000
    return str(nanos) if 0 <= nanos < 2**64 else None


def _span_kind(kind: Any) -> int:
    if kind is None or (type(kind) is int and 1 <= kind <= len(_SPAN_KINDS)):
        return kind or 1
    return _SPAN_KINDS.get(str(kind).lower().replace(".", "_").rpartition("_")[2], 1)


def _attributes(values: dict[str, Any]) -> list[dict[str, Any]]:
    return [{"key": key, "value": _boxed(value)} for key, value in values.items()]


def _boxed(value: Any) -> dict[str, Any]:
    if type(value) is str:
        return {"stringValue": value}
    if type(value) is int:
        return {"intValue" if -(2**63) <= value < 2**63 else "stringValue": str(value)}
    if type(value) is list:
        return {"arrayValue": {"values": [_boxed(item) for item in value]}}
    if type(value) is dict:
        return {"kvlistValue": {"values": _attributes(value)}}
    return {} if value is None else {"boolValue" if type(value) is bool else "doubleValue": value}
