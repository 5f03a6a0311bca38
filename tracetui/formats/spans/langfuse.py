"""Langfuse's exported traces, and its observations on their own."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from tracetui.formats.conventions import kind_of
from tracetui.formats.events import NO_ID, PLAIN_KIND, Event, InlineEvent, SpanRecord, TraceInfo, Unreadable
from tracetui.formats.spans.otel import REMOTE_PARENT
from tracetui.formats.token_usage import holds_usage
from tracetui.formats.values import (
    as_dict,
    dicts_in,
    has_span_id,
    identifier,
    number,
    parse_embedded_json,
    text,
    time_ms,
)

WRAPPER_KEYS = ("observations", "trace")
_READ_KEYS = frozenset(
    {"id", "traceId", "parentObservationId", "name", "startTime", "endTime", "statusMessage"}
)


def claims(record: dict[str, Any]) -> bool:
    if has_span_id(record):
        return False
    # A list of traces names its observations by their ids alone.
    for holder in (record, as_dict(record.get("trace"))):
        if dicts_in(holder.get("observations")) or (holder.get("observations") == [] and "id" in holder):
            return True
    if "parentObservationId" in record or "parent_observation_id" in record:
        return True
    return "level" in record and "startTime" in record and "traceId" in record


def read(record: dict[str, Any]) -> Iterator[Event | Unreadable]:
    if "startTime" in record or "start_time" in record:
        yield _span(record, None)
        return
    trace = as_dict(record.get("trace")) or record
    # The UI's download holds the same observations in both places.
    for observation in dicts_in(record.get("observations")) or dicts_in(trace.get("observations")):
        yield _span(observation, trace.get("id"))
    if trace_id := identifier(trace.get("id")):
        said = {key: trace[key] for key in ("sessionId", "userId", "tags", "release") if trace.get(key)}
        yield TraceInfo(trace_id, said | ({"traceName": trace["name"]} if trace.get("name") else {}))


def _span(observation: dict[str, Any], trace_id: Any) -> SpanRecord | Unreadable:
    if "start_time" in observation:  # As the Python SDK's objects are dumped.
        observation = {_camel_case(key): value for key, value in observation.items()}
    get = observation.get
    trace_id, span_id = identifier(get("traceId") or trace_id), identifier(get("id"))
    if not trace_id or not span_id:
        return NO_ID
    metadata = {key: value for key, value in observation.items() if key not in _READ_KEYS and value}
    if own := as_dict(parse_embedded_json(metadata.get("metadata"))):
        del metadata["metadata"]
        metadata = own | metadata
    usage = as_dict(get("usageDetails")) or as_dict(get("usage"))
    amounts = {
        "inputTokens": get("inputUsage") or _total(usage, "input") or get("promptTokens"),
        "outputTokens": get("outputUsage") or _total(usage, "output") or get("completionTokens"),
        "costUsd": get("totalCost") or as_dict(get("costDetails")).get("total") or get("calculatedTotalCost"),
    }
    if as_dict(get("usage")).get("unit") not in (None, "TOKENS"):
        # Characters, seconds or images are no tokens.
        amounts, billed = {"costUsd": amounts["costUsd"]}, metadata.pop("usage")
        metadata = {key: value for key, value in metadata.items() if not holds_usage(key)}
        metadata["billedUnits"] = billed
    if not any(amounts.values()):
        metadata.pop("usage", None)  # Zeros, on an observation that used nothing.
    metadata |= {key: amount for key, amount in amounts.items() if amount}
    first_output = time_ms(get("completionStartTime"))
    if get("isRootObservation") and (parent_id := identifier(get("parentObservationId"))):
        metadata[REMOTE_PARENT] = parent_id
    # Neither an event, which is a moment, nor the row that stands for the trace ever has an end.
    finished = get("endTime") or get("type") == "EVENT" or span_id == f"t-{trace_id}"
    return SpanRecord(
        trace_id,
        span_id,
        identifier(get("parentObservationId")),
        text(get("name")) or "",
        kind_of(get("type")) or PLAIN_KIND,
        time_ms(get("startTime")),
        time_ms(get("endTime")),
        "open" if not finished else "error" if get("level") == "ERROR" else "ok",
        metadata,
        error_message=text(get("statusMessage")) or None,
        events=[InlineEvent("first_output", first_output, {})] if first_output else None,
    )


@lru_cache(maxsize=256)
def _camel_case(key: str) -> str:
    first, *others = key.split("_")
    return first + "".join(map(str.capitalize, others))


def _total(usage: dict[str, Any], direction: str) -> float:
    """Langfuse keeps cached and reasoning tokens apart, under keys such as `input_cached_tokens`."""
    return sum(number(count) or 0 for key, count in usage.items() if direction in key and "Cost" not in key)
