"""The OpenAI Agents SDK's exported traces and spans."""

from collections.abc import Iterator
from typing import Any

from tracetui.formats.conventions import kind_of
from tracetui.formats.events import NO_ID, PLAIN_KIND, Event, Unreadable, Whole
from tracetui.formats.values import fields, identifier, text, time_ms


def claims(record: dict[str, Any]) -> bool:
    return record.get("object") in ("trace", "trace.span")


def read(record: dict[str, Any]) -> Iterator[Event | Unreadable]:
    get = record.get
    if get("object") == "trace":
        return  # It has no times and no outcome, so it is no span.
    trace_id, span_id = identifier(get("trace_id")), identifier(get("id"))
    if not trace_id or not span_id:
        yield NO_ID
        return
    data = {key: value for key, value in fields(get("span_data")).items() if value is not None}
    name, error = _name(data), get("error")
    if usage := fields(data.get("data")).get("usage"):
        data.setdefault("usage", usage)
    if error:
        data["error"] = error
    details = fields(fields(error).get("data")).get("error")
    message = ": ".join(str(part) for part in (fields(error).get("message", error), details) if part)
    yield Whole(
        trace_id,
        span_id,
        identifier(get("parent_id")),
        name,
        kind_of(data.get("type")) or PLAIN_KIND,
        time_ms(get("started_at")),
        time_ms(get("ended_at")),
        "open" if not get("ended_at") else "error" if error else "ok",
        data,
        error_message=message or None,
    )


def _name(data: dict[str, Any]) -> str:
    if data.get("type") == "handoff":
        return f"handoff to {data['to_agent']}" if data.get("to_agent") else "handoff"
    return text(data.pop("name", None) or data.get("type")) or ""
