"""The body of an OTLP request as spans."""

import base64
import zlib
from collections.abc import Iterable, Iterator
from typing import Any, TypedDict

import msgspec
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from tracetui.formats.events import Event, InlineEvent, Unreadable
from tracetui.formats.json_text import decode
from tracetui.formats.spans import otel, otlp
from tracetui.recording.json_values import plain

MAX_REQUEST_BYTES = 64 * 2**20
# Either a gzip or a zlib header.
_ANY_HEADER = zlib.MAX_WBITS | 32
_INFLATE_STEP = 16 * 1024

Spans = list[Event | Unreadable]


class RefusalError(Exception):
    """A request that is not taken, with the HTTP status that says why."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def too_large() -> RefusalError:
    return RefusalError(413, f"The request is over {MAX_REQUEST_BYTES >> 20} MiB; send smaller batches.")


def decompressed(body: bytes, encoding: str) -> bytes:
    if encoding in ("", "identity") or not body:
        return body
    if encoding not in ("gzip", "deflate"):
        raise RefusalError(415, "The body's encoding is neither gzip nor deflate.")
    whole, inflater = bytearray(), zlib.decompressobj(_ANY_HEADER)
    try:
        for at in range(0, len(body), _INFLATE_STEP):
            rest = body[at : at + _INFLATE_STEP]
            while rest:  # A gzip stream may be several, one after the other.
                inflater = zlib.decompressobj(_ANY_HEADER) if inflater.eof else inflater
                whole += inflater.decompress(rest)
                rest = inflater.unused_data
                if len(whole) > MAX_REQUEST_BYTES:
                    raise too_large()
    except zlib.error:
        raise RefusalError(400, f"The body is not valid {encoding}.") from None
    if not inflater.eof:
        raise RefusalError(400, f"The body's {encoding} stream is cut short.")
    return bytes(whole)


class _ScopeSpans(TypedDict, total=False):
    spans: list[dict[str, Any]] | None


class _ResourceSpans(TypedDict, total=False):
    scopeSpans: list[_ScopeSpans] | None


class _Request(TypedDict, total=False):
    resourceSpans: list[_ResourceSpans] | None


def spans_in_json(body: bytes) -> Spans:
    try:
        request = decode(body or b"{}")
        # The reader passes over what has the wrong shape, but a sender has to be told.
        msgspec.convert(request, _Request)
        return list(otlp.read(request))
    except (ValueError, RecursionError):
        raise RefusalError(400, "The body is not an OTLP trace request in JSON.") from None


def spans_in_protobuf(body: bytes) -> Spans:
    """Reads the messages themselves: making JSON of them first takes several times as long."""
    try:
        return list(_spans(ExportTraceServiceRequest.FromString(body)))
    except DecodeError:
        raise RefusalError(400, "The body is not an OTLP trace request in protobuf.") from None


def _spans(request: ExportTraceServiceRequest) -> Iterator[Event | Unreadable]:
    for resource_spans in request.resource_spans:
        resource = _attributes(resource_spans.resource.attributes)
        for scope_spans in resource_spans.scope_spans:
            origin = {"resource": resource}
            named = {"name": scope_spans.scope.name, "version": scope_spans.scope.version}
            if scope := {key: value for key, value in named.items() if value}:
                origin["scope"] = scope
            for span in scope_spans.spans:
                yield _span(span, origin)


def _span(span: Span, origin: dict[str, Any]) -> Event | Unreadable:
    if kind := span.kind:
        origin = {**origin, "kind": kind}
    if links := span.links:
        linked = [otel.link(to.trace_id.hex(), to.span_id.hex(), _attributes(to.attributes)) for to in links]
        origin = {**origin, "links": linked}
    status, events, attributes = span.status, span.events, _attributes(span.attributes)
    if span.dropped_attributes_count or span.dropped_events_count:
        otel.note_dropped(attributes, span.dropped_attributes_count, span.dropped_events_count)
    return otel.span(
        span.trace_id.hex(),
        span.span_id.hex(),
        span.parent_span_id.hex() or None,
        span.name,
        _ms(span.start_time_unix_nano),
        _ms(span.end_time_unix_nano),
        otel.status_word(status.code),
        status.message,
        attributes,
        [InlineEvent(e.name, _ms(e.time_unix_nano), _attributes(e.attributes)) for e in events]
        if events
        else None,
        origin,
    )


def _ms(nanos: int) -> float | None:
    """Protobuf cannot tell an absent time from 0."""
    return (nanos + 500) // 1000 / 1000 if nanos else None


def _attributes(pairs: Iterable[KeyValue]) -> dict[str, Any]:
    return {pair.key: (box := pair.value).string_value or box.int_value or _value(box) for pair in pairs}


def _value(boxed: AnyValue) -> Any:
    box = boxed.WhichOneof("value")
    if box == "array_value":
        return [_value(item) for item in boxed.array_value.values]
    if box == "kvlist_value":
        return _attributes(boxed.kvlist_value.values)
    if box == "bytes_value":
        return base64.b64encode(boxed.bytes_value).decode()
    return plain(getattr(boxed, box)) if box else None
