"""MLflow traces, in schema versions 2 and 3."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from tracetui.formats import otel_sdk, otlp
from tracetui.formats.events import Event, Unreadable
from tracetui.formats.values import fields, objects
from tracetui.sources.decoding import decode


def claims(record: dict[str, Any]) -> bool:
    return "info" in record and "spans" in fields(record.get("data"))


def read(record: dict[str, Any]) -> Iterator[Event | Unreadable]:
    for span in objects(record["data"]["spans"]):
        span["attributes"] = {key: _decoded(value) for key, value in fields(span.get("attributes")).items()}
        yield from otel_sdk.read(span) if "context" in span else (otlp.read_span(span, {}),)


def _decoded(value: Any) -> Any:
    """Every attribute is stored as JSON text."""
    with suppress(ValueError):
        return decode(value) if isinstance(value, str) else value
    return value
