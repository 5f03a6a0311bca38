"""The typed route: well-formed native events and OTLP, decoded only as far as the tree needs.

They stay where they are. OTLP is written to the spool as events once someone looks at it.
"""

from array import array
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, count, islice, repeat, takewhile, tee
from typing import TypeVar

import msgspec

from tracetui.formats.events import SpanRecord
from tracetui.formats.json_text import decode, nests_too_deep
from tracetui.formats.lenient_json import MAX_NESTING
from tracetui.formats.spans import native, otlp, otlp_typed
from tracetui.formats.values import as_dict
from tracetui.reading.framing import Part
from tracetui.reading.records import BATCH_EVENTS, Batch, RecordRange
from tracetui.sources.source import Store
from tracetui.sources.spool import Spool

T = TypeVar("T")
_Around = tuple[bytes, bytes] | None
"""The text before and after a part of a document. None for whole requests, one a line."""


class TypedRoute:
    def __init__(self, file: str, store: Store, spool: Spool) -> None:
        self._file = file
        self._store = store
        self._spool = spool

    def read_lines(self, lines: Iterable[bytes], line: int, offset: int) -> Batch | None:
        """As many of `lines` as are well formed and of one format."""
        as_native, as_otlp, taken = tee(lines, 3)
        if events := _until_refused(native.decode_typed, as_native):
            texts = list(islice(taken, len(events)))
            if max(map(len, texts)) > 2 * MAX_NESTING:
                texts = list(takewhile(lambda text: not nests_too_deep(text), texts))
            numbers, size = range(line, line + len(texts)), sum(map(len, texts))
            records = RecordRange(self._file, numbers, self._store, offset, size)
            return Batch(records, events[: len(texts)]) if texts else None
        requests = _until_refused(otlp_typed.read, as_otlp)
        size = sum(map(len, islice(taken, len(requests))))
        return self._otlp_batch(requests, line, offset, size, around=None)

    def read_part(self, part: Part) -> Batch | None:
        requests = _until_refused(otlp_typed.read, [part.before + part.data + part.after])
        return self._otlp_batch(requests, part.line, part.offset, len(part.data), (part.before, part.after))

    def _otlp_batch(
        self, requests: Sequence[list[SpanRecord]], line: int, offset: int, size: int, around: _Around
    ) -> Batch | None:
        if not 0 < sum(map(len, requests)) <= BATCH_EVENTS:
            return None
        numbers = array("q", chain(*map(repeat, count(line), map(len, requests))))
        records = RecordRange(self._file, numbers, self._store, offset, size, partial(self._convert, around))
        return Batch(records, list(chain(*requests)))

    def _convert(self, around: _Around, data: bytes) -> tuple[Store, int, int]:
        lines = []
        for text in [data.join(around)] if around else data.split(b"\n")[:-1]:
            for event in otlp.read(as_dict(decode(text))):
                line = msgspec.json.encode(event)
                # Typed decoding has checked the depth of everything but the resource and the links.
                if isinstance(event, SpanRecord) and nests_too_deep(line):
                    line = msgspec.json.encode(msgspec.structs.replace(event, otel=None))
                lines.append(line)
        data = b"\n".join(lines)
        return self._spool, self._spool.append(data), len(data)


def _until_refused(read: Callable[[bytes], T], texts: Iterable[bytes]) -> list[T]:
    results: list[T] = []
    with suppress(ValueError, RecursionError):
        for text in texts:
            results.append(read(text))
    return results
