"""Where records can be found again, so that their metadata need not stay in memory."""

import io
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from msgspec import Struct

from tracetui.formats.events import Event
from tracetui.formats.json_text import decode
from tracetui.formats.values import as_dict
from tracetui.sources.source import CHUNK_BYTES, Store

# More than a window can hold.
BATCH_EVENTS = 4096


class RecordRange(Struct, eq=False, gc=False):
    """A run of events in a store, one a line."""

    file: str
    line_numbers: Sequence[int]
    store: Store
    offset: int
    size: int
    convert: Callable[[bytes], tuple[Store, int, int]] | None = None
    """Set while the bytes are still in another format. It stores them as events, and says where."""

    def data(self) -> bytes:
        """Bytes that hold every key and value of the events, which is enough to rule them out of a search."""
        return self.store.read_at(self.offset, self.size)

    def lines(self) -> list[bytes]:
        if self.convert:
            try:
                self.store, self.offset, self.size = self.convert(self.data())
            except (ValueError, RecursionError):
                return []
            self.convert = None
        return _recent_lines(self) if self.size <= 4 * CHUNK_BYTES else _latest_lines(self)

    def record(self, index: int) -> dict[str, Any]:
        """The event at `index` with all its metadata; empty if the file no longer holds it."""
        try:
            return as_dict(decode(self.lines()[index]))
        except (IndexError, ValueError, RecursionError):
            return {}


class Batch(NamedTuple):
    records: RecordRange
    events: Sequence[Event]


class RecordRef(NamedTuple):
    records: RecordRange
    at: int

    @property
    def file(self) -> str:
        return self.records.file

    @property
    def line(self) -> int:
        return self.records.line_numbers[self.at]


def _lines(records: RecordRange) -> list[bytes]:
    return io.BytesIO(records.data()).readlines()


# Spans that are neighbours in a tree are mostly neighbours in the file.
_recent_lines = lru_cache(maxsize=128)(_lines)
_latest_lines = lru_cache(maxsize=1)(_lines)
