"""Cuts a growing sequence of bytes into JSON values: one a line, indented, or run together."""

import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import msgspec

from tracetui.sources.decoding import (
    LIST_KEYS,
    MAX_NESTING,
    PART_BYTES,
    decode,
    decode_in_parts,
    decode_strictly,
)

MAX_LINE_BYTES = 256 * 1024 * 1024
MAX_DOCUMENT_BYTES = 1024 * 1024 * 1024
TOO_DEEP = f"The record nests more than {MAX_NESTING} deep, which is past the limit."

# Byte order marks appear mid-file after `cat`, and NULs after a power cut.
_SEPARATORS = re.compile(rb"(?:[ \t\r\n,\x00\x1e]+|\xef\xbb\xbf)*+")
_DOCUMENT_START = re.compile(rb'\A\{\s*\n|"(?:%s)"\s*:\s*[\[{]' % "|".join(LIST_KEYS).encode())
_ERROR_POSITION = re.compile(r"\(byte (\d+)\)")
# Stand-ins of equal length for what the strict scanner refuses but `decode` can read.
_STAND_INS = ((b"NaN", b"0e0"), (b"Infinity", b"0e000000"), (rb"\ud", rb"\u0"), (rb"\uD", rb"\u0"))
_scan = msgspec.json.Decoder(msgspec.Raw).decode


class Frame(NamedTuple):
    line: int
    values: Iterable[Any]
    """One value, or the parts of one large document."""
    is_whole_line: bool


class Flaw(NamedTuple):
    line: int
    message: str
    torn: bool = False


class Framer:
    """`buffer[position:]` is unread. It begins on line `line`, and `buffer` at `offset` of the input."""

    def __init__(self, is_record: Callable[[Any], bool]) -> None:
        self.buffer = b""
        self.position = 0
        self.offset = 0
        self.line = 1
        self._is_record = is_record
        self._arrivals: list[bytes] = []
        self._arrived_bytes = 0
        self._mended: bytes | None = None
        self._open_arrays: list[int] = []
        self._skipping_line = False
        self._salvaging = False
        self._line_start = 0

    @property
    def at_line_start(self) -> bool:
        return self.offset + self.position == self._line_start

    def feed(self, data: bytes, *, force: bool) -> bool:
        """Accept bytes, and say whether to `take` again.

        An unfinished value is scanned again only when it has doubled, which keeps the cost linear.
        """
        self._arrivals.append(data)
        self._arrived_bytes += len(data)
        unread = len(self.buffer) - self.position
        held = unread + self._arrived_bytes
        at_limit = any(unread <= limit < held for limit in (MAX_LINE_BYTES, MAX_DOCUMENT_BYTES))
        if self._arrived_bytes < unread and not force and not at_limit:
            return False
        self.buffer = b"".join([memoryview(self.buffer)[self.position :], *self._arrivals])
        self.offset += self.position
        self.position = self._arrived_bytes = 0
        self._arrivals.clear()
        self._mended = None
        return True

    def skip_to(self, position: int, newlines: int | None = None) -> None:
        if newlines is None:
            newlines = self.buffer.count(b"\n", self.position, position)
        if newlines:
            self.line += newlines
            self._line_start = self.offset + self.buffer.rfind(b"\n", 0, position) + 1
        self.position = position

    def take(self, *, finished: bool) -> Frame | Flaw | None:
        """The next value or flaw, or None until more arrives."""
        while self._find_value():
            found = self._take_line() or self._take_value(finished)
            if not (self._salvaging and isinstance(found, Flaw) and not found.torn):
                return found
        if finished and self._open_arrays and not self._salvaging:
            self._salvaging = True
            return self.unfinished()
        return None

    def unfinished(self) -> Flaw | None:
        """What would be wrong if the input ended here."""
        if self.position < len(self.buffer):
            return Flaw(self.line, "The input ends inside this record; its writer stopped mid-write.", True)
        if self._open_arrays:
            return Flaw(self._open_arrays[0], "The input ends inside the array that begins here.", True)
        return None

    def _find_value(self) -> bool:
        """Move past separators and the brackets of arrays, which stand for their items."""
        while True:
            if self._skipping_line:
                newline = self.buffer.find(b"\n", self.position)
                self._skipping_line = newline < 0
                self.skip_to(len(self.buffer) if newline < 0 else newline + 1)
            if (gap := _SEPARATORS.match(self.buffer, self.position)) and gap.end() > self.position:
                self.skip_to(gap.end())
            first = self.buffer[self.position : self.position + 1]
            if first == b"[" and len(self._open_arrays) < MAX_NESTING:
                self._open_arrays.append(self.line)
            elif first == b"]" and self._open_arrays:
                self._open_arrays.pop()
            else:
                # The first bytes of a byte order mark may yet be followed by the rest.
                return not b"\xef\xbb".startswith(self.buffer[self.position : self.position + 3])
            self.position += 1

    def _take_line(self) -> Frame | None:
        start = self.position
        end = self.buffer.find(b"\n", start, start + PART_BYTES) if self.at_line_start else -1
        try:
            value = decode_strictly(self.buffer[start:end]) if end > start + 2 else None
        except (ValueError, RecursionError):
            return None
        if not isinstance(value, dict):
            return None
        self.skip_to(end + 1, 1)
        return Frame(self.line - 1, (value,), True)

    def _take_value(self, finished: bool) -> Frame | Flaw | None:
        start = self.position
        if self.buffer[start] != ord("{"):
            return self._refuse("The line is not a JSON object.")
        try:
            end, complete = self._extent(start)
        except RecursionError:
            return self._refuse(TOO_DEEP)
        if end - start > MAX_LINE_BYTES:
            if not _DOCUMENT_START.search(self.buffer[start : start + PART_BYTES]):
                return self._refuse("The line is longer than the limit of 256 MiB.")
            if end - start > MAX_DOCUMENT_BYTES:
                return self._refuse("The document is larger than the limit of 1 GiB; write it as JSON Lines.")
        if complete:
            frame = Frame(self.line, decode_in_parts(memoryview(self.buffer)[start:end]), self.at_line_start)
            self.skip_to(end)
            return frame
        # An error on a line that has not ended may be half a number or half a `NaN`.
        if self.buffer.find(b"\n", end - 1) >= 0 and end < len(self.buffer):
            return self._refuse("The line is not valid JSON.")
        if self._swallows_a_record(start):
            return self._refuse("The line is not valid JSON.")
        if finished and not self._salvaging:
            # Whole records inside the torn one are still read; its other lines are one fault.
            torn = self.unfinished()
            self._skipping_line = self._salvaging = True
            return torn
        return self._refuse("") if finished else None

    def _extent(self, start: int) -> tuple[int, bool]:
        """Where the value at `start` ends and True, or where it goes wrong and False."""
        end, complete = _scan_value(self._mended or self.buffer, start)
        if complete or self._mended:
            return end, complete
        self._mended = self.buffer
        for text, stand_in in _STAND_INS:
            self._mended = self._mended.replace(text, stand_in)
        return (end, complete) if self._mended is self.buffer else _scan_value(self._mended, start)

    def _swallows_a_record(self, start: int) -> bool:
        """Whether this is a line torn after a colon, which takes the next line for its value."""
        second_line = self.buffer.find(b"\n{", start, self.buffer.find(b"\n", start) + 2)
        try:
            return second_line > 0 and self._is_record(decode(memoryview(self.buffer)[second_line:]))
        except (ValueError, RecursionError):
            return False

    def _refuse(self, message: str) -> Flaw:
        # A bracket that begins a bad line, as in "[INFO] ready", opens no array.
        while self._open_arrays and self._open_arrays[-1] == self.line:
            self._open_arrays.pop()
        self._skipping_line = True
        return Flaw(self.line, message)


def _scan_value(buffer: bytes, start: int) -> tuple[int, bool]:
    # msgspec has no call that stops after one value, but its error says where it stopped.
    try:
        return start + len(_scan(memoryview(buffer)[start:])), True
    except msgspec.DecodeError as error:
        message = str(error)
    if not (stopped := _ERROR_POSITION.search(message)):
        return len(buffer), False
    if "trailing characters" in message:
        return start + int(stopped[1]) - 1, True
    return start + int(stopped[1]), False
