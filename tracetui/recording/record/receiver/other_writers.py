"""Knows the spans that a processor has put in the file, which its program may send here as well."""

import os
from contextlib import suppress

import msgspec

# A span is exported when it ends, and few programs begin more than this many while one of them runs.
_REMEMBERED_SPANS = 1_000_000


class _Start(msgspec.Struct, rename="camel", gc=False):
    span_id: str
    timestamp_ms: float


_decode = msgspec.json.Decoder(_Start).decode


class OtherWriters:
    """A span is known by its id and its start, since a processor may have put it in another run."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._read_to = self._size()
        self._recent: set[int] = set()
        self._older: set[int] = set()

    def have(self, span_id: str, started_at_ms: float | None) -> bool:
        key = hash((span_id, int(started_at_ms or 0)))
        return key in self._recent or key in self._older

    def catch_up(self) -> None:
        size = self._size()
        if size == self._read_to:
            return
        if size < self._read_to:
            self._read_to = 0
        if len(self._recent) > _REMEMBERED_SPANS:
            self._older, self._recent = self._recent, set()
        with suppress(OSError), open(self._path, "rb") as file:
            file.seek(self._read_to)
            for line in file:
                if not line.endswith(b"\n"):
                    break
                self._read_to += len(line)
                if line.startswith(b'{"type":"span_started"'):
                    with suppress(ValueError, RecursionError):
                        start = _decode(line)
                        self._recent.add(hash((start.span_id, int(start.timestamp_ms))))

    def skip_own(self, length: int) -> None:
        """Spare the reading of what the receiver has just appended, unless others wrote meanwhile."""
        if self._size() == self._read_to + length:
            self._read_to += length

    def _size(self) -> int:
        try:
            return os.path.getsize(self._path)
        except OSError:
            return 0
