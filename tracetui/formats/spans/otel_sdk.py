"""The OpenTelemetry Python console exporter, and other dumps of the SDK's span objects."""

from collections.abc import Iterator
from typing import Any

from tracetui.formats.conventions import kind_of
from tracetui.formats.events import Event, Unreadable
from tracetui.formats.spans import otel
from tracetui.formats.spans.span_like import inline_events
from tracetui.formats.values import as_dict, dicts_in, otel_id, time_ms


def claims(record: dict[str, Any]) -> bool:
    return "start_time" in record and "span_id" in as_dict(record.get("context"))


def read(record: dict[str, Any]) -> Iterator[Event | Unreadable]:
    get = record.get
    context, status = as_dict(get("context")), as_dict(get("status"))
    resource = as_dict(get("resource"))
    origin: dict[str, Any] = {"resource": as_dict(resource.get("attributes", resource))} if resource else {}
    if kind := get("kind"):
        origin["kind"] = kind
    if links := get("links"):
        origin["links"] = [_link(link) for link in dicts_in(links)]
    attributes = as_dict(get("attributes"))
    if kind_of(get("span_kind")):
        attributes.setdefault("openinference.span.kind", get("span_kind"))
    yield otel.span(
        otel_id(context.get("trace_id"), 32),
        otel_id(context.get("span_id"), 16),
        otel_id(get("parent_id") or as_dict(get("parent")).get("span_id"), 16),
        get("name"),
        time_ms(get("start_time")),
        time_ms(get("end_time")),
        otel.status_word(
            status.get("status_code", status.get("code", get("status_code", get("status") or None)))
        ),
        status.get("description") or get("status_message"),
        attributes,
        inline_events(events) if (events := get("events")) else None,
        origin or None,
    )


def _link(link: dict[str, Any]) -> dict[str, Any]:
    context = as_dict(link.get("context"))
    return otel.link(context.get("trace_id"), context.get("span_id"), as_dict(link.get("attributes")))
