"""Native events as the plain dictionaries that a recorder writes. Their values must be plain too."""

from typing import Any

Event = dict[str, Any]
Fields = dict[str, Any]


def span_started(
    run_id: str,
    span_id: str,
    name: str,
    kind: str,
    at_ms: float | None,
    parent_id: str | None,
    metadata: Fields | None = None,
    otel: Fields | None = None,
) -> Event:
    event: Event = {
        "type": "span_started",
        "traceId": run_id,
        "spanId": span_id,
        "name": name,
        "kind": kind,
        "timestampMs": at_ms,
        "parentSpanId": parent_id,
    }
    if metadata:
        event["metadata"] = metadata
    if otel:
        event["otel"] = otel
    return event


def span_event(
    run_id: str, span_id: str, name: str, at_ms: float | None, metadata: Fields | None = None
) -> Event:
    event: Event = {
        "type": "span_event",
        "traceId": run_id,
        "spanId": span_id,
        "name": name,
        "timestampMs": at_ms,
    }
    if metadata:
        event["metadata"] = metadata
    return event


def span_ended(
    run_id: str,
    span_id: str,
    at_ms: float | None,
    status: str | None,
    category: str | None = None,
    message: str | None = None,
    metadata: Fields | None = None,
    name: str | None = None,
) -> Event:
    """`name` is for a span that was renamed while it ran."""
    event: Event = {
        "type": "span_ended",
        "traceId": run_id,
        "spanId": span_id,
        "timestampMs": at_ms,
        "status": status,
    }
    if category is not None:
        event["errorCategory"] = category
    if message is not None:
        event["errorMessage"] = message
    if metadata:
        event["metadata"] = metadata
    if name is not None:
        event["name"] = name
    return event


def trace_terminated(run_id: str, at_ms: float | None, reason: str) -> Event:
    return {"type": "trace_terminated", "traceId": run_id, "timestampMs": at_ms, "reason": reason}
