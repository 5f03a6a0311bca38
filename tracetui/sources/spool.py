"""A private temporary store for what cannot be read again where it came from."""

import tempfile
from array import array
from bisect import bisect_right

from tracetui.errors import TracetuiError

# Ordinary traces never touch the disk.
_IN_MEMORY_BYTES = 4 * 1024 * 1024


class Spool:
    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES, buffering=0)  # noqa: SIM115
        self._size = 0

    def append(self, data: bytes) -> int:
        """Store `data` and return its offset."""
        offset = self._size
        try:
            self._file.seek(offset)
            written = 0
            while written < len(data):
                written += self._file.write(data[written:])
        except OSError as error:
            raise TracetuiError(
                f"Cannot write a temporary file ({error.strerror}); set TMPDIR to a folder with more room."
            ) from error
        self._size += len(data)
        return offset

    def read_at(self, offset: int, size: int) -> bytes:
        self._file.seek(offset)
        return self._file.read(size)

    def close(self) -> None:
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
