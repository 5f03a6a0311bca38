"""A private temporary store for what cannot be read again where it came from."""

import io
import tempfile
from array import array
from bisect import bisect_right
from contextlib import suppress

from tracetui.errors import TracetuiError

# Ordinary traces never touch the disk.
_IN_MEMORY_BYTES = 4 * 1024 * 1024


class Spool:
    """What the disk has no room for stays in memory, so a reader calls `make_room` before it takes more."""

    def __init__(self) -> None:
        self._file: io.FileIO | None = None
        self._written = 0
        self._unwritten = bytearray()

    @property
    def is_full(self) -> bool:
        return len(self._unwritten) > _IN_MEMORY_BYTES

    def append(self, data: bytes) -> int:
        """Store `data` and return its offset."""
        offset = self._written + len(self._unwritten)
        self._unwritten += data
        with suppress(TracetuiError):
            self.make_room()
        return offset

    def make_room(self) -> None:
        if not self.is_full:
            return
        try:
            self._file = self._file or tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            self._file.seek(self._written)
            while self._unwritten:
                count = self._file.write(self._unwritten)
                self._written += count
                del self._unwritten[:count]
        except OSError as error:
            if self.is_full:
                raise TracetuiError(
                    f"Cannot write a temporary file ({error.strerror}), so not all has been read; "
                    "free some room, or set TMPDIR to a folder with more."
                ) from error

    def read_at(self, offset: int, size: int) -> bytes:
        data, start = b"", offset - self._written
        if self._file and start < 0:
            self._file.seek(offset)
            data = self._file.read(min(size, -start))
        return data + self._unwritten[max(start, 0) : max(start + size, 0)]

    def close(self) -> None:
        self._unwritten.clear()
        if self._file:
            self._file.close()


class Copy:
    """The bytes of one pipe or compressed file, in a spool that it shares with others."""

    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        # Stretch `n` runs from `_starts[n]` to `_starts[n + 1]`, and is at `_places[n]` in the spool.
        self._starts = array("q", [0])
        self._places = array("q")

    def append(self, data: bytes) -> None:
        self._places.append(self._spool.append(data))
        self._starts.append(self._starts[-1] + len(data))

    def read_at(self, offset: int, size: int) -> bytes:
        pieces = []
        index, end = bisect_right(self._starts, offset) - 1, min(offset + size, self._starts[-1])
        while offset < end:
            stop = min(end, self._starts[index + 1])
            place = self._places[index] + offset - self._starts[index]
            pieces.append(self._spool.read_at(place, stop - offset))
            offset, index = stop, index + 1
        return b"".join(pieces)
