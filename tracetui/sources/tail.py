"""A regular file, read as it grows."""

import io
import os
from contextlib import nullcontext
from pathlib import Path

from tracetui.sources.encoding import Transcoder
from tracetui.sources.source import CHUNK_BYTES, Store

# Enough to hold a timestamp or an id, which is what tells two runs of one program apart.
_FINGERPRINT_BYTES = 1024


class Rewritten(Exception):
    """Bytes that were already read are no longer what the file holds."""


class Tail:
    damage: str | None = None

    def __init__(self, path: Path, *, follow: bool, hold_open: bool = True) -> None:
        """A file that is not held open spares a descriptor, but cannot be followed through a rename."""
        self.name = str(path)
        self.finished = False
        self._path = path
        self._follow = follow
        self._file = io.FileIO(path) if hold_open else None
        self._offset = 0
        self._head = self._last = b""
        self._text = Transcoder()
        self._stat = self._current_stat()

    @property
    def store(self) -> Store | None:
        return self if self._text.is_utf8 else None

    def read(self) -> bytes:
        if self.finished:
            return b""
        if self._follow:
            if not self._changed():
                return b""
            self._check_fingerprint()
        data = self._read(self._offset, CHUNK_BYTES)
        self._offset += len(data)
        self._head += data[: _FINGERPRINT_BYTES - len(self._head)]
        self._last = (self._last + data[-_FINGERPRINT_BYTES:])[-_FINGERPRINT_BYTES:]
        self.finished = not data and not self._follow
        return self._text.convert(data, last=self.finished) or (data and self.read())

    def read_at(self, offset: int, size: int) -> bytes:
        try:
            return self._read(offset, size)
        except OSError:
            return b""

    def progress(self) -> tuple[int, int]:
        return self._offset, max(self._offset, self._stat.st_size)

    def written_at(self) -> float:
        return self._stat.st_mtime

    def was_deleted(self) -> bool:
        """Whether the file has no name left, as opposed to a new one."""
        return self._file is None or os.fstat(self._file.fileno()).st_nlink == 0

    def close(self) -> None:
        if self._file:
            self._file.close()
            self._file = None

    def _changed(self) -> bool:
        before = self._stat.st_mtime
        try:
            self._stat = self._current_stat()
        except FileNotFoundError:
            return False
        # Modification times are coarse, so a file that is open anyway is always looked into.
        return bool(self._file) or (self._stat.st_size, self._stat.st_mtime) != (self._offset, before)

    def _check_fingerprint(self) -> None:
        head = self._read(0, len(self._head))
        last = self._read(self._offset - len(self._last), len(self._last))
        if (head, last) != (self._head, self._last):
            raise Rewritten(self.name)

    def _read(self, offset: int, size: int) -> bytes:
        with nullcontext(self._file) if self._file else io.FileIO(self._path) as file:
            file.seek(offset)
            return file.read(size)

    def _current_stat(self) -> os.stat_result:
        return os.fstat(self._file.fileno()) if self._file else self._path.stat()
