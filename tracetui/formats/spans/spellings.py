"""The table of what the keys of a span-like record mean. Case and punctuation make no difference."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

# Each part with its spellings, from best to worst.
_TAKEN = {
    "trace_id": "run_id trace_id context.trace_id root_span_id",
    "span_id": "span_id context.span_id",
    "parent_id": "parent_id parent_span_id parent parent_span_context span_parents",
    "name": "name display_name span_name op_name operation_name",
    "kind": "kind span_kind span_type type",
    "status": "status status_code",
    "point": "ts timestamp time timestamp_ms timestamp_utc ts_utc ts_ms time_utc datetime asctime t",
    "start": "start_time started_at start start_ts start_timestamp",
    "end": "end_time ended_at end end_ts finished_at completed_at end_timestamp",
    "start_ms": "start_ms start_time_ms started_at_ms",
    "end_ms": "end_ms end_time_ms ended_at_ms",
    "start_ns": "start_ns start_time_ns start_time_unix_nano",
    "end_ns": "end_ns end_time_ns end_time_unix_nano",
    "duration_ms": "duration_ms",
    "category": "error_category error_type",
    "message": "error_message status_message",
    "attributes": "attributes metadata",
    "events": "events span_events",
}
# These say more than the part that they give, so they stay in the metadata as well.
_KEPT = {
    "id": "id",
    "session": "session_id task_id conversation_id thread_id request_id correlation_id episode_id run trace",
    "event": "event event_type event_name phase",
    "tool": "tool tool_name function_name invoked_tool tool_used tool_called selected_tool",
    "step": "step_name node node_name operation op action step stage agent agent_name component",
    "call_id": "tool_call_id call_id tool_use_id",
    "model": "model model_name",
    "error": "error exception is_error exit_code return_code",
    "success": "success ok succeeded",
    "level": "level levelname severity severity_text",
    "children": "children child_spans",
    "summary": "summary",
    "context": "context span_context",
    "holder": "span_attributes meta metrics",
    "payload": "data payload details",
}
_MS_PER_UNIT = {
    **dict.fromkeys(("ms", "millis", "milliseconds"), 1.0),
    **dict.fromkeys(("s", "sec", "secs", "seconds"), 1000.0),
    **dict.fromkeys(("us", "micros", "microseconds"), 0.001),
    **dict.fromkeys(("ns", "nano", "nanos", "nanoseconds"), 0.000001),
}
_LENGTH = re.compile(
    "(?:total)?(?:duration|latency|elapsed(?:time)?|took|(?:execution|exec|response|run|wall)time)"
    f"(?:in)?({'|'.join(_MS_PER_UNIT)})?"
)
_PUNCTUATION = re.compile(r"[_.\-@ ]")
TIMES = frozenset({"point", "start", "end", "start_ms", "end_ms", "start_ns", "end_ns"})


def bare(key: str) -> str:
    return _PUNCTUATION.sub("", key).lower()


_MEANINGS = {
    bare(key): (part, rank)
    for part, keys in (_TAKEN | _KEPT).items()
    for rank, key in enumerate(keys.split())
}


class Spelling(NamedTuple):
    """How some keys spell the parts of a span."""

    parts: dict[str, list[str]]
    lengths: list[tuple[str, float | None]]
    """The keys of durations, with the milliseconds in their unit if they name one."""
    dotted: list[str]
    """Attributes that are columns of their own, as in a data frame."""


@lru_cache(maxsize=1024)
def spelling_of(keys: tuple[str, ...]) -> Spelling:
    parts: dict[str, list[str]] = {}
    for (part, _), key in sorted((_MEANINGS[bare(key)], key) for key in keys if bare(key) in _MEANINGS):
        parts.setdefault(part, []).append(key)
    lengths = [(key, _MS_PER_UNIT.get(found[1])) for key in keys if (found := _LENGTH.fullmatch(bare(key)))]
    return Spelling(parts, lengths, [key for key in keys if key.startswith("attributes.")])


def part_of(record: dict[str, Any], part: str) -> Any:
    keys = spelling_of(tuple(record)).parts.get(part, ())
    return next((record[key] for key in keys if record[key] is not None), None)


def lifted(record: dict[str, Any], *, is_step: bool = False) -> tuple[dict[str, Any], Spelling]:
    """The record with what it keeps under a parent key, such as `context`, beside its own keys."""
    spelling = spelling_of(tuple(record))
    parts = spelling.parts
    if not (is_step or "context" in parts or "holder" in parts):
        return record, spelling
    inner: dict[str, Any] = {}
    for part in ("holder", "context", "payload") if is_step else ("holder", "context"):
        for key in parts.get(part, ()):
            if type(value := record[key]) is dict and (part != "context" or part_of(value, "span_id")):
                inner |= value
    if not inner:
        return record, spelling
    # What the record itself says wins, however either spells it.
    for part, keys in spelling_of(tuple(inner)).parts.items():
        for key in keys if part in parts and part in _TAKEN else ():
            del inner[key]
    record = inner | record
    return record, spelling_of(tuple(record))


def sorted_out(record: dict[str, Any], spelling: Spelling) -> tuple[dict[str, Any], dict[str, Any]]:
    """The parts of a span, each under its best spelling, and the other keys as metadata."""
    parts, metadata = {}, dict(record)
    for part, keys in spelling.parts.items():
        # Rows from one table have every column, and a null in one must not hide another.
        for key in keys:
            if record[key] is not None:
                break
        else:
            key = keys[0]
        parts[part] = metadata.pop(key) if part in _TAKEN else record[key]
    for key in spelling.dotted:
        if (value := metadata.pop(key)) is not None:
            metadata[key.removeprefix("attributes.")] = value
    return parts, metadata
