"""Live open spans and crash evidence for the OpenAI Agents SDK, with no need of OpenTelemetry."""

import sys
from collections.abc import Iterable
from typing import Any, NamedTuple

from agents.tracing import Span, Trace, TracingProcessor, get_current_span, get_current_trace

from tracetui.formats.agents_sdk import Described, describe_span, describe_trace
from tracetui.formats.values import time_ms
from tracetui.recording.events import span_ended, span_started
from tracetui.recording.exceptions import interruption
from tracetui.recording.json_values import plain_fields
from tracetui.recording.open_spans import open_spans_in
from tracetui.recording.tracer.current import SpanIds
from tracetui.recording.writer import FilePath, Writer

__all__ = ["FileProcessor"]

_LIBRARY = "agents"


class _Begun(NamedTuple):
    run_id: str
    described: Described
    handling: int
    """The identity of the exception that was being handled, which is then none of the span's business."""


class FileProcessor(TracingProcessor):
    """Appends each span's start as it starts and its end as it ends.

    `path`, `content` and `keep` are as for `tracetui.Tracer`.
    """

    def __init__(
        self, path: FilePath | None = None, *, content: bool | None = None, keep: Iterable[str] = ()
    ) -> None:
        self._writer = Writer(path, content=content, keep=keep)
        self._begun: dict[SpanIds, _Begun] = {}
        self._open = open_spans_in(self._writer.path)
        self._open.finders[_LIBRARY] = _current_ids

    def on_trace_start(self, trace: Trace) -> None:
        """What a trace says is written with its top spans."""

    def on_trace_end(self, trace: Trace) -> None:
        pass

    def on_span_start(self, span: Span[Any]) -> None:
        try:
            if (ids := (span.trace_id, span.span_id)) in self._open:  # Another processor writes it.
                return
            name, kind, metadata, _ = described = _describe(span)
            trace = get_current_trace()
            if span.parent_id is None and trace and trace.trace_id == span.trace_id:
                metadata = plain_fields(describe_trace(trace.export() or {})) | metadata
            parent = (span.trace_id, span.parent_id) if span.parent_id else None
            run_id, parent_id = self._open.begin(ids, parent, _LIBRARY)
            self._begun[ids] = _Begun(run_id, described, id(sys.exc_info()[1]))
            at_ms = time_ms(span.started_at)
            self._writer.write(
                span_started(run_id, span.span_id, name, kind or "span", at_ms, parent_id, metadata)
            )
        except Exception as error:
            self._writer.warn_once(error)

    def on_span_end(self, span: Span[Any]) -> None:
        try:
            ids = span.trace_id, span.span_id
            if not (begun := self._begun.pop(ids, None)):
                return
            self._open.end(ids)
            name, _, metadata, message = _describe(span)
            before = begun.described
            changed = {key: value for key, value in metadata.items() if before.metadata.get(key) != value}
            ending = (
                ("error", None, message) if span.error else interruption(begun.handling) or ("ok", None, None)
            )
            new_name = None if name == before.name else name
            self._writer.write(
                span_ended(begun.run_id, span.span_id, time_ms(span.ended_at), *ending, changed, new_name)
            )
        except Exception as error:
            self._writer.warn_once(error)

    def shutdown(self) -> None:
        self._writer.file.close()

    def force_flush(self) -> None:
        pass


def _current_ids() -> SpanIds | None:
    span = get_current_span()
    return (span.trace_id, span.span_id) if span else None


def _describe(span: Span[Any]) -> Described:
    record, data = span.export() or {}, span.span_data
    fields = record.get("span_data") or {}
    if data.type == "response":
        # The export leaves out what OpenAI's servers know already.
        fields = {"input": data.input, **fields}
        if response := data.response:
            known = response.model_dump(
                include={"model", "output", "usage"}, exclude_none=True, warnings=False
            )
            fields = known | {key: value for key, value in fields.items() if value is not None}
    return describe_span(plain_fields({"error": record.get("error")}) | {"span_data": plain_fields(fields)})
