"""Finds the spans that match a query. The bytes on disk rule records out; decoded values confirm."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Any

import msgspec

from tracetui.analysis.prefilter import BytePrefilter
from tracetui.analysis.query import Query
from tracetui.formats.json_text import decode
from tracetui.formats.values import as_dict, dicts_in, number
from tracetui.jobs import Job, chunks
from tracetui.model.content import content_of, record_refs
from tracetui.model.forest import Forest
from tracetui.model.span import Span
from tracetui.model.trace import Trace
from tracetui.reading.records import RecordRange

# What a term makes of one line. A line that may give a key another value can override an earlier one.
_NO, _YES, _MAY_OVERRIDE = range(3)
_CONFIRMED_PER_STEP = 20


class Search:
    def __init__(self, forest: Forest, query: Query) -> None:
        self.query = query
        self._terms: list[_Term] = [_Pair(forest, *pair) for pair in query.pairs]
        self._terms += [_Word(forest, word) for word in query.words]

    def among(self, trace: Trace, spans: Sequence[Span]) -> Job[list[Span]]:
        found: list[Span] = []
        for some in chunks(spans):
            for test in self.query.tests:
                some = list(filter(test, some))
            for term in self._terms:
                some = yield from term.among(trace, some)
            found += some
            yield
        return found


class _Term(ABC):
    """Judges all the lines of a range of records at once, the first time that a span needs one of them."""

    _prefilter: BytePrefilter

    def __init__(self, forest: Forest) -> None:
        self._forest = forest
        self._verdicts: dict[RecordRange | None, bytes] = {None: bytes([_NO])}

    def among(self, trace: Trace, spans: Sequence[Span]) -> Job[list[Span]]:
        verdicts, with_moments = self._verdicts, self._forest.moments.get(trace.id, ())
        found = self._evident(spans)
        rest = [span for span in spans if span not in found] if found else spans
        # A span may end while this job is suspended, so it looks again after the last pause.
        while unread := self._ranges_of(trace, rest).difference(verdicts):
            for records in filter(None, unread):
                verdicts[records] = self._judge_range(records)
                yield
        unsure = []
        for span in rest:
            first, last = verdicts[span.records][span.at], verdicts[span.end_records][span.end_at]
            if span.id in with_moments:
                if any(
                    verdicts[records][at] == _YES for records, at in record_refs(self._forest, trace, span)
                ):
                    unsure.append(span)
            elif (last or first) == _YES:
                found.add(span)
            elif first == _YES:
                unsure.append(span)
        for count, span in enumerate(unsure, 1):
            if self._confirms(trace, span):
                found.add(span)
            if not count % _CONFIRMED_PER_STEP:
                yield
        return list(filter(found.__contains__, spans)) if found else []

    def _ranges_of(self, trace: Trace, spans: Sequence[Span]) -> set[RecordRange | None]:
        ranges = {*map(attrgetter("records"), spans), *map(attrgetter("end_records"), spans)}
        if moments := self._forest.moments.get(trace.id):
            ranges.update(ref.records for span in spans for ref in moments.get(span.id, ()))
        return ranges

    def _judge_range(self, records: RecordRange) -> bytes:
        lines = records.lines() if self._prefilter.passes(records.data()) else ()
        # A file that has changed may hold fewer lines than it did.
        return bytes(map(self._judge, lines)).ljust(len(records.line_numbers), bytes([_NO]))

    @abstractmethod
    def _evident(self, spans: Sequence[Span]) -> set[Span]:
        """Those that match by what is in memory."""

    @abstractmethod
    def _judge(self, line: bytes) -> int: ...

    def _confirms(self, trace: Trace, span: Span) -> bool:
        """Whether a span matches, given that one of its lines does."""
        return True


class _Word(_Term):
    def __init__(self, forest: Forest, word: str) -> None:
        super().__init__(forest)
        self._word, self._prefilter = word, BytePrefilter(word)

    def _evident(self, spans: Sequence[Span]) -> set[Span]:
        word = self._word
        return {
            span
            for span in spans
            if word in span.name.casefold()
            or word in span.id.casefold()
            or (span.attributes.error_category and word in span.attributes.error_category.casefold())
        }

    def _judge(self, line: bytes) -> int:
        if not self._prefilter.passes(line):
            return _NO
        record, word = _searched(line), self._word
        pending = [record.metadata] if record.metadata else []
        if record.error_message or record.name:
            pending += record.error_message or "", record.name or ""
        if record.events:
            pending += (
                note.get(key) or "" for note in dicts_in(record.events) for key in ("name", "metadata")
            )
        for value in pending:
            if type(value) is dict:
                pending += value.values()
            elif type(value) is list:
                pending += value
            elif word in ("null" if value is None else str(value).casefold()):
                return _YES
        return _NO


class _Pair(_Term):
    def __init__(self, forest: Forest, key: str, value: str) -> None:
        super().__init__(forest)
        self._key, self._value, self._number = key, value, number(value)
        # A nested value is overridden along with its outermost key.
        self._prefilter = BytePrefilter(key.partition(".")[0], in_keys=True)
        is_fraction = self._number is not None and "." in value
        self._value_prefilter = BytePrefilter("" if is_fraction else value)

    def _evident(self, spans: Sequence[Span]) -> set[Span]:
        named = spans if self._key == "model" else ()
        return {span for span in named if (model := span.model) and model.casefold() == self._value}

    def _judge(self, line: bytes) -> int:
        if not self._prefilter.passes(line):
            return _NO
        is_match = self._value_prefilter.passes(line) and self._is_in(as_dict(_searched(line).metadata))
        return _YES if is_match else _MAY_OVERRIDE

    def _confirms(self, trace: Trace, span: Span) -> bool:
        return self._is_in(content_of(self._forest, trace, span).metadata)

    def _is_in(self, metadata: dict[str, Any]) -> bool:
        for value in _values_at(metadata, self._key):
            spelled = "null" if value is None else str(value).casefold()
            if spelled == self._value:
                return True
            # 0.00001 is 1e-05 and 7.0 is 7, but the id 007 is not 7.
            if self._number is not None and "." in spelled + self._value and number(spelled) == self._number:
                return True
        return False


class _Searched(msgspec.Struct, rename="camel", gc=False):
    """The parts of a record that are searched."""

    name: Any = None
    error_message: Any = None
    metadata: Any = None
    events: Any = None


# A fraction stays as it was written, which is how a person will type it.
_decode_searched = msgspec.json.Decoder(_Searched, float_hook=str).decode


def _searched(line: bytes) -> _Searched:
    try:
        return _decode_searched(line)
    except (ValueError, RecursionError):
        try:
            return msgspec.convert(decode(line), _Searched)
        except (ValueError, RecursionError):
            return _Searched()


def _values_at(metadata: dict[str, Any], path: str) -> Iterator[Any]:
    """The values under a key, which may be dotted itself or lead into nested objects and lists."""
    for key, value in metadata.items():
        if (folded := key.casefold()) == path:
            yield from value if type(value) is list else (value,)
        elif type(value) is dict and path.startswith(folded + "."):
            yield from _values_at(value, path[len(folded) + 1 :])
