"""A regular file, read as it grows."""

import io
import os
from collections.abc import Iterable
from contextlib import nullcontext, suppress
from pathlib import Path

from tracetui.jobs import Job
from tracetui.sources.encoding import Transcoder
from tracetui.sources.folders import identities, identity_of
from tracetui.sources.source import CHUNK_BYTES, Source, Store
from tracetui.sources.spool import Copy, Spool

# Enough to hold a timestamp or an id, which is what tells two runs of one program apart.
_FINGERPRINT_BYTES = 1024


class Rewritten(Exception):
    """Bytes that were already read are no longer what the file holds."""


class Tail:
    damage: str | None = None

    def __init__(self, path: Path, *, follow: bool, hold_open: bool = True) -> None:
        """A file that is not held open spares a descriptor, but has to be told when it is renamed."""
        self.name = str(path)
        self.path = path
        self.finished = False
        self.is_superseded = False
        """Whether it is not held open, and another file has been seen at its path."""
        self._follow = follow
        self._file = io.FileIO(path) if hold_open else None
        self._copy: Copy | None = None
        self._offset = 0
        self._head = self._last = b""
        self._text = Transcoder()
        self._stat = self._current_stat()
        self.identity = identity_of(self._stat)

    @property
    def is_held(self) -> bool:
        return self._file is not None

    @property
    def store(self) -> Store | None:
        return self if self._text.is_utf8 else None

    def read(self) -> bytes:
        if self.finished:
            return b""
        if self._follow:
            if not self._changed():
                return b""
            if not self._is_intact():
                raise Rewritten(self.name)
        data = self._read(self._offset, CHUNK_BYTES)
        self._offset += len(data)
        self._head += data[: _FINGERPRINT_BYTES - len(self._head)]
        self._last = (self._last + data[-_FINGERPRINT_BYTES:])[-_FINGERPRINT_BYTES:]
        self.finished = not data and not self._follow
        return self._text.convert(data, last=self.finished) or (data and self.read())

    def pass_over(self) -> None:
        """Another process has read it."""
        self._offset, self.finished = self._stat.st_size, True

    def read_at(self, offset: int, size: int) -> bytes:
        try:
            return self._copy.read_at(offset, size) if self._copy else self._read(offset, size)
        except OSError:
            return b""

    def progress(self) -> tuple[int, int]:
        return self._offset, max(self._offset, self._stat.st_size)

    def written_at(self) -> float:
        return self._stat.st_mtime

    def began_with(self, head: bytes) -> bool:
        """Judged by what was read, since the file may be gone."""
        return bool(self._head) and head.startswith(self._head)

    def is_at_its_path(self) -> bool:
        return self.identity in identities([self.path])

    def was_deleted(self) -> bool:
        """Whether the file has no name left, as opposed to a new one."""
        return os.fstat(self._file.fileno()).st_nlink == 0 if self._file else not self.is_at_its_path()

    def meet(self, path: Path) -> bool:
        """Whether `path`, which has this file's inode, is this file. A deleted file's inode is used again."""
        if path == self.path or self.is_at_its_path():
            return True
        before, self.path = self.path, path
        with suppress(OSError):
            if self._file or (self._head and self._is_intact()):
                return True
        self.path = before
        return False

    def hold(self) -> None:
        if not self._file and not self.finished and self.is_at_its_path():
            with suppress(OSError):
                self._file = io.FileIO(self.path)

    def release(self, spool: Spool) -> Job[None]:
        """Give up the descriptor. A file that could not be found again is copied, and ends here."""
        if self._file and not self.is_at_its_path():
            if not self.finished and self._current_stat().st_size > self._offset:
                return
            copy = Copy(spool)
            for offset in range(0, self._offset if self.store else 0, CHUNK_BYTES):
                spool.make_room()
                copy.append(self._read(offset, CHUNK_BYTES))
                yield
            self._copy, self.finished = copy, True
        self.close()

    def close(self) -> None:
        if self._file:
            self._file.close()
            self._file = None

    def _changed(self) -> bool:
        try:
            info = self._current_stat()
        except (FileNotFoundError, NotADirectoryError):
            return False
        self.is_superseded = identity_of(info) != self.identity
        if self.is_superseded:
            return False
        before, self._stat = self._stat.st_mtime, info
        # Modification times are coarse, so a file that is open anyway is always looked into.
        return bool(self._file) or (self._stat.st_size, self._stat.st_mtime) != (self._offset, before)

    def _is_intact(self) -> bool:
        head = self._read(0, len(self._head))
        last = self._read(self._offset - len(self._last), len(self._last))
        return (head, last) == (self._head, self._last)

    def _read(self, offset: int, size: int) -> bytes:
        with nullcontext(self._file) if self._file else io.FileIO(self.path) as file:
            file.seek(offset)
            return file.read(size)

    def _current_stat(self) -> os.stat_result:
        return os.fstat(self._file.fileno()) if self._file else self.path.stat()


def file_sizes(sources: Iterable[Source]) -> dict[Tail, int]:
    return {each: each.progress()[1] for each in sources if isinstance(each, Tail)}
