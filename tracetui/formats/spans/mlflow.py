"""MLflow traces, in schema versions 2 and 3."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from tracetui.formats.events import Event, Unreadable
from tracetui.formats.json_text import decode
from tracetui.formats.spans import otel_sdk, otlp
from tracetui.formats.values import as_dict, dicts_in


def claims(record: dict[str, Any]) -> bool:
    return "info" in record and "spans" in as_dict(record.get("data"))


def read(record: dict[str, Any]) -> Iterator[Event | Unreadable]:
    for span in dicts_in(record["data"]["spans"]):
        span["attributes"] = {key: _decoded(value) for key, value in as_dict(span.get("attributes")).items()}
        yield from otel_sdk.read(span) if "context" in span else (otlp.read_span(span, {}),)


def _decoded(value: Any) -> Any:
    """Every attribute is stored as JSON text."""
    with suppress(ValueError):
        return decode(value) if isinstance(value, str) else value
    return value
