"""Inputs that are read once from start to end: pipes and gzip."""

import gzip
import io
import queue
import threading
import zlib
from collections.abc import Callable, Iterator

from tracetui.sources.encoding import Transcoder
from tracetui.sources.source import CHUNK_BYTES

GZIP_MAGIC = b"\x1f\x8b"
# A writer that outruns the explorer by this much waits, which keeps memory flat.
_QUEUED_CHUNKS = 256


class Stream:
    """Reading waits for data."""

    store = None

    def __init__(self, name: str, opener: Callable[[], io.BufferedReader], size: int = 0, mtime: float = 0):
        self.name = name
        self.finished = False
        self.damage: str | None = None
        self._size = size
        self._mtime = mtime
        self._position = 0
        self._chunks = self._decode(opener)

    def read(self) -> bytes:
        data = b"" if self.finished else next(self._chunks, b"")
        self.finished = not data
        return data

    def progress(self) -> tuple[int, int]:
        return self._position, self._size

    def written_at(self) -> float | None:
        return self._mtime

    def close(self) -> None:
        self._chunks = iter(())

    def _decode(self, opener: Callable[[], io.BufferedReader]) -> Iterator[bytes]:
        text = Transcoder()
        with opener() as raw:
            # One byte is all that a pipe is sure to show, and no JSON text begins with it.
            file = gzip.GzipFile(fileobj=raw) if raw.peek(1)[:1] == GZIP_MAGIC[:1] else raw
            try:
                while data := file.read1(CHUNK_BYTES):
                    self._position = raw.tell() if self._size else 0
                    if data := text.convert(data):
                        yield data
            except (EOFError, zlib.error, gzip.BadGzipFile):
                self.damage = "The gzip data is cut short or damaged, so anything after this line is lost."
        if data := text.convert(b"", last=True):
            yield data


class LivePipe(Stream):
    """Reading never waits: a thread does, and calls `wake` when there is news."""

    def __init__(self, name: str, opener: Callable[[], io.BufferedReader], wake: Callable[[], None]) -> None:
        super().__init__(name, opener)
        self._queue: queue.Queue[bytes] = queue.Queue(_QUEUED_CHUNKS)
        threading.Thread(target=self._pump, args=(wake,), daemon=True).start()

    def read(self) -> bytes:
        try:
            data = self._queue.get_nowait()
        except queue.Empty:
            return b""
        self.finished = not data
        return data

    def written_at(self) -> float | None:
        return 0 if self.finished else None

    def _pump(self, wake: Callable[[], None]) -> None:
        try:
            for data in self._chunks:
                self._queue.put(data)
                wake()
        except OSError as error:
            self.damage = f"Reading stopped here: {error.strerror}."
        self._queue.put(b"")
        wake()
