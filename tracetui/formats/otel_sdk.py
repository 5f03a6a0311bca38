"""The OpenTelemetry Python console exporter, and other dumps of the SDK's span objects."""

from collections.abc import Iterator
from typing import Any

from tracetui.formats import otel
from tracetui.formats.events import Event, Unreadable
from tracetui.formats.flat import notes
from tracetui.formats.values import fields, objects, otel_id, time_ms


def claims(record: dict[str, Any]) -> bool:
    return "span_id" in fields(record.get("context")) and "start_time" in record


def read(record: dict[str, Any]) -> Iterator[Event | Unreadable]:
    get = record.get
    context, status = fields(get("context")), fields(get("status"))
    resource = fields(get("resource"))
    origin: dict[str, Any] = {"resource": fields(resource.get("attributes", resource))} if resource else {}
    if kind := get("kind"):
        origin["kind"] = kind
    if links := get("links"):
        origin["links"] = [_link(link) for link in objects(links)]
    yield otel.span(
        otel_id(context.get("trace_id"), 32),
        otel_id(context.get("span_id"), 16),
        otel_id(get("parent_id") or fields(get("parent")).get("span_id"), 16),
        get("name"),
        time_ms(get("start_time")),
        time_ms(get("end_time")),
        otel.status_word(
            status.get("status_code", status.get("code", get("status_code", get("status") or None)))
        ),
        status.get("description") or get("status_message"),
        fields(get("attributes")),
        notes(events) if (events := get("events")) else None,
        origin or None,
    )


def _link(link: dict[str, Any]) -> dict[str, Any]:
    context = fields(link.get("context"))
    return otel.link(context.get("trace_id"), context.get("span_id"), fields(link.get("attributes")))
