"""Writes received spans as native events, each of them once."""

from collections.abc import Callable

import msgspec

from tracetui.formats.events import SpanRecord
from tracetui.recording.appender import AppendError
from tracetui.recording.events import Event, span_ended, span_event, span_started, trace_terminated
from tracetui.recording.record.receiver.decoding import RefusalError, Spans
from tracetui.recording.record.receiver.other_writers import OtherWriters
from tracetui.recording.writer import Writer

# Exporters give up resending within a minute or so, and this many spans take that long at full speed.
_REMEMBERED_SPANS = 1_000_000
_FINISHED = -1
_encode_lines = msgspec.json.Encoder().encode_lines


class SpanSink:
    def __init__(self, writer: Writer, tell: Callable[[str], None]) -> None:
        self.tell = tell
        """Says something to the person who is recording."""
        self._writer = writer
        # For each span, `_FINISHED` or else the number of its moments that are written.
        self._recent: dict[int, int] = {}
        self._older: dict[int, int] = {}
        self._owed = b""
        self._others = OtherWriters(writer.path)

    def take(self, spans: Spans) -> int:
        """Returns once the spans are in the file, with the number that were rejected for lack of an id."""
        self.settle()
        self._others.catch_up()
        if len(self._recent) > _REMEMBERED_SPANS:
            self._older, self._recent = self._recent, {}
        events: list[Event] = []
        progress: dict[int, int] = {}
        rejected = 0
        for span in spans:
            if type(span) is not SpanRecord or not span.span_id.strip("0") or not span.trace_id.strip("0"):
                rejected += 1
                continue
            # Another span under the same ids is no resend: it is kept, and shows as a duplicate.
            key = hash((span.trace_id, span.span_id, span.timestamp_ms))
            written = progress.get(key, self._recent.get(key, self._older.get(key)))
            if written is None and self._others.have(span.span_id, span.timestamp_ms):
                continue
            if written != _FINISHED:
                progress[key] = _add_events(events, span, written)
        self._writer.redact(events)
        self._owed = _encode_lines(events)
        self._recent.update(progress)
        self.settle()
        if rejected:
            self.tell("Spans without a trace id or a span id were rejected.")
        return rejected

    def settle(self) -> None:
        """What a full disk cut off is written before all else, so that a resend adds nothing twice."""
        try:
            if self._owed:
                self._writer.file.append(self._owed)
                self._others.skip_own(len(self._owed))
                self._owed = b""
        except AppendError as error:
            self._owed = error.unwritten
            raise RefusalError(503, str(error)) from error


def _add_events(events: list[Event], span: SpanRecord, written: int | None) -> int:
    """A span can come twice: unfinished, as Logfire announces it, and then finished."""
    trace_id, span_id, metadata = span.trace_id, span.span_id, span.metadata or None
    if written is None:
        at_ms, parent_id = span.timestamp_ms, span.parent_span_id
        events.append(
            span_started(trace_id, span_id, span.name, span.kind, at_ms, parent_id, metadata, span.otel)
        )
        if span.terminated is not None:
            events.append(trace_terminated(trace_id, None, span.terminated))
    notes = span.events or ()
    for note in notes[written:]:
        events.append(span_event(trace_id, span_id, note.name, note.timestamp_ms, note.metadata or None))
    if span.status == "open":
        return max(len(notes), written or 0)
    status = span.status
    if "error.type" in span.metadata:  # A native `ok` gives way to it, as an unset status does.
        status = {"ok": "success", "unset": "ok"}.get(status or "", status)
    late = (None, None) if written is None else (metadata, span.name)
    failure = span.error_category, span.error_message
    events.append(span_ended(trace_id, span_id, span.ended_at_ms, status, *failure, *late))
    return _FINISHED
