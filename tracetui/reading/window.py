"""A place in a growing input, and a small window on the bytes that follow it."""

import io
from collections.abc import Iterator

from tracetui.sources.source import Store


class ByteWindow:
    """`buffer[position:]` is unread. It begins on line `line`, and `buffer` at `offset` of the store."""

    def __init__(self, store: Store, reach: int) -> None:
        self.reach = reach
        """The window holds twice this many bytes, and a longer document is read in parts."""
        self.size = 0
        """How many bytes have arrived."""
        self.caught_up = False
        """No more are ready."""
        self.finished = False
        """No more will come."""
        self.line = 1
        self._store = store
        self.offset = self.position = 0
        self.buffer = b""
        self._lines = io.BytesIO()

    @property
    def at(self) -> int:
        return self.offset + self.position

    @property
    def sees_all(self) -> bool:
        """Whether the window holds everything that there is for now."""
        return self.caught_up and self.offset + len(self.buffer) == self.size

    @property
    def sees_enough(self) -> bool:
        """Whether as much is on screen as is worth waiting for."""
        return len(self.buffer) - self.position >= self.reach or self.sees_all

    def slide(self) -> bool:
        """Move the window up to the position, and say whether that shows anything new."""
        end = self.offset + len(self.buffer)
        if end == self.size:
            return False
        news = self.read(end, min(self.size, self.at + 2 * self.reach))
        self._show(self.at, self.buffer[self.position :] + news)
        return True

    def read(self, start: int, end: int) -> bytes:
        if self.offset <= start and end <= self.offset + len(self.buffer):
            return self.buffer[start - self.offset : end - self.offset]
        # A file that shrinks while it is read looks as it would after a power cut.
        return self._store.read_at(start, end - start).ljust(end - start, b"\0")

    def lines(self) -> Iterator[bytes]:
        """The whole lines ahead, without moving past them."""
        self._lines.seek(self.position)
        return self._lines

    def skip_to(self, position: int) -> None:
        # Searching is many times quicker than counting, and most values hold no newline.
        if (newline := self.buffer.find(b"\n", self.position, position)) >= 0:
            self.line += self.buffer.count(b"\n", newline, position)
        self.position = position

    def jump(self, offset: int, line: int) -> None:
        if offset < self.offset:
            self._show(offset, b"")
        self.position, self.line = offset - self.offset, line

    def _show(self, offset: int, buffer: bytes) -> None:
        self.offset, self.buffer, self.position = offset, buffer, 0
        self._lines = io.BytesIO(buffer[: buffer.rfind(b"\n") + 1])
