"""The table of formats. A record goes to the first that claims its shape.

A format is a module with `claims` and `read`, or a subclass of `StatefulFormat`. Either may have
`WRAPPER_KEYS`, the keys under which its documents hold their records. A long document then comes as
several short ones, each with some of those records and all of its other keys.
"""

from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, Protocol, Self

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
from tracetui.formats.stateful import HeldEvent, Origin, StatefulFormat
from tracetui.formats.transcripts.atif import Atif
from tracetui.formats.transcripts.chat_messages import ChatMessages
from tracetui.formats.transcripts.claude_code import ClaudeCode
from tracetui.formats.transcripts.codex import Codex
from tracetui.formats.transcripts.gemini_cli import GeminiCli
from tracetui.formats.values import dicts_in


class StatelessFormat(Protocol):
    def claims(self, record: dict[str, Any]) -> bool: ...

    def read(self, record: dict[str, Any]) -> Iterable[Event | Unreadable]: ...


FORMATS: tuple[StatelessFormat | type[StatefulFormat], ...] = (
    native,
    otlp,
    jaeger,
    openai_agents,
    langsmith,
    otel_sdk,
    mlflow,
    langfuse,
    zipkin,
    ClaudeCode,
    Codex,
    GeminiCli,
    Atif,
    flat,
    ChatMessages,
)

# The records of any format may be wrapped in these.
_COMMON_WRAPPER_KEYS = ("spans", "runs", "events", "traces", "data")
_INHERITED_KEYS = ("run_id", "trace_id", "runId", "traceId")
_SPAN_ID_KEYS = ("spanId", "span_id", "spanID")
_RECORD_KEYS = ("id", "context", "type")
_NOT_A_RECORD = Unreadable("The line is JSON, but no trace record of a known format.")

Found = Event | Unreadable | HeldEvent


class Formats:
    """Every format, made for one source."""

    def __init__(self, origin: Origin, named_by: Self | None = None) -> None:
        self.origin = origin
        self.owner: StatefulFormat | None = None
        """The format that has the whole source, if one has."""
        namers = named_by._in_use if named_by else {}
        self._formats: list[StatelessFormat | StatefulFormat] = [
            entry(origin, namers.get(entry)) if isinstance(entry, type) else entry for entry in FORMATS
        ]
        self._in_use: dict[type, StatefulFormat] = {}
        self._own_wrapper_keys = [key for entry in FORMATS for key in getattr(entry, "WRAPPER_KEYS", ())]
        self.telling_keys = {*self._own_wrapper_keys, *_COMMON_WRAPPER_KEYS, *_SPAN_ID_KEYS, *_RECORD_KEYS}
        """The keys that `wrapper_key` looks at."""

    def is_record(self, value: Any) -> bool:
        return isinstance(value, dict) and any(format_.claims(value) for format_ in self._formats)

    def read(self, record: dict[str, Any], line: int) -> Iterable[Found]:
        if self.owner:
            return self.owner.read(record, line)
        for format_ in self._formats:
            if format_.claims(record):
                if isinstance(format_, StatefulFormat):
                    self._in_use[type(format_)] = format_
                    found = format_.read(record, line)
                    self.owner = format_ if format_.has_whole_source else None
                    return found
                self.origin.has_other_records = True
                return format_.read(record)
        return self._unwrap(record, line)

    def pause(self) -> list[HeldEvent]:
        return [held for format_ in self._in_use.values() for held in format_.pause()]

    def end(self) -> list[HeldEvent]:
        return [held for format_ in self._in_use.values() for held in format_.end()]

    def companions(self) -> list[Path]:
        return [path for format_ in self._in_use.values() for path in format_.companions()]

    def wrapper_key(self, keys: Collection[str], list_keys: Collection[str]) -> str | None:
        """Where an object with `keys` holds its records. None if it is one record, whatever it holds."""
        if self.owner or any(key in keys for key in _SPAN_ID_KEYS):
            return None
        # A format's own list counts even beside an id, which is then the id of the trace.
        candidates = [key for key in self._own_wrapper_keys if key in list_keys]
        if not any(key in keys for key in _RECORD_KEYS):
            candidates += (key for key in (*_COMMON_WRAPPER_KEYS, *self._own_wrapper_keys) if key in keys)
        return candidates[0] if candidates else None

    def _unwrap(self, wrapper: dict[str, Any], line: int) -> Iterator[Found]:
        """An object such as `{"spans": [...]}` stands for its records, and lends them its trace id."""
        records = next((found for key in _COMMON_WRAPPER_KEYS if (found := dicts_in(wrapper.get(key)))), None)
        if records is None and self.is_record(wrapper.get("data")):
            records = [wrapper["data"]]
        if records is None:
            yield _NOT_A_RECORD
            return
        inherited = {key: wrapper[key] for key in _INHERITED_KEYS if key in wrapper}
        for record in records:
            lacks_id = inherited and not any(key in record for key in _INHERITED_KEYS)
            yield from self.read(inherited | record if lacks_id else record, line)
