"""Finds the spans that match a query. The bytes on disk rule records out; decoded values confirm."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from tracetui.analysis.query import Query
from tracetui.formats.block import Block
from tracetui.jobs import Job, gather
from tracetui.model.content import content_of, places_of
from tracetui.model.forest import Forest
from tracetui.model.span import Span
from tracetui.model.trace import Trace

# Small, because each span may have a long prompt to read.
_STEP = 64
_NEVER_ESCAPED = re.compile(r"[a-z0-9_ .,:-]+")
_ESCAPED_ASCII = re.compile(rb"\\u00[2-7]")
_SEARCHED_FIELDS = ("metadata", "errorMessage", "name", "events")


class Search:
    def __init__(self, forest: Forest, query: Query) -> None:
        self.query = query
        self._forest = forest
        self._words = [(word, _Sieve(word)) for word in query.words]
        self._pairs = [(key, value, _Sieve(key.rpartition(".")[2], value)) for key, value in query.pairs]

    def among(self, trace: Trace, spans: Sequence[Span]) -> Job[list[Span]]:
        def matching(some: Sequence[Span]) -> Sequence[Span]:
            for test in self.query.tests:
                some = list(filter(test, some))
            for key, value, sieve in self._pairs:
                some = [span for span in some if self._has_pair(trace, span, key, value, sieve)]
            for word, sieve in self._words:
                some = [span for span in some if self._has_word(trace, span, word, sieve)]
            return some

        return gather(spans, matching, _STEP)

    def _has_word(self, trace: Trace, span: Span, word: str, sieve: "_Sieve") -> bool:
        if word in f"{span.name}\n{span.id}\n{span.facts.error_category or ''}".lower():
            return True
        for block, at in sieve.passing(self._forest, trace, span):
            record = block.record(at)
            if _holds([record[field] for field in _SEARCHED_FIELDS if field in record], word):
                return True
        return False

    def _has_pair(self, trace: Trace, span: Span, key: str, value: str, sieve: "_Sieve") -> bool:
        if key == "model" and value == (span.model or "").lower():
            return True
        if not sieve.passing(self._forest, trace, span):
            return False
        found = _values_at(content_of(self._forest, trace, span).metadata, key)
        return any(_spelled(candidate) == value for candidate in found)


class _Sieve:
    """Knows which lines of a block may hold some texts, having read the block once."""

    def __init__(self, *texts: str) -> None:
        self._needles = [max(_NEVER_ESCAPED.findall(text), key=len, default="").encode() for text in texts]
        self._lines: dict[Block, bytes] = {}

    def passing(self, forest: Forest, trace: Trace, span: Span) -> list[tuple[Block, int]]:
        found = []
        for block, at in places_of(forest, trace, span):
            flags = self._lines.get(block)
            if flags is None:
                flags = self._lines[block] = self._sift(block)
            if at < len(flags) and flags[at]:
                found.append((block, at))
        return found

    def _sift(self, block: Block) -> bytes:
        if not self._may_hold(block.data()):
            return b""
        return bytes(map(self._may_hold, block.lines()))

    def _may_hold(self, data: bytes) -> bool:
        lowered = data.lower()
        for needle in self._needles:
            if needle not in lowered:
                return b"\\" in data and _ESCAPED_ASCII.search(data) is not None
        return True


def _holds(pending: list[Any], word: str) -> bool:
    for value in pending:
        if type(value) is dict:
            pending += value.values()
        elif type(value) is list:
            pending += value
        elif word in _spelled(value):
            return True
    return False


def _values_at(metadata: dict[str, Any], path: str) -> Iterator[Any]:
    """The values under a key, which may be dotted itself or lead into nested objects and lists."""
    for key, value in metadata.items():
        if key.lower() == path:
            yield from value if isinstance(value, list) else (value,)
        elif isinstance(value, dict) and path.startswith(key.lower() + "."):
            yield from _values_at(value, path[len(key) + 1 :])


def _spelled(value: Any) -> str:
    return "null" if value is None else str(value).lower()
