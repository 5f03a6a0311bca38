"""Events that cannot be read again where they came from, written to the spool one a line."""

from array import array
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from tracetui.formats import registry
from tracetui.formats.events import Event, SpanRecord, Unreadable
from tracetui.formats.json_text import TOO_DEEP, decode, nests_too_deep
from tracetui.formats.spans import otlp
from tracetui.formats.values import as_dict
from tracetui.reading.framing import ParseError
from tracetui.reading.records import Batch, RecordRange
from tracetui.sources.source import CHUNK_BYTES, Store
from tracetui.sources.spool import Spool

_encode = msgspec.json.Encoder().encode


class Spooler:
    """Reads records of any format, and gathers their events into batches of about a chunk."""

    def __init__(self, file: str, spool: Spool) -> None:
        self._file = file
        self._spool = spool
        self._events: list[Event] = []
        self._lines: list[bytes] = []
        self._line_numbers = array("q")
        self._size = 0

    def add(self, records: Iterable[tuple[int, dict[str, Any]]]) -> Iterator[Batch | ParseError]:
        """Each record comes with the line that it begins on."""
        for line, record in records:
            try:
                for event in registry.events_in(record):
                    if isinstance(event, Unreadable):
                        yield ParseError(line, event.message)
                    elif nests_too_deep(encoded := _encode(event)):
                        yield ParseError(line, TOO_DEEP)
                    else:
                        self._events.append(event)
                        self._lines.append(encoded)
                        self._line_numbers.append(line)
                        self._size += len(encoded)
                        if self._size > CHUNK_BYTES:
                            yield from self.flush()
            except RecursionError:
                yield ParseError(line, TOO_DEEP)

    def flush(self) -> Iterator[Batch]:
        if self._events:
            batch = Batch(
                RecordRange(self._file, self._line_numbers, *self._stored(self._lines)), self._events
            )
            self._events, self._lines, self._line_numbers, self._size = [], [], array("q"), 0
            yield batch

    def convert_otlp(self, around: tuple[bytes, bytes] | None, data: bytes) -> tuple[Store, int, int]:
        """All of what was outlined: whole requests, one a line, or a part with the text `around` it."""
        lines = []
        for text in [data.join(around)] if around else data.split(b"\n")[:-1]:
            for event in otlp.read(as_dict(decode(text))):
                line = _encode(event)
                # The outline has checked the depth of everything but the resource and the links.
                if isinstance(event, SpanRecord) and nests_too_deep(line):
                    line = _encode(msgspec.structs.replace(event, otel=None))
                lines.append(line)
        return self._stored(lines)

    def _stored(self, lines: list[bytes]) -> tuple[Store, int, int]:
        data = b"\n".join(lines)
        return self._spool, self._spool.append(data), len(data)
