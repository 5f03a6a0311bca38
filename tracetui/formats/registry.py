"""The table of formats. A record goes to the first that claims its shape."""

from collections.abc import Iterable, Iterator
from typing import Any, Protocol

from tracetui.formats.events import Event, Unreadable
from tracetui.formats.spans import (
    flat,
    jaeger,
    langfuse,
    langsmith,
    mlflow,
    native,
    openai_agents,
    otel_sdk,
    otlp,
    zipkin,
)
from tracetui.formats.values import dicts_in


class Format(Protocol):
    def claims(self, record: dict[str, Any]) -> bool: ...

    def read(self, record: dict[str, Any]) -> Iterable[Event | Unreadable]: ...


FORMATS: tuple[Format, ...] = (
    native,
    otlp,
    jaeger,
    openai_agents,
    langsmith,
    otel_sdk,
    mlflow,
    langfuse,
    zipkin,
    flat,
)

_WRAPPER_KEYS = ("spans", "runs", "events", "traces", "data")
_INHERITED_KEYS = ("run_id", "trace_id", "runId", "traceId")
_NOT_A_RECORD = Unreadable("The line is JSON, but no trace record of a known format.")


def is_record(value: Any) -> bool:
    return isinstance(value, dict) and any(format_.claims(value) for format_ in FORMATS)


def events_in(record: dict[str, Any]) -> Iterable[Event | Unreadable]:
    for format_ in FORMATS:
        if format_.claims(record):
            return format_.read(record)
    return _unwrap(record)


def _unwrap(wrapper: dict[str, Any]) -> Iterator[Event | Unreadable]:
    """An object such as `{"spans": [...]}` stands for its records, and lends them its trace id."""
    records = next((found for key in _WRAPPER_KEYS if (found := dicts_in(wrapper.get(key)))), None)
    if records is None and is_record(wrapper.get("data")):
        records = [wrapper["data"]]
    if records is None:
        yield _NOT_A_RECORD
        return
    inherited = {key: wrapper[key] for key in _INHERITED_KEYS if key in wrapper}
    for record in records:
        lacks_id = inherited and not any(key in record for key in _INHERITED_KEYS)
        yield from events_in(inherited | record if lacks_id else record)
