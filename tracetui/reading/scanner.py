"""Finds where a JSON value ends, a window at a time, and where a long one can be cut into parts."""

import json
import re
from collections.abc import Callable, Generator
from typing import NamedTuple, TypeVar

from tracetui.formats.json_text import is_json
from tracetui.formats.lenient_json import MAX_NESTING
from tracetui.formats.registry import Formats
from tracetui.reading.window import ByteWindow

T = TypeVar("T")
Scan = Generator[None, None, T]
"""Yields whenever the window has to slide."""

OPENING = re.compile(rb'\{\s*"[^"]{0,64}"|\[|')
_SPACE = re.compile(rb"[ \t\r\n]*")
_WORD = re.compile(rb"[\w.+-]*")
_SCALAR = re.compile(rb"true|false|null|NaN|-?Infinity|-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?")
# A string that is not closed ends with its line.
_NEXT_BRACKET = re.compile(rb'(?:[^"\[\]{}]++|"(?:[^"\\\n]++|\\.?)*+"?)*+(?:([\[{])|([\]}])|\Z)')
_CUT_ESCAPE = re.compile(rb"\\(u[0-9a-fA-F]{0,3})?\Z")
# A shortcut that fails is wasted once for each level around it, so both its size and depth are bounded.
_SHORT_BYTES = 2048
_SHORTCUT_DEPTH = 12
# An error this near to a cut may be only half a word, a number or an escape.
_LONGEST_TOKEN = 16
_ALL_BUT_BRACES = bytes(set(range(256)) - set(b"{}"))
_raw_decode = json.JSONDecoder(object_pairs_hook=len, parse_int=len).raw_decode


class ScanError(Exception):
    """The value is no JSON."""

    def __init__(self, line: int) -> None:
        self.line = line
        self.unclosed: set[int] = set()
        """The offsets of the values that a scan of their own would find the same error in."""


class Torn(ScanError):
    """The input ends inside the value."""


class TooDeep(ScanError):
    """The value nests deeper than the limit."""


class Extent(NamedTuple):
    start: int
    end: int
    inner: "list[Extent] | None" = None
    """Stretches of the records that it wraps, if it is long and can be read in parts."""


class Scanner:
    def __init__(self, window: ByteWindow, formats: Formats, on_pause: Callable[[], None]) -> None:
        """`on_pause` is called when a value goes on past all that has arrived, and may raise `ScanError`."""
        self._window = window
        self._formats = formats
        self._on_pause = on_pause

    def value(self, depth: int = 0, *, likely_long: bool = False) -> Scan[Extent]:
        """Move past the next value. Raises `ScanError`."""
        window = self._window
        first = yield from self._peek()
        start, inner = window.at, None
        if first == b'"':
            window.position += 1
            yield from self._rest_of_string()
        elif first not in b"{[":
            yield from self._skip(_WORD)
            if not _SCALAR.fullmatch(window.read(start, window.at)):
                raise ScanError(window.line)
        elif depth >= MAX_NESTING:
            raise TooDeep(window.line)
        elif not (yield from self._skip_whole(depth, likely_long)):
            window.position += 1
            try:
                inner = yield from (self._members if first == b"{" else self._items)(depth + 1)
            except ScanError as error:
                # The innermost values of one that is too deep may be within the limit by themselves.
                if not isinstance(error, TooDeep) or depth < MAX_NESTING * 3 // 4:
                    error.unclosed.add(start)
                raise
        return Extent(start, window.at, inner if window.at - start > window.reach else None)

    def _peek(self) -> Scan[bytes]:
        """The next byte that is no space, with as much on screen after it as can be had without waiting."""
        window = self._window
        yield from self._skip(_SPACE)
        while not window.sees_enough:
            yield
        return window.buffer[window.position : window.position + 1]

    def _members(self, depth: int) -> Scan[list[Extent] | None]:
        window = self._window
        members: dict[str, Extent] = {}
        mark = yield from self._take(b'"}')
        while mark == b'"':
            start = window.at
            yield from self._rest_of_string()
            key = window.read(start, min(window.at - 1, start + 64)).decode("latin-1")
            yield from self._take(b":")
            value = yield from self.value(depth, likely_long=key in self._formats.telling_keys)
            if key in self._formats.telling_keys:
                members[key] = value
            if (mark := (yield from self._take(b",}"))) == b",":
                mark = yield from self._take(b'"')
        list_keys = [key for key, (at, *_) in members.items() if window.read(at, at + 1) == b"["]
        wrapper_key = self._formats.wrapper_key(members, list_keys)
        return members[wrapper_key].inner if wrapper_key else None

    def _items(self, depth: int) -> Scan[list[Extent] | None]:
        window = self._window
        stretches: list[Extent] = []
        only_objects, ahead = True, _SHORT_BYTES
        if (yield from self._peek()) == b"]":
            window.position += 1
            return stretches
        while True:
            only_objects &= (yield from self._peek()) == b"{"
            start = window.at
            if depth < _SHORTCUT_DEPTH and self._skip_items(min(ahead, window.reach)):
                found = Extent(start, window.at)
            else:
                found = yield from self.value(depth)
            # A guess looks ahead in proportion to the last step, so that wrong ones cost linear time.
            ahead = 8 * (found.end - start)
            last = stretches[-1] if stretches else None
            if last and not (last.inner or found.inner) and found.end - last.start <= window.reach:
                stretches[-1] = Extent(last.start, found.end)
            else:
                stretches.append(found)
            if (yield from self._take(b",]")) == b"]":
                return stretches if only_objects else None

    def _skip_whole(self, depth: int, likely_long: bool) -> Scan[bool]:
        """Move past an object or array in one step, if it is short enough."""
        window = self._window
        if depth != _SHORTCUT_DEPTH:
            return depth < _SHORTCUT_DEPTH and not likely_long and self._skip_within(_SHORT_BYTES)
        # OTLP spends four levels on each one of its metadata, so a deep value gets one larger try.
        while not self._skip_within(window.reach):
            if len(window.buffer) - window.position >= window.reach or next(window.lines(), None):
                return False
            yield from self._wait()
        return True

    def _skip_within(self, size: int) -> bool:
        window = self._window
        text = window.buffer[window.position : window.position + min(size, window.reach)]
        try:
            # In Latin-1, an index into the text is also one into the bytes.
            # The NUL makes a string that is cut off go wrong at its end, and not at its start.
            window.skip_to(window.position + _raw_decode(text.decode("latin-1") + "\0")[1])
        except json.JSONDecodeError as error:
            if error.pos < len(text) - _LONGEST_TOKEN:
                window.skip_to(window.position + error.pos)
                raise ScanError(window.line) from None
            return False
        except RecursionError:
            return False
        return True

    def _skip_items(self, ahead: int) -> bool:
        """Move past many items at once, up to a later one that opens as this one does."""
        buffer, start = self._window.buffer, self._window.position
        opening = found[0] if (found := OPENING.match(buffer, start)) else b""
        end, surplus = start + ahead, 0
        while (comma := buffer.rfind(b",", start, max(buffer.rfind(opening, start + 1, end), 0))) > 0:
            if surplus > 0:
                # The last guess was inside an item. Go back to where the braces balance.
                surplus -= _open_braces(buffer[comma:end])
                end = comma
                if surplus > 0:
                    continue
            if is_json(b"[%b]" % buffer[start:comma]):
                self._window.skip_to(comma)
                return True
            if end == start + ahead:
                surplus = _open_braces(buffer[start:comma])
            end = comma if surplus > 0 else (start + comma) // 2
        return False

    def _rest_of_string(self) -> Scan[None]:
        window, ahead = self._window, 256
        while True:
            text = window.buffer[window.position : window.position + ahead]
            body = _without_cut_escape(text).decode("latin-1")
            try:
                size = _raw_decode(f'"{body}"')[1] - 1
            except ValueError:
                raise ScanError(window.line) from None
            window.position += min(size, len(body))
            if size <= len(body):  # It ended at a quote of its own.
                return
            if len(text) < ahead:
                yield from self._wait()
            ahead = min(ahead * 8, window.reach)

    def _take(self, allowed: bytes) -> Scan[bytes]:
        found = yield from self._peek()
        if found not in allowed:
            raise ScanError(self._window.line)
        self._window.position += 1
        return found

    def _skip(self, run: re.Pattern[bytes]) -> Scan[None]:
        window = self._window
        while True:
            if (found := run.match(window.buffer, window.position)) and found.end() > window.position:
                window.skip_to(found.end())
            if window.position < len(window.buffer):
                return
            yield from self._wait()

    def _wait(self) -> Scan[None]:
        if self._window.sees_all:
            self._on_pause()
            if self._window.finished:
                raise Torn(self._window.line)
        yield


def too_deep_starts(window: ByteWindow) -> set[int]:
    """The offsets of the values ahead that nest too deep. One pass spares a scan of each."""
    found, unclosed = set(), []
    for token in _NEXT_BRACKET.finditer(window.buffer, window.position):
        if token[1]:
            unclosed.append(window.offset + token.end() - 1)
            if len(unclosed) > MAX_NESTING:
                found.add(unclosed[-MAX_NESTING - 1])
        elif token[2] and unclosed:
            unclosed.pop()
    return found


def _open_braces(text: bytes) -> int:
    braces = text.translate(None, _ALL_BUT_BRACES)
    return braces.count(b"{") - braces.count(b"}")


def _without_cut_escape(text: bytes) -> bytes:
    if cut := _CUT_ESCAPE.search(text, max(len(text) - 5, 0)):
        before = text[: cut.start()]
        if (len(before) - len(before.rstrip(b"\\"))) % 2 == 0:  # Else that backslash is itself escaped.
            return before
    return text
