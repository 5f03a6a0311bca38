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
        if not (span.get("parent_span_id") or span.get("parent_id")):
            span["attributes"] = _said_of_run(as_dict(record["info"])) | span["attributes"]
        yield from otel_sdk.read(span) if "context" in span else (otlp.read_span(span, {}),)


def _said_of_run(info: dict[str, Any]) -> dict[str, Any]:
    """The session, the user, and the tags that are not MLflow's own."""
    metadata = as_dict(info.get("trace_metadata", info.get("request_metadata")))
    said = {key: metadata[key] for key in ("mlflow.trace.session", "mlflow.trace.user") if key in metadata}
    tags = {key: value for key, value in as_dict(info.get("tags")).items() if not key.startswith("mlflow.")}
    return said | ({"tags": tags} if tags else {})


def _decoded(value: Any) -> Any:
    """Every attribute is stored as JSON text."""
    with suppress(ValueError):
        return decode(value) if isinstance(value, str) else value
    return value
