"""Turns the bytes of one source into batches of events."""

import re
from array import array
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, compress, count, repeat, takewhile
from typing import Any, TypeVar

from tracetui.formats import registry
from tracetui.formats.events import Event
from tracetui.formats.json_text import MAX_NESTING, TOO_DEEP, decode, decode_strictly, nests_too_deep
from tracetui.formats.spans import native, otlp_typed
from tracetui.reading.documents import DocumentPart
from tracetui.reading.framing import NOT_JSON, Frame, Framer, ParseError
from tracetui.reading.records import Batch, RecordRange
from tracetui.reading.spooling import Spooler
from tracetui.reading.window import ByteWindow
from tracetui.sources.source import CHUNK_BYTES, Source, Store
from tracetui.sources.spool import Copy, Spool

__all__ = ["BATCH_EVENTS", "Batch", "Reader"]

T = TypeVar("T")

# More than the cursor's window can hold.
BATCH_EVENTS = 4096
_HEAD_BYTES = 4096
_OTLP_START = re.compile(rb'\{\s*"(?:resourceSpans|batches)"')


class Reader:
    """Tidy native events and OTLP requests are decoded only as far as the tree needs, and stay in place.

    Every other event is written to the spool as one line, and so is OTLP once someone looks at it.
    Showing a span therefore never decodes its batch or its document a second time.
    """

    def __init__(self, source: Source, spool: Spool, reach: int = CHUNK_BYTES) -> None:
        self.source = source
        # A path need not be valid Unicode, but what names it in a report must be.
        self.name = source.name.encode(errors="replace").decode()
        self.head = b""
        self.caught_up = False
        self.done = False
        self._spooler = Spooler(self.name, spool)
        self._copy = Copy(spool)
        self._cursor = ByteWindow(self, reach)
        self._framer = Framer(self._cursor, registry.is_record)
        self._work: Iterator[Batch | ParseError | None] | None = None
        self._stride = self._untidy_run = 1
        self._last_flaw: ParseError | None = None

    def read(self) -> Iterator[Batch | ParseError]:
        """What about a chunk's worth of work completes."""
        self.caught_up = False
        if self._work is None:
            self._receive()
            self._work = self._read_arrivals()
        for found in self._work:
            if found is None:
                return
            if isinstance(found, Batch) or self._is_news(found):
                yield found
        self._work = None
        self.caught_up, self.done = self._cursor.caught_up, self._cursor.finished

    def read_at(self, offset: int, size: int) -> bytes:
        return self._store.read_at(offset, size)

    def unfinished(self) -> ParseError | None:
        return None if self.done else self._framer.unfinished()

    @property
    def _store(self) -> Store:
        return self.source.store or self._copy

    def _is_news(self, flaw: ParseError) -> bool:
        """A line has a fault once, however many of its records share it, and so has a torn record."""
        repeats, self._last_flaw = flaw == self._last_flaw, flaw
        return flaw.torn or not (repeats or self._framer.salvaging)

    def _receive(self) -> None:
        data, cursor = self.source.read(), self._cursor
        self.head += data[: _HEAD_BYTES - len(self.head)]
        if data and not self.source.store:
            self._copy.append(data)
        cursor.size += len(data)
        cursor.caught_up = not data
        cursor.finished = not data and self.source.finished

    def _read_arrivals(self) -> Iterator[Batch | ParseError | None]:
        """Yields None wherever it is time to let others run."""
        cursor = self._cursor
        cursor.slide()
        while True:
            yield from self._read_window()
            yield from self._spooler.flush()
            if not cursor.slide():
                break
            yield None
        if cursor.finished and self.source.damage:
            yield ParseError(cursor.line, self.source.damage, torn=True)

    def _read_window(self) -> Iterator[Batch | ParseError | None]:
        cursor, framer = self._cursor, self._framer
        while True:
            while framer.between_lines and (lines := cursor.whole_lines(self._stride)):
                unread = yield from self._read_lines(lines)
                # The stride grows from one line, so that few are split in vain where good and bad alternate.
                self._stride = 1 if unread else min(self._stride * 32, cursor.reach)
                if unread:
                    break
            found = framer.take()
            if found is None:
                return
            if isinstance(found, ParseError):
                yield found
            else:
                yield from self._read_frame(found)

    def _read_lines(self, lines: list[bytes]) -> Generator[Batch | ParseError, None, int]:
        """Move the cursor past the lines that are records by themselves, and return how many are left."""
        while lines:
            first_line = self._cursor.line
            if batch := self._tidy_native(lines) or self._tidy_otlp(lines):
                yield from self._spooler.flush()
                yield batch
                self._untidy_run = 1
            else:
                yield from self._read_untidy(lines[: self._untidy_run])
                # The longer the lines have been untidy, the less often the short ways are tried.
                self._untidy_run = min(2 * self._untidy_run, 64)
            if self._cursor.line == first_line:
                break
            del lines[: self._cursor.line - first_line]
        return len(lines)

    def _tidy_native(self, lines: list[bytes]) -> Batch | None:
        events = _as_far_as_possible(native.decode_typed, lines)
        if events and max(map(len, lines)) > 2 * MAX_NESTING:
            too_deep = map(nests_too_deep, lines[: len(events)])
            del events[next(compress(count(), too_deep), len(events)) :]
        return Batch(self._pass(lines[: len(events)]), events) if events else None

    def _tidy_otlp(self, lines: list[bytes]) -> Batch | None:
        requests = _as_far_as_possible(otlp_typed.read, lines)
        if not requests:
            return None
        block = self._pass(lines[: len(requests)])
        block.convert = partial(self._spooler.convert_otlp, None)
        events = list(chain.from_iterable(requests))
        if len(events) > len(requests):
            block.line_numbers = array("q", chain(*map(repeat, block.line_numbers, map(len, requests))))
        return Batch(block, events)

    def _pass(self, lines: list[bytes]) -> RecordRange:
        cursor, size = self._cursor, sum(map(len, lines))
        block = RecordRange(
            self.name, range(cursor.line, cursor.line + len(lines)), self._store, cursor.at, size
        )
        cursor.skip_to(cursor.position + size, len(lines))
        return block

    def _read_untidy(self, lines: list[bytes]) -> Iterator[Batch | ParseError]:
        records = list(takewhile(_is_object, _as_far_as_possible(decode_strictly, lines)))
        line_numbers = self._pass(lines[: len(records)]).line_numbers
        yield from self._spooler.add(zip(line_numbers, records, strict=True))

    def _read_frame(self, frame: Frame) -> Iterator[Batch | ParseError | None]:
        for part in frame.parts:
            if batch := self._tidy_part(part, frame.line):
                yield from self._spooler.flush()
                yield batch
            else:
                yield from self._read_part(part, frame.line)
            if part.before:
                yield None

    def _read_part(self, part: DocumentPart, line: int) -> Iterator[Batch | ParseError]:
        try:
            records: Iterable[tuple[int, Any]] = [(line, decode(part.text))]
        except (ValueError, RecursionError) as error:
            yield ParseError(line, TOO_DEEP if isinstance(error, RecursionError) else NOT_JSON)
            return
        if len(part.data) < self._cursor.reach and not part.before:
            records = chain(records, self._framer.take_alike(part.data))
        yield from self._spooler.add(records)

    def _tidy_part(self, part: DocumentPart, line: int) -> Batch | None:
        events: Sequence[Event] = ()
        convert = None
        with suppress(ValueError, RecursionError):
            if _OTLP_START.match(part.before or part.data):
                events = otlp_typed.read(part.text)
                convert = partial(self._spooler.convert_otlp, (part.before, part.after))
            elif len(part.data) > self._cursor.reach and not part.before and b"\n" not in part.data:
                event = native.decode_typed(part.data)
                events = () if nests_too_deep(part.data) else (event,)
        if not 0 < len(events) <= BATCH_EVENTS:
            return None
        line_numbers = array("q", [line]) * len(events)
        return Batch(
            RecordRange(self.name, line_numbers, self._store, part.offset, len(part.data), convert), events
        )


def _as_far_as_possible(read: Callable[[bytes], T], lines: list[bytes]) -> list[T]:
    results: list[T] = []
    with suppress(ValueError, RecursionError):
        results.extend(map(read, lines))
    return results


def _is_object(value: Any) -> bool:
    return type(value) is dict
