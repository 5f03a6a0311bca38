"""LangSmith runs, flat or nested in `child_runs`."""

import re
from collections.abc import Iterator
from typing import Any

from tracetui.formats.conventions import kind_of
from tracetui.formats.events import NO_ID, PLAIN_KIND, Event, InlineEvent, SpanRecord, Unreadable
from tracetui.formats.spans.span_like import inline_events
from tracetui.formats.values import as_dict, dicts_in, identifier, text, time_ms

_ATTEMPT_TAG = re.compile(r"retry:attempt:(\d{1,9})")
# The exception's repr and its traceback, with nothing between them.
_ERROR = re.compile(r"(?:([\w.]+)\()?.*?(?=Traceback \(most recent call last\)|\Z)", re.DOTALL)
_SERVER_USAGE = {"prompt_tokens": "inputTokens", "completion_tokens": "outputTokens", "total_cost": "costUsd"}


def claims(record: dict[str, Any]) -> bool:
    if "run_type" not in record:
        return False
    return "dotted_order" in record or (
        "start_time" in record and ("id" in record or "parent_run_id" in record)
    )


def read(record: dict[str, Any]) -> Iterator[Event | Unreadable]:
    pending: list[tuple[dict[str, Any], SpanRecord | None]] = [(record, None)]
    while pending:
        run, parent = pending.pop()
        span = _span(run, parent)
        yield span or NO_ID
        pending += ((child, span) for child in reversed(dicts_in(run.get("child_runs"))))


def _span(run: dict[str, Any], parent: SpanRecord | None) -> SpanRecord | None:
    get = run.get
    if not (span_id := identifier(get("id") or get("run_id"))):
        return None
    # Each step of a dotted order is a start time, a Z and an id, from the root down to this run.
    path = [step.partition("Z")[2] for step in str(get("dotted_order") or "").split(".")]
    ancestors = run["parent_run_ids"] if type(get("parent_run_ids")) is list else []
    stated = get("parent_run_id") or (parent and parent.span_id) or (path[:-1] or ancestors or [None])[-1]
    parent_id = identifier(stated)
    trace_id = identifier(get("trace_id")) or path[0] or (parent.trace_id if parent else "")
    events = inline_events(
        [event for event in dicts_in(get("events")) if event.get("name") not in ("start", "end")]
    )
    first_token = time_ms(get("first_token_time")) or next(
        (n.timestamp_ms for n in events if n.name == "new_token"), None
    )
    if first_token:
        events.append(InlineEvent("first_output", first_token, {}))
    metadata, error = _metadata(run), text(get("error") or get("error_preview")) or ""
    found, has_failed = _ERROR.match(error), str(get("status")).lower() == "error"
    if found and found.end() < len(error):
        metadata["traceback"] = error[found.end() :]
    return SpanRecord(
        trace_id,
        span_id,
        parent_id,
        text(get("name")) or "",
        kind_of(get("run_type")) or PLAIN_KIND,
        time_ms(get("start_time")),
        time_ms(get("end_time")),
        "open" if not get("end_time") else "error" if error or has_failed else "ok",
        metadata,
        found[1] if found else None,
        (found[0].strip() or None) if found else None,
        events or None,
    )


def _metadata(run: dict[str, Any]) -> dict[str, Any]:
    extra = as_dict(run.get("extra"))
    metadata = {key: run[key] for key in ("inputs", "outputs", "tags", "session_name") if run.get(key)}
    for own in (run.get("custom_metadata"), run.get("metadata"), extra.get("metadata")):
        metadata |= as_dict(own)
    metadata |= {key: value for key, value in extra.items() if key != "metadata" and value}
    if attempt := _ATTEMPT_TAG.search(str(run.get("tags"))):
        metadata["attempt"] = int(attempt[1])
    if kind_of(run.get("run_type")) == "model" and (usage := _usage(as_dict(run.get("outputs")))):
        metadata["usage"] = usage
    used = as_dict(run.get("token_usage")) | as_dict(run.get("costs")) | run
    return metadata | {key: used[written] for written, key in _SERVER_USAGE.items() if used.get(written)}


def _usage(outputs: dict[str, Any]) -> Any:
    generation = outputs.get("generations")
    while isinstance(generation, list) and generation:
        generation = generation[0]
    message = as_dict(as_dict(generation).get("message"))
    return (
        as_dict(message.get("kwargs", message)).get("usage_metadata")
        or outputs.get("usage_metadata")
        or outputs.get("usage")
        or as_dict(outputs.get("llm_output")).get("token_usage")
    )
