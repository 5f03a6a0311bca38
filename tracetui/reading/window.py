"""A place in a growing input, and a small window on the bytes that follow it."""

import io
import re

import msgspec

from tracetui.sources.source import CHUNK_BYTES, Store

_ERROR_POSITION = re.compile(r"\(byte (\d+)\)")
# Stand-ins of equal length for what the strict scanner refuses but `decode` can read.
_STAND_INS = ((b"NaN", b"0e0"), (b"Infinity", b"0e000000"), (rb"\ud", rb"\u0"), (rb"\uD", rb"\u0"))
_scan = msgspec.json.Decoder(msgspec.Raw).decode


class ByteWindow:
    """`buffer[position:]` is unread. It begins on line `line`, and `buffer` at `offset` of the store."""

    def __init__(self, store: Store, reach: int = CHUNK_BYTES) -> None:
        self.reach = reach
        """A value that does not end within this many bytes is long, and is never held whole to be scanned."""
        self.size = 0
        """How many bytes have arrived."""
        self.caught_up = False
        """No more are ready."""
        self.finished = False
        """No more will come."""
        self.buffer = b""
        self.position = 0
        self.offset = 0
        self.line = 1
        self._store = store
        self._mended: bytes | None = None
        self._line_start = 0

    @property
    def at(self) -> int:
        return self.offset + self.position

    @property
    def at_line_start(self) -> bool:
        return self.offset + self.position == self._line_start

    @property
    def sees_far(self) -> bool:
        return len(self.buffer) - self.position >= self.reach

    @property
    def sees_all(self) -> bool:
        """Whether the window holds everything that there is for now."""
        return self.caught_up and self.offset + len(self.buffer) == self.size

    def slide(self) -> bool:
        """Move the window up to the cursor, and say whether that shows anything new."""
        if self.offset + len(self.buffer) == self.size:
            return False
        self.rewind(self.at, self.line)
        self.buffer = self.read(self.offset, min(self.size, self.offset + 2 * self.reach))
        return True

    def read(self, start: int, end: int) -> bytes:
        if self.offset <= start and end <= self.offset + len(self.buffer):
            return self.buffer[start - self.offset : end - self.offset]
        # A file that shrinks while it is read looks as it would after a power cut.
        return self._store.read_at(start, end - start).ljust(end - start, b"\0")

    def skip_to(self, position: int, newlines: int | None = None) -> None:
        last_newline = self.buffer.rfind(b"\n", self.position, position)
        if last_newline >= 0:
            self.line += newlines or self.buffer.count(b"\n", self.position, position)
            self._line_start = self.offset + last_newline + 1
        self.position = position

    def rewind(self, offset: int, line: int) -> None:
        self.buffer, self.position, self.offset, self.line, self._mended = b"", 0, offset, line, None

    def whole_lines(self, about_bytes: int) -> list[bytes]:
        """The next lines, without moving past them."""
        stream = io.BytesIO(self.buffer)
        stream.seek(self.position)
        lines = stream.readlines(about_bytes)
        if lines and not lines[-1].endswith(b"\n"):
            lines.pop()
        return lines

    def extent(self) -> tuple[int, bool]:
        """Where the next value and the space after it end and True, or where the scan stopped and False."""
        end, complete = scan(memoryview(self._mended or self.buffer)[self.position :])
        # Half a surrogate pair near the end looks to the scanner like a pair that is cut short.
        only_cut_short = end == len(self.buffer) - self.position and b"\\u" not in self.buffer[-12:]
        if complete or self._mended or only_cut_short:
            return self.position + end, complete
        self._mended = self.buffer
        for text, stand_in in _STAND_INS:
            self._mended = self._mended.replace(text, stand_in)
        return self.extent()


def scan(text: bytes | memoryview) -> tuple[int, bool]:
    # msgspec has no call that stops after one value, but its error says where it stopped.
    try:
        return len(_scan(text)), True
    except msgspec.DecodeError as error:
        message = str(error)
    if not (stopped := _ERROR_POSITION.search(message)):
        return len(text), False
    if "trailing characters" in message:
        return int(stopped[1]) - 1, True
    return int(stopped[1]), False
