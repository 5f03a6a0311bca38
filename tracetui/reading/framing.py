"""Cuts a growing sequence of bytes into JSON values: one a line, indented, or run together."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from tracetui.formats.json_text import MAX_NESTING, TOO_DEEP, decode, decode_strictly
from tracetui.reading.documents import DocumentPart, Extent, Malformed, Scan, Torn, measure, parts_of
from tracetui.reading.window import ByteWindow

MAX_LINE_BYTES = 256 * 1024 * 1024
MAX_DOCUMENT_BYTES = 1024 * 1024 * 1024
NOT_JSON = "The line is not valid JSON."

# Byte order marks appear mid-file after `cat`, and NULs after a power cut.
_SEPARATORS = re.compile(rb"(?:[ \t\r\n,\x00\x1e]+|\xef\xbb\xbf)*+")

_NEXT_RECORD = re.compile(rb'[ \t\r\n,]*(\{[ \t\r\n]*"\w+")')
_GUESS_BYTES = 16 * 1024
# What the scanner takes for an error at the very end may be half a number, a `NaN` or an escape.
_CUT_SHORT = re.compile(rb"[\w.+-]{0,16}\x00*")


class Frame(NamedTuple):
    line: int
    parts: Iterable[DocumentPart]
    """One value, or the parts of one long document."""


class ParseError(NamedTuple):
    line: int
    message: str
    torn: bool = False


class Framer:
    def __init__(self, cursor: ByteWindow, is_record: Callable[[Any], bool]) -> None:
        self._cursor = cursor
        self._is_record = is_record
        self._open_arrays: list[int] = []
        self._skipping_line = False
        self.salvaging = False
        """Set inside a torn record, whose other lines are no faults of their own."""
        self._long: Scan[Frame | ParseError] | None = None
        self._long_line = 0

    @property
    def between_lines(self) -> bool:
        """Whether the caller may take whole lines from the cursor itself."""
        return self._cursor.at_line_start and not (self._long or self._skipping_line or self._at_indented())

    def take(self) -> Frame | ParseError | None:
        """The next value or flaw, or None until the cursor's window shows more."""
        if self._long:
            return self._take_long()
        if self._find_value():
            return self._take_value()
        if self._cursor.finished and self._cursor.sees_all and self._open_arrays and not self.salvaging:
            self.salvaging = True
            return self.unfinished()
        return None

    def take_alike(self, last: bytes) -> Iterator[tuple[int, dict[str, Any]]]:
        """The records that follow the value `last` and are set apart in the same way, with their lines.

        It guesses where each ends and lets decoding confirm it, which spares the scan that `take` makes.
        """
        cursor = self._cursor
        buffer, body = cursor.buffer, last.rstrip()
        if self.between_lines or not (following := _NEXT_RECORD.match(buffer, cursor.position)):
            return
        closer = body[body.rfind(b"\n") :]
        seam = closer + last[len(body) :] + following[0]
        cursor.skip_to(following.start(1))
        while (found := buffer.find(seam, cursor.position, cursor.position + _GUESS_BYTES)) > 0:
            try:
                record, line = decode_strictly(buffer[cursor.position : found + len(closer)]), cursor.line
            except (ValueError, RecursionError):
                return
            cursor.skip_to(found + len(seam) - len(following[1]))
            yield line, record

    def unfinished(self) -> ParseError | None:
        """What would be wrong if the input ended here."""
        if self._long or self._cursor.position < len(self._cursor.buffer):
            return _torn(self._long_line if self._long else self._cursor.line)
        if self._open_arrays:
            return ParseError(self._open_arrays[0], "The input ends inside the array that begins here.", True)
        return None

    def _find_value(self) -> bool:
        """Move past separators and the brackets of arrays, which stand for their items."""
        cursor = self._cursor
        buffer = cursor.buffer
        while True:
            if self._skipping_line:
                newline = buffer.find(b"\n", cursor.position)
                self._skipping_line = newline < 0
                cursor.skip_to(len(buffer) if newline < 0 else newline + 1)
            if (gap := _SEPARATORS.match(buffer, cursor.position)) and gap.end() > cursor.position:
                cursor.skip_to(gap.end())
            first = buffer[cursor.position : cursor.position + 1]
            if first == b"{":
                return True
            if first == b"[" and len(self._open_arrays) < MAX_NESTING:
                self._open_arrays.append(cursor.line)
            elif first == b"]" and self._open_arrays:
                self._open_arrays.pop()
            else:
                # The first bytes of a byte order mark may yet be followed by the rest.
                return not b"\xef\xbb".startswith(buffer[cursor.position : cursor.position + 3])
            cursor.position += 1

    def _take_value(self) -> Frame | ParseError | None:
        cursor = self._cursor
        buffer, start = cursor.buffer, cursor.position
        if buffer[start] != ord("{"):
            return self._refuse("The line is not a JSON object.")
        try:
            end, complete = cursor.extent()
        except RecursionError:
            return self._refuse(TOO_DEEP)
        if complete:
            frame = Frame(cursor.line, (DocumentPart(cursor.offset + start, buffer[start:end]),))
            cursor.skip_to(end)
            return frame
        if not _CUT_SHORT.fullmatch(buffer, end):
            return self._refuse_json(cursor.line + buffer.count(b"\n", start, end), self._at_indented())
        if cursor.sees_far:
            self._long, self._long_line = self._scan_long(), cursor.line
            return self._take_long()
        if cursor.sees_all and self._swallows_a_record():
            return self._refuse(NOT_JSON)
        return self._give_up() if cursor.finished and cursor.sees_all else None

    def _take_long(self) -> Frame | ParseError | None:
        assert self._long
        try:
            next(self._long)
        except StopIteration as scanned:
            self._long = None
            found: Frame | ParseError = scanned.value
            return found
        return None

    def _scan_long(self) -> Scan[Frame | ParseError]:
        cursor = self._cursor
        start, line, is_indented = cursor.at, cursor.line, self._at_indented()
        try:
            extent = yield from measure(cursor, probe=False)
        except (Malformed, Torn, RecursionError) as fault:
            reached = cursor.line
            cursor.rewind(start, line)
            if isinstance(fault, Torn):
                return self._give_up()
            return (
                self._refuse_json(reached, is_indented)
                if isinstance(fault, Malformed)
                else self._refuse(TOO_DEEP)
            )
        excess = _excess(extent, is_one_line=cursor.line == line)
        return ParseError(line, excess) if excess else Frame(line, parts_of(extent, cursor.read))

    def _swallows_a_record(self) -> bool:
        """Whether this is a line torn after a colon, which takes the next line for its value."""
        buffer, start = self._cursor.buffer, self._cursor.position
        second_line = buffer.find(b"\n{", start, buffer.find(b"\n", start) + 2)
        # An item of a list that is still being written is not yet a line of its own.
        if not buffer.endswith(b"\n") and not buffer[start:second_line].rstrip().endswith(b":"):
            return False
        try:
            return second_line > 0 and self._is_record(decode(memoryview(buffer)[second_line:]))
        except (ValueError, RecursionError):
            return False

    def _give_up(self) -> ParseError:
        """The input ends inside this value. Whole records on its later lines are still read."""
        if self.salvaging:
            return self._refuse(NOT_JSON)
        self._skipping_line = self.salvaging = True
        return _torn(self._cursor.line)

    def _at_indented(self) -> bool:
        return self._cursor.buffer.startswith((b"{\n", b"{\r\n"), self._cursor.position)

    def _refuse_json(self, wrong_line: int, is_indented: bool) -> ParseError:
        where = f"The record that begins here is not valid JSON: it goes wrong on line {wrong_line}."
        return self._refuse(where if is_indented else NOT_JSON)

    def _refuse(self, message: str) -> ParseError:
        # A bracket that begins a bad line, as in "[INFO] ready", opens no array.
        while self._open_arrays and self._open_arrays[-1] == self._cursor.line:
            self._open_arrays.pop()
        self._skipping_line = True
        return ParseError(self._cursor.line, message)


def _torn(line: int) -> ParseError:
    return ParseError(line, "The input ends inside this record; its writer stopped mid-write.", True)


def _excess(extent: Extent, *, is_one_line: bool) -> str | None:
    size = extent.end - extent.start
    if size > MAX_LINE_BYTES and is_one_line and not extent.inner:
        return "The line is longer than the limit of 256 MiB."
    if size > MAX_DOCUMENT_BYTES:
        return "The document is larger than the limit of 1 GiB; write it as JSON Lines."
    return None
