"""The OpenAI Agents SDK's exported traces and spans."""

from collections.abc import Iterator
from typing import Any

from tracetui.formats.conventions import kind_of
from tracetui.formats.events import NO_ID, PLAIN_KIND, Event, SpanRecord, TraceInfo, Unreadable
from tracetui.formats.values import as_dict, identifier, text, time_ms


def claims(record: dict[str, Any]) -> bool:
    return record.get("object") in ("trace", "trace.span")


def read(record: dict[str, Any]) -> Iterator[Event | Unreadable]:
    get = record.get
    if get("object") == "trace":
        # It has no times and no outcome, so it is no span.
        if trace_id := identifier(get("id")):
            said = {key: get(key) for key in ("workflow_name", "group_id") if get(key)}
            yield TraceInfo(trace_id, as_dict(get("metadata")) | said)
        return
    trace_id, span_id = identifier(get("trace_id")), identifier(get("id"))
    if not trace_id or not span_id:
        yield NO_ID
        return
    data = {key: value for key, value in as_dict(get("span_data")).items() if value is not None}
    name, error = _name(data), get("error")
    if usage := as_dict(data.get("data")).get("usage"):
        data.setdefault("usage", usage)
    if as_dict(data.get("data")).get("sdk_span_type") == "task":
        data["workflow_name"] = data["data"].get("name")
    elif data.get("type") == "agent":
        data["agent_name"] = name
    if error:
        data["error"] = error
    details = as_dict(as_dict(error).get("data")).get("error")
    message = ": ".join(str(part) for part in (as_dict(error).get("message", error), details) if part)
    yield SpanRecord(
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
