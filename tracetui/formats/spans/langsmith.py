"""LangSmith runs, flat or nested in `child_runs`."""

import re
from collections.abc import Iterator
from typing import Any

from tracetui.formats.conventions import kind_of
from tracetui.formats.events import NO_ID, PLAIN_KIND, Event, InlineEvent, SpanRecord, Unreadable
from tracetui.formats.spans.flat import inline_events
from tracetui.formats.values import as_dict, dicts_in, identifier, text, time_ms

_ATTEMPT_TAG = re.compile(r"retry:attempt:(\d{1,9})")
# The exception's repr and its traceback, with nothing between them.
_ERROR = re.compile(r"(?:([\w.]+)\()?.*?(?=Traceback \(most recent call last\)|\Z)", re.DOTALL)
_SERVER_USAGE = {"prompt_tokens": "inputTokens", "completion_tokens": "outputTokens", "total_cost": "costUsd"}


def claims(record: dict[str, Any]) -> bool:
    return "run_type" in record and ("dotted_order" in record or ("id" in record and "start_time" in record))


def read(record: dict[str, Any]) -> Iterator[Event | Unreadable]:
    pending: list[tuple[dict[str, Any], SpanRecord | None]] = [(record, None)]
    while pending:
        run, parent = pending.pop()
        span = _span(run, parent)
        yield span or NO_ID
        pending += ((child, span) for child in reversed(dicts_in(run.get("child_runs"))))


def _span(run: dict[str, Any], parent: SpanRecord | None) -> SpanRecord | None:
    get = run.get
    span_id = identifier(get("id"))
    parent_id = identifier(get("parent_run_id")) or (parent.span_id if parent else None)
    # The first step of a dotted order is the root's start time, a Z, and its id.
    root_id = str(get("dotted_order") or "").partition(".")[0].partition("Z")[2]
    trace_id = (
        identifier(get("trace_id")) or root_id or (parent.trace_id if parent else not parent_id and span_id)
    )
    if not trace_id or not span_id:
        return None
    events = inline_events(
        [event for event in dicts_in(get("events")) if event.get("name") not in ("start", "end")]
    )
    first_token = time_ms(get("first_token_time")) or next(
        (n.timestamp_ms for n in events if n.name == "new_token"), None
    )
    if first_token:
        events.append(InlineEvent("first_output", first_token, {}))
    metadata, error = _metadata(run), text(get("error")) or ""
    found = _ERROR.match(error)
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
        "open" if not get("end_time") else "error" if error or get("status") == "error" else "ok",
        metadata,
        found[1] if found else None,
        (found[0].strip() or None) if found else None,
        events or None,
    )


def _metadata(run: dict[str, Any]) -> dict[str, Any]:
    extra = as_dict(run.get("extra"))
    metadata = {key: run[key] for key in ("inputs", "outputs", "tags", "session_name") if run.get(key)}
    metadata |= as_dict(extra.get("metadata"))
    metadata |= {key: value for key, value in extra.items() if key != "metadata" and value}
    if attempt := _ATTEMPT_TAG.search(str(run.get("tags"))):
        metadata["attempt"] = int(attempt[1])
    if run.get("run_type") == "llm" and (usage := _usage(as_dict(run.get("outputs")))):
        metadata["usage"] = usage
    return metadata | {key: run[written] for written, key in _SERVER_USAGE.items() if run.get(written)}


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
