"""Live open spans and crash evidence for anything that is instrumented with OpenTelemetry."""

import sys
import weakref
from collections.abc import Iterable, Mapping
from contextvars import ContextVar
from typing import Any, NamedTuple

from tracetui.formats.conventions import SESSION_KEYS, kind_of
from tracetui.formats.failure_signs import stated_failure
from tracetui.formats.values import time_ms
from tracetui.recording.events import Event, span_ended, span_event, span_started
from tracetui.recording.exceptions import interruption
from tracetui.recording.json_values import plain_fields, plain_text
from tracetui.recording.open_spans import open_spans_in
from tracetui.recording.otel_extra import INSTALL
from tracetui.recording.tracer.current import SpanIds
from tracetui.recording.writer import FilePath, Writer

try:
    from opentelemetry.context import Context, get_value
    from opentelemetry.sdk.trace import ReadableSpan, Span, SpanProcessor
    from opentelemetry.trace import SpanContext, get_current_span
except ImportError as error:
    raise ImportError(f"tracetui.otel needs the otel extra; {INSTALL}.") from error

__all__ = ["FileSpanProcessor"]

HIDDEN_PARENT = "tracetui.hidden_parent"
"""In a span's context, the parent that it has in the file and that its own provider must not see."""

_NANOS_PER_MS = 1_000_000
_OTEL, _CALLBACKS = "otel", "callbacks"
# These never make their spans current, so a client's span would begin a run beside theirs.
_CALLBACK_SCOPES = ("openinference.instrumentation.langchain", "openinference.instrumentation.llama_index")
_callback_spans: ContextVar[tuple[SpanIds, ...]] = ContextVar("tracetui callbacks", default=())


class _Begun(NamedTuple):
    """What a span's end needs, or need not repeat."""

    run_id: str
    is_root: bool
    name: str
    attributes: Mapping[str, Any]
    handling: int
    """The identity of the exception that was being handled, which is then none of the span's business."""
    overheard: dict[str, Any] | None
    """The attributes that were set after the start, whatever the provider's limit makes of them."""
    dropped: int
    """How many attributes were over that limit from the start."""


class FileSpanProcessor(SpanProcessor):
    """Appends each span's start as it starts and its end as it ends.

    `path`, `content` and `keep` are as for `tracetui.Tracer`.
    """

    def __init__(
        self, path: FilePath | None = None, *, content: bool | None = None, keep: Iterable[str] = ()
    ) -> None:
        self._writer = Writer(path, content=content, keep=keep)
        # With None for a span that another processor writes to the same file.
        self._begun: dict[SpanIds, tuple[_Begun | None, weakref.ref[Span]]] = {}
        self._last_resource: tuple[object, dict[str, Any]] = None, {}
        self._open = open_spans = open_spans_in(self._writer.path)
        open_spans.finders[_OTEL] = lambda: _ids(get_current_span().get_span_context())
        open_spans.finders[_CALLBACKS] = lambda: next(
            filter(open_spans.__contains__, _callback_spans.get()), None
        )

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        try:
            ids = _ids(span.context)
            # A span that is dropped without an end must not keep its prompt in memory.
            lifetime = weakref.ref(span, lambda _: self._forget(ids))
            if ids in self._open:
                self._begun.setdefault(ids, (None, lifetime))
                return
            parent: Any = get_value(HIDDEN_PARENT, parent_context) or get_current_span(parent_context)
            start, begun = self._start(span, ids, parent.get_span_context(), _overhear(span))
            self._begun[ids] = begun, lifetime
            self._writer.write(start)
        except Exception as error:
            self._writer.warn_once(error)

    def on_end(self, span: ReadableSpan) -> None:
        try:
            ids = _ids(span.context)
            if ids in self._begun:
                if begun := self._forget(ids):
                    self._writer.write(*self._ending(span, begun))
            elif ids not in self._open:  # It began before this processor was added.
                start, begun = self._start(span, ids, span.parent, None)
                self._open.end(ids)
                self._writer.write(start, *self._ending(span, begun._replace(handling=id(None))))
        except Exception as error:
            self._writer.warn_once(error)

    def shutdown(self) -> None:
        self._writer.file.close()

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        return True

    def _forget(self, ids: SpanIds) -> _Begun | None:
        begun, _ = self._begun.pop(ids, (None, None))
        if begun:
            self._open.end(ids)
        return begun

    def _start(
        self, span: ReadableSpan, ids: SpanIds, parent: SpanContext | None, overheard: dict[str, Any] | None
    ) -> tuple[Event, _Begun]:
        library, origin = _OTEL, self._origin(span)
        if origin.get("scope", {}).get("name") in _CALLBACK_SCOPES:
            library = _CALLBACKS
            _callback_spans.set((ids, *filter(self._open.__contains__, _callback_spans.get())))
        # A parent of this process that was not sampled is never written.
        has_parent = parent and parent.is_valid and (parent.is_remote or parent.trace_flags.sampled)
        run_id, parent_id = self._open.begin(ids, _ids(parent) if parent and has_parent else None, library)
        attributes, handling = dict(span.attributes or {}), id(sys.exc_info()[1])
        begun = _Begun(
            run_id, not parent_id, span.name, attributes, handling, overheard, span.dropped_attributes
        )
        name, at_ms = plain_text(span.name), time_ms(span.start_time, _NANOS_PER_MS)
        return span_started(
            run_id, ids[1], name, "span", at_ms, parent_id, plain_fields(attributes), origin
        ), begun

    def _origin(self, span: ReadableSpan) -> dict[str, Any]:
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
        return origin

    def _ending(self, span: ReadableSpan, begun: _Begun) -> list[Event]:
        ids, attributes = (begun.run_id, _ids(span.context)[1]), _all_attributes(span, begun)
        changed = {key: value for key, value in attributes.items() if begun.attributes.get(key) is not value}
        if begun.is_root and _is_bare_call(attributes):
            changed["session.id"] = self._writer.recording
        notes = [
            span_event(
                *ids,
                plain_text(e.name),
                time_ms(e.timestamp, _NANOS_PER_MS),
                plain_fields(e.attributes or {}),
            )
            for e in span.events
        ]
        ending: tuple[str, str | None, str | None] = "ok", None, None
        if not span.status.is_ok:
            raised: dict[str, Any] = next(
                (note.get("metadata", {}) for note in reversed(notes) if note["name"] == "exception"), {}
            )
            message = span.status.description and plain_text(span.status.description)
            ending = "error", *stated_failure(plain_fields(attributes), raised, message)
        elif span.status.is_unset:
            ending = interruption(begun.handling) or ending
        elif "error.type" in attributes:  # A plain `ok` would give way to it.
            ending = "success", None, None
        at_ms, name = (
            time_ms(span.end_time, _NANOS_PER_MS),
            None if span.name == begun.name else plain_text(span.name),
        )
        return [*notes, span_ended(*ids, at_ms, *ending, plain_fields(changed), name)]


def _ids(context: SpanContext) -> SpanIds:
    return f"{context.trace_id:032x}", f"{context.span_id:016x}"


def _overhear(span: Span) -> dict[str, Any]:
    """The SDK keeps a span's last 128 attributes, and a higher limit would send more to other exporters."""
    heard: dict[str, Any] = {}
    kind, alive = type(span), weakref.ref(span)

    def set_attributes(attributes: Mapping[str, Any]) -> None:
        if span := alive():
            heard.update(attributes)
            kind.set_attributes(span, attributes)

    def set_attribute(key: str, value: Any) -> None:
        if span := alive():
            heard[key] = value
            kind.set_attribute(span, key, value)

    vars(span).update(set_attributes=set_attributes, set_attribute=set_attribute)
    return heard


def _all_attributes(span: ReadableSpan, begun: _Begun) -> dict[str, Any]:
    attributes, dropped = dict(span.attributes or {}), span.dropped_attributes
    if dropped and begun.overheard is not None:
        attributes, dropped = {**begun.attributes, **begun.overheard, **attributes}, begun.dropped
    counts = {"otel.dropped_attributes_count": dropped, "otel.dropped_events_count": span.dropped_events}
    return attributes | {key: count for key, count in counts.items() if count}


def _is_bare_call(attributes: Mapping[str, Any]) -> bool:
    """Whether a root is a model call with no session: nothing else ties it to the calls around it."""
    kind = kind_of(attributes.get("openinference.span.kind") or attributes.get("gen_ai.operation.name"))
    is_call = kind == "model" or (kind is None and "gen_ai.request.model" in attributes)
    return is_call and not any(key in attributes for key in SESSION_KEYS)
