"""Turns the bytes of one source into batches of events."""

import io
from array import array
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import msgspec

from tracetui.formats import native, registry
from tracetui.formats.block import Block
from tracetui.formats.events import Event, Unreadable, Whole
from tracetui.sources import framing
from tracetui.sources.decoding import MAX_NESTING, nests_too_deep
from tracetui.sources.framing import TOO_DEEP, Flaw, Frame, Framer
from tracetui.sources.source import CHUNK_BYTES, Source
from tracetui.sources.spool import Spool

BATCH_EVENTS = 1024
_HEAD_BYTES = 4096
_encode = msgspec.json.Encoder().encode


class Batch(NamedTuple):
    block: Block
    events: Sequence[Event]


class Reader:
    """Tidy native lines are read again from where they are.

    Every other event is written to the spool as one line, so that showing a span never decodes the
    batch or the document that it came in.
    """

    def __init__(self, source: Source, spool: Spool) -> None:
        self.source = source
        # A path need not be valid Unicode, but what names it in a report must be.
        self.name = source.name.encode(errors="replace").decode()
        self.head = b""
        self.caught_up = False
        self.done = False
        self._spool = spool
        self._framer = Framer(registry.is_record)
        self._expects_native = True
        self._unscanned = False
        self._events: list[Event] = []
        self._lines: list[bytes] = []
        self._line_numbers = array("q")
        self._size = 0

    def read(self) -> Iterator[Batch | Flaw]:
        """What the next chunk of the source completes."""
        data = self.source.read()
        self.head += data[: _HEAD_BYTES - len(self.head)]
        self.caught_up = not data
        self.done = self.caught_up and self.source.finished
        if not (data or self._unscanned or self.done):
            return
        self._unscanned = not self._framer.feed(data, force=self.caught_up)
        if not self._unscanned:
            yield from self._read_buffer()
            yield from self._flush()
        if self.done and self.source.damage:
            yield Flaw(self._framer.line, self.source.damage, torn=True)

    def unfinished(self) -> Flaw | None:
        return None if self.done else self._framer.unfinished()

    def _read_buffer(self) -> Iterator[Batch | Flaw]:
        framer = self._framer
        while True:
            while self._expects_native and framer.at_line_start and (batch := self._read_tidy_lines()):
                yield from self._flush()
                yield batch
            if not self.caught_up and framer.at_line_start and framer.buffer.find(b"\n", framer.position) < 0:
                # Half a line at the end of a chunk: the next chunk will complete it.
                self._unscanned = True
                if len(framer.buffer) - framer.position < CHUNK_BYTES:
                    return
            found = framer.take(finished=self.done)
            if found is None:
                return
            yield from self._read_frame(found) if isinstance(found, Frame) else (found,)

    def _read_tidy_lines(self) -> Batch | None:
        framer = self._framer
        start = framer.position
        stream = io.BytesIO(framer.buffer)
        stream.seek(start)
        events: list[Event] = []
        lines: list[bytes] = []
        # One line first, so that a run of untidy ones is not split up again for each of them.
        for most_bytes in (1, CHUNK_BYTES):
            more = stream.readlines(most_bytes)[: BATCH_EVENTS - 1]
            if more and not more[-1].endswith(b"\n"):
                more.pop()
            lines += more
            with suppress(ValueError, RecursionError):
                events.extend(map(native.decode_tidy_line, more))
            if not more or len(events) < len(lines):
                break
        del lines[len(events) :]
        sizes = list(map(len, lines))
        if sizes and max(sizes) > 2 * MAX_NESTING:
            count = next((index for index, line in enumerate(lines) if not _within_limits(line)), len(lines))
            del events[count:], sizes[count:]
        if not events:
            return None
        size, numbers = sum(sizes), range(framer.line, framer.line + len(events))
        framer.skip_to(start + size, len(events))
        if store := self.source.store:
            return Batch(Block(self.name, numbers, store, framer.offset + start, size), events)
        return Batch(self._spooled(framer.buffer[start : start + size], numbers), events)

    def _read_frame(self, frame: Frame) -> Iterator[Batch | Flaw]:
        complaint = None
        try:
            for value in frame.values:
                for event in registry.events_in(value):
                    if isinstance(event, Unreadable):
                        complaint = event.message
                    elif nests_too_deep(line := _encode(event)):
                        complaint = TOO_DEEP
                    else:
                        self._expects_native = frame.is_whole_line and type(event) is not Whole
                        self._events.append(event)
                        self._lines.append(line)
                        self._line_numbers.append(frame.line)
                        self._size += len(line)
                        if self._size > CHUNK_BYTES or len(self._events) == BATCH_EVENTS:
                            yield from self._flush()
        except RecursionError:
            complaint = TOO_DEEP
        except ValueError:
            complaint = "The line is not valid JSON."
        if complaint:
            yield Flaw(frame.line, complaint)

    def _flush(self) -> Iterator[Batch]:
        if self._events:
            batch = Batch(self._spooled(b"\n".join(self._lines), self._line_numbers), self._events)
            self._events, self._lines, self._line_numbers, self._size = [], [], array("q"), 0
            yield batch

    def _spooled(self, data: bytes, line_numbers: Sequence[int]) -> Block:
        return Block(self.name, line_numbers, self._spool, self._spool.append(data), len(data))


def _within_limits(line: bytes) -> bool:
    return len(line) <= framing.MAX_LINE_BYTES and not nests_too_deep(line)
