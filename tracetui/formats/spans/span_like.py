"""One object that describes a span, in whatever words: its name, kind, times and status."""

import re
from functools import lru_cache
from typing import Any, Literal

from tracetui.formats.conventions import kind_of
from tracetui.formats.events import PLAIN_KIND, InlineEvent, SpanRecord
from tracetui.formats.spans import otel, otlp
from tracetui.formats.spans.spellings import Spelling, part_of, sorted_out
from tracetui.formats.values import (
    as_dict,
    dicts_in,
    identifier,
    number,
    parse_embedded_json,
    snake_case,
    text,
    time_ms,
)

Phase = Literal["start", "call", "end", "error"]
_PHASE_WORDS: dict[Phase, str] = {
    "start": "start started starting begin enter request",
    "call": "call called use",
    "end": "end ended finish finished complete completed done stop exit response result success",
    "error": "error failed failure exception",
}
_PHASES = {word: phase for phase, words in _PHASE_WORDS.items() for word in words.split()}
# A key that says what a span is to OpenTelemetry says nothing of what it is to an agent.
_PLAIN_KINDS = re.compile(
    r"(?i:(?:span_?kind[._])?(?:internal|client|server|producer|consumer|[0-5]))|CHAIN|UNKNOWN"
)
_OP_ADDRESS = re.compile(r"weave:///.*/op/([^:]*)")
_NO_ERROR: tuple[Any, ...] = (
    None,
    False,
    "",
    "0",
    "false",
    "False",
    "none",
    "None",
    "null",
    "NaN",
    "n/a",
    "N/A",
    [],
    {},
)
_EARLIEST_NANOS = 1e17


Described = tuple[SpanRecord, dict[str, Any], float | None]
"""A span, whose ids are empty where the record has none; the record's parts; its duration in ms."""


def describe(record: dict[str, Any], spelling: Spelling) -> Described:
    parts, metadata = sorted_out(record, spelling)
    get = parts.get
    if attributes := get("attributes"):
        metadata.update(_attributes(attributes) or {"attributes": attributes})
    if "summary" in parts:
        _add_usage_by_model(metadata, as_dict(as_dict(parts["summary"]).get("usage")))
    duration, has_length = _duration(record, spelling, get("start")) if spelling.lengths else (None, False)
    started_at_ms, ended_at_ms, is_open = _times(parts, duration)
    if started_at_ms is None and get("duration_ms") is not None:
        metadata["duration_ms"] = get("duration_ms")  # It has no place on the timeline, but is evidence.
    name = text(get("name")) or ""
    span = SpanRecord(
        identifier(get("trace_id")) or "",
        identifier(get("span_id")) or identifier(get("id")) or "",
        parent if type(parent := get("parent_id")) is str and parent else _parent_id(parent, metadata),
        found[1] if name.startswith("weave:") and (found := _OP_ADDRESS.match(name)) else name,
        _kind(text(get("kind"))),
        started_at_ms,
        ended_at_ms,
        None,
        metadata,
        text(get("category")),
        events=inline_events(parts["events"]) if get("events") else None,
    )
    if get("status") == "ok" and "error" not in parts and "message" not in parts:
        span.status = "ok"
    else:
        _read_status(span, parts)
    if is_open and not has_length:
        span.status = "open"
    return span, parts, duration


def inline_events(events: Any) -> list[InlineEvent]:
    """The events of a span, from a list of objects with a name and a time."""
    return [
        InlineEvent(
            text(part_of(event, "name") or part_of(event, "event")) or "",
            time_ms(part_of(event, "point")),
            _attributes(part_of(event, "attributes")),
        )
        for event in dicts_in(events)
    ]


@lru_cache(maxsize=1024)
def phase_of(word: str) -> tuple[str, Phase | None]:
    """`on_tool_start` as `tool` and `start`."""
    stem, _, last = snake_case(word).replace(":", "_").removeprefix("on_").rpartition("_")
    if (stem, last) == ("tool", "output"):  # Of anything else, output comes before the end.
        return stem, "end"
    return (stem.removesuffix("_call"), _PHASES[last]) if last in _PHASES else (word, None)


def joined(start: SpanRecord, end: SpanRecord, duration_ms: float | None) -> SpanRecord:
    """One span, from the line for its start and that for its end."""
    ended_at_ms = end.timestamp_ms if end.ended_at_ms is None else end.ended_at_ms
    if ended_at_ms is None and start.timestamp_ms is not None and duration_ms is not None:
        ended_at_ms = round(start.timestamp_ms + duration_ms, 3)
    end.timestamp_ms, end.ended_at_ms = start.timestamp_ms, ended_at_ms
    end.span_id, end.parent_span_id = start.span_id, start.parent_span_id or end.parent_span_id
    end.trace_id, end.name = start.trace_id or end.trace_id, start.name or end.name
    end.kind = end.kind if start.kind == PLAIN_KIND else start.kind
    end.metadata = start.metadata | {key: value for key, value in end.metadata.items() if value is not None}
    return end


def stamp_as_end(described: Described) -> None:
    """For a line that was written when its work was over: its one time is the end."""
    span, parts, duration_ms = described
    if duration_ms is not None and (at_ms := time_ms(parts.get("point"))) == span.timestamp_ms and at_ms:
        span.timestamp_ms, span.ended_at_ms = round(at_ms - duration_ms, 3), at_ms


@lru_cache(maxsize=1024)
def _kind(word: str | None) -> str:
    if not word or _PLAIN_KINDS.fullmatch(word):
        return PLAIN_KIND
    return (word.isupper() and kind_of(word)) or word


def _attributes(value: Any) -> dict[str, Any]:
    """From an object, or a list of keys and typed values."""
    if type(value := parse_embedded_json(value)) is not list:
        return as_dict(value)
    pairs = ({key.lower(): inner for key, inner in pair.items()} for pair in dicts_in(value))
    return {
        str(pair["key"]): as_dict(boxed := pair.get("value")).get("Value", otlp.unboxed(boxed))
        for pair in pairs
        if "key" in pair
    }


def _add_usage_by_model(metadata: dict[str, Any], by_model: dict[str, Any]) -> None:
    total: dict[str, float] = {}
    for usage in by_model.values():
        for key, value in as_dict(usage).items():
            if (amount := number(value)) is not None:
                total[key] = total.get(key, 0) + amount
    if total:
        metadata.setdefault("usage", total)


def _parent_id(parent: Any, metadata: dict[str, Any]) -> str | None:
    if type(parent) is list:
        return identifier(parent[0]) if parent else None
    if type(parent) is not dict:
        return identifier(parent)
    parent_id = identifier(part_of(parent, "span_id") or part_of(parent, "id"))
    if parent.get("Remote") or parent.get("isRemote") or parent.get("is_remote"):
        metadata[otel.REMOTE_PARENT] = parent_id
    return parent_id


def _read_status(span: SpanRecord, parts: dict[str, Any]) -> None:
    status, message, error = parts.get("status"), parts.get("message"), parts.get("error")
    if type(status) is dict:
        stated = {key.lower(): value for key, value in status.items()}
        message = message or stated.get("message") or stated.get("description")
        status = otel.status_word(stated.get("code", stated.get("status_code")))
    elif type(status) is int and 100 <= status < 600:
        span.metadata["status"], status = status, "error" if status >= 400 else "ok"
    elif type(status) is str and status.startswith(("StatusCode.", "STATUS_CODE_")):
        status = otel.status_word(status)
    if error in _NO_ERROR:
        error = None
    elif raised := as_dict(parse_embedded_json(error)):
        span.error_category = span.error_category or text(raised.get("type"))
        error = raised.get("message") or error
    if status is None:
        if error or parts.get("success") is False or str(parts.get("level")).lower() in ("error", "fatal"):
            status = "error"
        elif "error" in parts or parts.get("success") is True:
            status = "ok"
    span.status, span.error_message = (
        text(status),
        text(message or (error not in (None, 1) and error) or None),
    )
    if span.status and span.status.lower() == "error":
        category, span.error_message = otel.failure(span.metadata, span.events or [], span.error_message)
        span.error_category = span.error_category or category


def _duration(record: dict[str, Any], spelling: Spelling, start: Any) -> tuple[float | None, bool]:
    """In milliseconds, and whether there is any. One that cannot be used still shows that the span ended."""
    for key, ms_per_unit in spelling.lengths:
        if ms_per_unit is None and (number(start) or 0) >= _EARLIEST_NANOS:
            ms_per_unit = 0.000001  # Datadog counts both in nanoseconds.
        if ms_per_unit and (length := number(record[key])) is not None:
            return length * ms_per_unit, True
    return None, any(record[key] for key, _ in spelling.lengths)


def _times(parts: dict[str, Any], duration: float | None) -> tuple[float | None, float | None, bool]:
    """The start, the end, and whether the span began without ending. A lone `ts` is only a point."""
    start, end = _time(parts, "start", "start_ms", "start_ns"), _time(parts, "end", "end_ms", "end_ns")
    began = start is not None or "end" in parts
    if start is None:
        start = time_ms(parts.get("point"))
    if not end and start:
        end = None
    if duration is not None:
        if end is None and start is not None:
            end = round(start + duration, 3)
        elif start is None and end:
            start = round(end - duration, 3)
    # An end that is there but cannot be read costs only itself.
    is_open = began and start is not None and end is None
    return start, end, is_open and not (parts.get("end") and time_ms(parts["end"]) is None)


def _time(parts: dict[str, Any], plain: str, in_ms: str, in_ns: str) -> float | None:
    if parts.get(plain) is not None:
        return time_ms(parts[plain])
    if parts.get(in_ms) is not None:
        return time_ms(parts[in_ms], 1)
    return time_ms(parts[in_ns], 1_000_000) if in_ns in parts else None
