"""Jaeger's JSON, as its API and its UI's download give it."""

from collections.abc import Iterator
from typing import Any

from tracetui.formats.events import Event, InlineEvent, Unreadable
from tracetui.formats.spans import otel
from tracetui.formats.values import as_dict, dicts_in, identifier, number, text, time_ms

_MICROS_PER_MS = 1000


def claims(record: dict[str, Any]) -> bool:
    # A reference has both ids too, and is no span.
    return "traceID" in record and ("spans" in record or ("spanID" in record and "refType" not in record))


def read(record: dict[str, Any]) -> Iterator[Event | Unreadable]:
    origins = {key: _origin(process) for key, process in as_dict(record.get("processes")).items()}
    for span in dicts_in(record["spans"]) if "spans" in record else [record]:
        origin = _origin(span["process"]) if span.get("process") else origins.get(str(span.get("processID")))
        yield _span(span, span.get("traceID", record["traceID"]), origin)


def _span(span: dict[str, Any], trace_id: Any, origin: dict[str, Any] | None) -> Event | Unreadable:
    tags = _tags(span.get("tags"))
    start, duration = number(span.get("startTime")), number(span.get("duration"))
    failed = tags.get("error") in (True, "true", "True") or tags.get("otel.status_code") == "ERROR"
    return otel.span(
        _id(trace_id),
        _id(span.get("spanID")),
        _id(_parent(span, trace_id)),
        span.get("operationName"),
        time_ms(start, _MICROS_PER_MS),
        None if start is None or duration is None else time_ms(start + duration, _MICROS_PER_MS),
        "error" if failed else otel.status_word(tags.get("otel.status_code")),
        tags.get("otel.status_description"),
        tags,
        [_log(log) for log in dicts_in(logs)] if (logs := span.get("logs")) else None,
        origin,
    )


def _parent(span: dict[str, Any], trace_id: Any) -> Any:
    followed = None
    for reference in dicts_in(span.get("references")):
        if reference.get("traceID", trace_id) == trace_id:
            if reference.get("refType", "CHILD_OF") == "CHILD_OF":
                return reference.get("spanID")
            followed = followed or reference.get("spanID")
    return followed or (span.get("parentSpanID") if span.get("parentSpanID") != "0" else None)


def _id(value: Any) -> str | None:
    """Hand-made files use ids such as `A`, which are no hex and keep their case."""
    id_ = value if value and type(value) is str else identifier(value)
    return id_.lower() if id_ and len(id_) in (16, 32) else id_


def _tags(pairs: Any) -> dict[str, Any]:
    if type(pairs) is not list:
        return {}
    return {str(pair.get("key")): pair.get("value") for pair in pairs if type(pair) is dict}


def _log(log: dict[str, Any]) -> InlineEvent:
    values = _tags(log.get("fields"))
    return InlineEvent(
        text(values.pop("event", None)) or "log", time_ms(log.get("timestamp"), _MICROS_PER_MS), values
    )


def _origin(process: Any) -> dict[str, Any]:
    process = as_dict(process)
    return {"resource": {"service.name": process.get("serviceName"), **_tags(process.get("tags"))}}
