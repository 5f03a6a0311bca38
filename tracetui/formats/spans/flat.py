"""Records with a span id, in any dress: one for a span, or one for its start and one for its end."""

from collections.abc import Iterator
from typing import Any, Self

from msgspec.structs import replace

from tracetui.formats.events import NO_ID, PLAIN_KIND, Event, SpanEvent, SpanRecord, Unreadable
from tracetui.formats.spans.logs import NO_PARENTS, label_step
from tracetui.formats.spans.span_like import Described, Phase, describe, joined, phase_of, stamp_as_end
from tracetui.formats.spans.spellings import TIMES, lifted, part_of
from tracetui.formats.stateful import Origin, StatefulFormat
from tracetui.formats.values import dicts_in, identifier

_EDGES = ("start", "end", "error")


class FlatRecords(StatefulFormat):
    def __init__(self, origin: Origin, named_by: Self | None) -> None:
        super().__init__(origin, named_by)
        self._started: dict[tuple[str, str], SpanRecord] = {}

    def claims(self, record: dict[str, Any]) -> bool:
        parts = lifted(record)[1].parts
        if "span_id" in parts:
            # A log line often carries the ids of the span that it was written in.
            is_described = "name" in parts or not TIMES.isdisjoint(parts)
            return "parent_id" in parts or (is_described and ("level" not in parts or bool(self._started)))
        is_timed = "name" in parts and "start" in parts
        signs = ("parent_id" in parts or "children" in parts) + ("trace_id" in parts) + is_timed
        return "id" in parts and signs >= 2

    def read(self, record: dict[str, Any], line: int) -> Iterator[Event | Unreadable]:
        self.origin.has_other_records = True
        described = span, parts, _ = describe(*lifted(record))
        if not span.span_id:
            yield NO_ID
            return
        if "span_id" not in parts:
            span.metadata.pop("id", None)
        children = _take_children(span.metadata, parts["children"]) if "children" in parts else ()
        if "parent_id" not in parts and not span.trace_id and "session" in parts:
            span.trace_id = identifier(parts["session"]) or ""
        phase = _phase(described) if "event" in parts or phase_of(span.kind)[1] else None
        if phase or self._started:
            yield self._line_of_span(described, phase)
        else:
            yield span if "name" in parts else _named(described)
        for child in children:
            yield from self.read({"traceId": span.trace_id or None, "parent": span.span_id} | child, line)

    def _line_of_span(self, described: Described, phase: Phase | None) -> Event:
        span, parts, duration_ms = described
        key = span.trace_id, span.span_id
        if phase == "start":
            span.status = "open"
            self._started.setdefault(key, _named(described))
            return replace(span)
        if phase:
            has_no_word = span.status in (None, "open")
            span.status = "error" if phase == "error" else "ok" if has_no_word else span.status
            stamp_as_end(described)
        elif key in self._started and span.trace_id and span.ended_at_ms is None and not span.status:
            name = identifier(parts.get("event")) or span.name or span.kind
            return SpanEvent(span.trace_id, span.span_id, name, span.timestamp_ms, span.metadata)
        start = self._started.pop(key, None)
        return joined(start, span, duration_ms) if start else _named(described)


def _phase(described: Described) -> Phase | None:
    """Whether the record is only the start or the end of its span."""
    span, parts, _ = described
    if isinstance(word := parts.get("event"), str) and (phase := phase_of(word)[1]) in _EDGES:
        is_explicit = phase != "start" or not word.lower().endswith("request")
    else:
        stem, phase = phase_of(span.kind)
        if not (
            is_explicit := stem in ("", "span") and span.kind.lower().endswith(("start", "begin", "end"))
        ):
            return None
        span.kind = PLAIN_KIND
    return phase if is_explicit and (phase != "start" or span.ended_at_ms is None) else None


def _named(described: Described) -> SpanRecord:
    span, parts, _ = described
    if "name" not in parts:
        label_step(span, parts)
        if "parent_id" not in parts:
            span.metadata[NO_PARENTS] = False
    return span


def _take_children(metadata: dict[str, Any], listed: Any) -> list[dict[str, Any]]:
    """The spans that are written inside their parent. Any other list stays metadata."""
    children = dicts_in(listed)
    are_spans = all(part_of(child, "span_id") or {"id", "name"} <= child.keys() for child in children)
    if not children or not are_spans or len(children) < len(listed):
        return []
    del metadata[next(key for key, value in metadata.items() if value is listed)]
    return children
