"""Live open spans and crash evidence for anything that is instrumented with OpenTelemetry."""

import sys
import weakref
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from tracetui.formats.failure_signs import stated_failure
from tracetui.formats.values import time_ms
from tracetui.recording.events import Event, span_ended, span_event, span_started
from tracetui.recording.exceptions import cancellation_reason, status_after
from tracetui.recording.json_values import plain_fields, plain_text
from tracetui.recording.otel_extra import INSTALL
from tracetui.recording.writer import FilePath, Writer

try:
    from opentelemetry.context import Context
    from opentelemetry.sdk.trace import ReadableSpan, Span, SpanProcessor
except ImportError as error:
    raise ImportError(f"tracetui.otel needs the otel extra; {INSTALL}.") from error

__all__ = ["FileSpanProcessor"]

_NANOS_PER_MS = 1_000_000


class _Begun(NamedTuple):
    """What a span's end need not repeat."""

    name: str
    attributes: Mapping[str, Any]
    handling: int
    """The identity of the exception that was being handled, which is then none of the span's business."""
    lifetime: object = None


class FileSpanProcessor(SpanProcessor):
    """Appends each span's start as it starts and its end as it ends.

    `path`, `content` and `keep` are as for `tracetui.Tracer`.
    """

    def __init__(
        self, path: FilePath | None = None, *, content: bool | None = None, keep: Iterable[str] = ()
    ) -> None:
        self._writer = Writer(path, content=content, keep=keep)
        self._begun: dict[tuple[str, str], _Begun] = {}
        self._last_resource: tuple[object, dict[str, Any]] = None, {}

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        try:
            ids, attributes = _ids(span), dict(span.attributes or {})
            # A span that is dropped without an end must not keep its prompt in memory.
            lifetime = weakref.ref(span, lambda _: self._begun.pop(ids, None))
            self._begun[ids] = _Begun(span.name, attributes, id(sys.exc_info()[1]), lifetime)
            self._writer.write(self._start(span, ids, attributes))
        except Exception as error:
            self._writer.warn_once(error)

    def on_end(self, span: ReadableSpan) -> None:
        try:
            ids = _ids(span)
            if begun := self._begun.pop(ids, None):
                self._writer.write(*_ending(span, ids, begun))
            else:  # It began before this processor was added.
                begun = _Begun(span.name, {}, id(None))
                self._writer.write(self._start(span, ids, {}), *_ending(span, ids, begun))
        except Exception as error:
            self._writer.warn_once(error)

    def shutdown(self) -> None:
        self._writer.file.close()

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        return True

    def _start(self, span: ReadableSpan, ids: tuple[str, str], attributes: Mapping[str, Any]) -> Event:
        resource = self._last_resource
        if resource[0] is not span.resource:
            resource = self._last_resource = span.resource, plain_fields(span.resource.attributes)
        # OTLP counts its kinds from 1, and the SDK from 0.
        origin: dict[str, Any] = {"resource": resource[1], "kind": span.kind.value + 1}
        if scope := span.instrumentation_scope:
            named = {"name": scope.name, "version": scope.version}
            origin["scope"] = {key: plain_text(value) for key, value in named.items() if value}
        if links := span.links:
            origin["links"] = [
                {
                    "traceId": f"{link.context.trace_id:032x}",
                    "spanId": f"{link.context.span_id:016x}",
                    "attributes": plain_fields(link.attributes or {}),
                }
                for link in links
            ]
        parent_id = f"{span.parent.span_id:016x}" if span.parent else None
        at_ms, metadata = time_ms(span.start_time, _NANOS_PER_MS), plain_fields(attributes) or None
        return span_started(*ids, plain_text(span.name), "span", at_ms, parent_id, metadata, origin)


def _ids(span: ReadableSpan) -> tuple[str, str]:
    return f"{span.context.trace_id:032x}", f"{span.context.span_id:016x}"


def _ending(span: ReadableSpan, ids: tuple[str, str], begun: _Begun) -> list[Event]:
    attributes = span.attributes or {}
    changed = {key: value for key, value in attributes.items() if begun.attributes.get(key) is not value}
    notes = [
        span_event(
            *ids, plain_text(e.name), time_ms(e.timestamp, _NANOS_PER_MS), plain_fields(e.attributes or {})
        )
        for e in span.events
    ]
    ending: tuple[str, str | None, str | None] = "ok", None, None
    if not span.status.is_ok:
        raised: dict[str, Any] = next(
            (note.get("metadata", {}) for note in reversed(notes) if note["name"] == "exception"), {}
        )
        description = span.status.description
        ending = (
            "error",
            *stated_failure(plain_fields(attributes), raised, description and plain_text(description)),
        )
    elif span.status.is_unset and id(leaving := sys.exc_info()[1]) != begun.handling:
        ending = _interruption(leaving)
    name = None if span.name == begun.name else plain_text(span.name)
    return [
        *notes,
        span_ended(*ids, time_ms(span.end_time, _NANOS_PER_MS), *ending, plain_fields(changed), name),
    ]


def _interruption(leaving: BaseException | None) -> tuple[str, str | None, str | None]:
    """OpenTelemetry records only an `Exception`, so Ctrl-C and cancellation would read as success."""
    # A stream whose reader has had enough is closed, which is no interruption of the work.
    if leaving is None or isinstance(leaving, Exception | GeneratorExit):
        return "ok", None, None
    if (status := status_after(leaving)) == "error":
        return status, type(leaving).__name__, plain_text(leaving)
    return status, cancellation_reason(leaving), None
