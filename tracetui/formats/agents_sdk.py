"""What the OpenAI Agents SDK's exports mean, for its reader and for the processor that records it."""

from typing import Any, NamedTuple

from tracetui.formats.conventions import kind_of
from tracetui.formats.values import as_dict, text


class Described(NamedTuple):
    name: str
    kind: str | None
    metadata: dict[str, Any]
    error_message: str | None


def describe_trace(record: dict[str, Any]) -> dict[str, Any]:
    """Its metadata. A trace has no times and no outcome, so it is no span."""
    said = {key: record[key] for key in ("workflow_name", "group_id") if record.get(key)}
    return as_dict(record.get("metadata")) | said


def describe_span(record: dict[str, Any]) -> Described:
    data = {key: value for key, value in as_dict(record.get("span_data")).items() if value is not None}
    name, error = _name(data), record.get("error")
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
    return Described(name, kind_of(data.get("type")), data, message or None)


def _name(data: dict[str, Any]) -> str:
    if data.get("type") == "handoff":
        return f"handoff to {data['to_agent']}" if data.get("to_agent") else "handoff"
    return text(data.pop("name", None) or data.get("type")) or ""
