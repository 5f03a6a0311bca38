"""Long JSON values, scanned a window at a time and then read as a series of small ones.

A document is scanned to its end before any of it is read, since what its spans need, such as their
trace id, may be written after them.
"""

import re
from collections.abc import Callable, Generator, Iterator
from typing import NamedTuple, TypeVar

from tracetui.formats.json_text import MAX_NESTING
from tracetui.reading.window import ByteWindow, scan
from tracetui.sources.source import CHUNK_BYTES

T = TypeVar("T")
Scan = Generator[None, None, T]
"""Yields whenever the cursor's window has to slide."""

# The keys under which documents keep their spans. The first that an object has is the one that counts.
_LIST_KEYS = (
    *(b"resourceSpans", b"resource_spans", b"batches"),
    *(b"scopeSpans", b"scope_spans", b"instrumentationLibrarySpans", b"instrumentation_library_spans"),
    *(b"observations", b"spans", b"runs", b"events", b"traces", b"data", b"trace", b"result"),
)
# An object with one of these is a span, whatever lists it holds.
_SPAN_KEYS = (b"spanId", b"span_id", b"spanID", b"id", b"context", b"type")
_NOTED_KEYS = frozenset(_LIST_KEYS + _SPAN_KEYS)
_SPACE = re.compile(rb"[ \t\r\n]*")
_BARE_WORD = re.compile(rb"[\w.+-]*")
_OPENING = re.compile(rb'\{\s*"[^"]*"|\[')


class Malformed(Exception):
    """The value is no JSON."""


class Torn(Exception):
    """The input ends inside the value."""


class Extent(NamedTuple):
    start: int
    end: int
    inner: "list[Extent] | None" = None
    """Stretches of the items of its list, if it can be read in parts."""


class DocumentPart(NamedTuple):
    """`before + data + after` is a value with the shape of the whole document, and some of its spans."""

    offset: int
    data: bytes
    before: bytes = b""
    after: bytes = b""

    @property
    def text(self) -> bytes:
        return self.before + self.data + self.after


def parts_of(
    extent: Extent, read: Callable[[int, int], bytes], before: bytes = b"", after: bytes = b""
) -> Iterator[DocumentPart]:
    if not extent.inner:
        yield DocumentPart(extent.start, read(extent.start, extent.end), before, after)
        return
    before += read(extent.start, extent.inner[0].start)
    after = read(extent.inner[-1].end, extent.end) + after
    # Parts grow to the size of what is repeated around them, which keeps the cost linear.
    least = len(before) + len(after)
    held = extent.inner[0]
    for stretch in extent.inner[1:]:
        if max(held.end - held.start, stretch.end - stretch.start) < least:
            held = Extent(held.start, stretch.end)
        else:
            yield from parts_of(held, read, before, after)
            held = stretch
    yield from parts_of(held, read, before, after)


def measure(cursor: ByteWindow, depth: int = 0, *, probe: bool = True) -> Scan[Extent]:
    """Move past the next value. Raises `Malformed`, `Torn` or `RecursionError`."""
    first = yield from _peek(cursor)
    start, inner = cursor.at, None
    if first == b'"':
        yield from _string(cursor)
    elif first not in b"{[":
        yield from _skip(cursor, _BARE_WORD)
        if cursor.at == start:
            raise Malformed
    elif depth >= MAX_NESTING:
        raise RecursionError
    elif probe and (found := cursor.extent())[1]:
        cursor.skip_to(found[0])
    else:
        inner = yield from (_object if first == b"{" else _array)(cursor, depth + 1)
    return Extent(start, cursor.at, inner)


def _object(cursor: ByteWindow, depth: int) -> Scan[list[Extent] | None]:
    members: dict[bytes, Extent] = {}
    cursor.position += 1
    more = not (yield from _took(cursor, b"}"))
    while more:
        if (yield from _peek(cursor)) != b'"':
            raise Malformed
        start = cursor.at
        yield from _string(cursor)
        key = cursor.read(start + 1, min(cursor.at - 1, start + 64))
        if not (yield from _took(cursor, b":")):
            raise Malformed
        value = yield from measure(cursor, depth, probe=key not in _LIST_KEYS)
        if key in _NOTED_KEYS:
            members[key] = value
        more = yield from _goes_on(cursor, b"}")
    # A Langfuse trace has an id of its own, and is no span.
    if b"observations" not in members and any(key in members for key in _SPAN_KEYS):
        return None
    return next((members[key].inner for key in _LIST_KEYS if key in members), None)


def _array(cursor: ByteWindow, depth: int) -> Scan[list[Extent] | None]:
    stretches: list[Extent] = []
    cursor.position += 1
    more = not (yield from _took(cursor, b"]"))
    guess_from, only_objects = 0, True
    while more:
        only_objects &= (yield from _peek(cursor)) == b"{"
        start = cursor.at
        if start >= guess_from and _skip_items(cursor):
            found = Extent(start, cursor.at)
        else:
            if start >= guess_from:
                guess_from = start + cursor.reach
            found = yield from measure(cursor, depth)
        last = stretches[-1] if stretches else None
        if last and not (last.inner or found.inner) and found.end - last.start <= cursor.reach:
            stretches[-1] = Extent(last.start, found.end)
        else:
            stretches.append(found)
        more = yield from _goes_on(cursor, b"]")
    return stretches if only_objects else None


def _skip_items(cursor: ByteWindow) -> bool:
    """Move past many items at once, by guessing that a later one begins as this one does.

    The guess is right if what comes before it is a valid list, or holds the end of this one.
    """
    buffer, start = cursor.buffer, cursor.position
    opening = _OPENING.match(buffer, start, start + 256)
    later = buffer.rfind(opening[0] if opening else b"", start + 1, start + cursor.reach)
    comma = buffer.rfind(b",", start, max(later, 0))
    if comma < 0:
        return False
    end, complete = scan(b"".join((b"[", memoryview(buffer)[start:comma], b"]")))
    if complete:
        cursor.skip_to(buffer.rfind(b"]", start, start + end - 1) if end < comma - start + 2 else comma)
    return complete


def _string(cursor: ByteWindow) -> Scan[None]:
    cursor.position += 1
    ahead = 256
    while True:
        text = cursor.buffer[cursor.position : cursor.position + ahead]
        plain = text.replace(b"\\\\", b"..").replace(b'\\"', b"..")
        body, quote, _ = plain.partition(b'"')
        if b"\n" in body:
            raise Malformed
        if quote:
            cursor.position += len(body) + 1
            return
        cursor.position += len(body.removesuffix(b"\\"))
        if len(text) < ahead:
            yield from _wait(cursor)
        ahead = min(ahead * 8, CHUNK_BYTES)


def _goes_on(cursor: ByteWindow, closer: bytes) -> Scan[bool]:
    found = yield from _peek(cursor)
    if found not in (b",", closer):
        raise Malformed
    cursor.position += 1
    return found == b","


def _took(cursor: ByteWindow, byte: bytes) -> Scan[bool]:
    found = (yield from _peek(cursor)) == byte
    cursor.position += found
    return found


def _peek(cursor: ByteWindow) -> Scan[bytes]:
    """The next byte that is no space, with as much in sight after it as can be had without waiting."""
    yield from _skip(cursor, _SPACE)
    while not (cursor.sees_far or cursor.sees_all):
        yield
    return cursor.buffer[cursor.position : cursor.position + 1]


def _skip(cursor: ByteWindow, run: re.Pattern[bytes]) -> Scan[None]:
    while True:
        if (found := run.match(cursor.buffer, cursor.position)) and found.end() > cursor.position:
            cursor.skip_to(found.end())
        if cursor.position < len(cursor.buffer):
            return
        yield from _wait(cursor)


def _wait(cursor: ByteWindow) -> Scan[None]:
    if cursor.finished and cursor.sees_all:
        raise Torn
    yield
