"""A span, as small as it can be: a trace may hold a million."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, Literal, TypeVar

from msgspec import Struct, structs

from tracetui.formats.conventions import ARGUMENT_KEYS, MEANINGS
from tracetui.formats.events import PLAIN_KIND
from tracetui.reading.records import RecordRange, RecordRef

K = TypeVar("K")
V = TypeVar("V")

Status = Literal["open", "ok", "error", "cancelled", "unknown"]

_STATUS_WORDS: dict[Status, str] = {
    "ok": "ok success succeeded successful completed complete done finished passed pass unset",
    "error": "error err failed failure fail errored exception timeout timed_out",
    "cancelled": "cancelled canceled cancel aborted interrupted",
    "open": "open running pending started in_progress",
    "unknown": "unknown",
}
_STATUSES = {word: status for status, words in _STATUS_WORDS.items() for word in words.split()}
_KIND_SYNONYMS = {"llm": "model", "agent": "run"}
_KINDS = frozenset({"run", "model", "tool", "retrieval", "decision", "fallback", *_KIND_SYNONYMS})
STANDARD_KINDS = ("run", "model", "tool", "retrieval", "decision", "fallback")


class Memo(dict[K, V]):
    """A function of one argument as a bounded dictionary: the cheapest cache that Python has."""

    def __init__(self, compute: Callable[[K], V]) -> None:
        self._compute = compute

    def __missing__(self, key: K) -> V:
        if len(self) >= 2**16:
            self.clear()
        value = self[key] = self._compute(key)
        return value


class SpanAttributes(Struct, frozen=True, eq=False, gc=False):
    """What a span's records state about it. Most spans state the same, and share one object."""

    kind: str
    tool: str | None = None
    entity: str | None = None
    rendered_name: str | None = None
    requested_model: str | None = None
    other_model: str | None = None
    error_category: str | None = None
    first_output_ms: float | None = None
    attempt: int | None = None
    retry_of: str | None = None
    fallback_for: str | None = None
    dependency: str | None = None
    depends_on: tuple[str, ...] | None = None
    cache_age_ms: float | None = None
    has_arguments: bool = False
    declares_link: bool = False

    def label(self, name: str) -> str:
        if self.entity and self.kind == "tool":
            return self.tool or self.entity
        return self.tool or (self.rendered_name if self.rendered_name and "{" in name else name)


@lru_cache(maxsize=2**14)
def with_attribute(attributes: SpanAttributes, field: str, value: Any) -> SpanAttributes:
    if field == "implied_kind":
        return structs.replace(attributes, kind=value) if attributes.kind == PLAIN_KIND else attributes
    links = field in ("retry_of", "fallback_for") or (field == "attempt" and value > 1)
    return structs.replace(attributes, **{field: value, "declares_link": attributes.declares_link or links})


def _attributes_of_kind(word: str) -> SpanAttributes:
    known = word.strip().lower()
    kind = _KIND_SYNONYMS.get(known, known) if known in _KINDS else word or PLAIN_KIND
    return SpanAttributes(kind, declares_link=kind == "fallback")


def _status_of(word: str | None) -> Status | None:
    return _STATUSES.get(word.strip().lower()) if word else "unknown"


ATTRIBUTES_OF_KIND = Memo(_attributes_of_kind)
STATUS_OF = Memo(_status_of)
"""None for a word that is not recognised."""

_USAGE_FIELDS = frozenset({"input_tokens", "output_tokens", "tokens", "cost_usd"})
# Reading through a memo also makes equal numbers and names one object.
_READERS: dict[str, tuple[str, Callable[[Any], Any], Memo[Any, Any] | None, bool]] = {
    key: (field, read, Memo(read), field in _USAGE_FIELDS) for key, (field, read) in MEANINGS.items()
} | dict.fromkeys(ARGUMENT_KEYS, ("has_arguments", lambda _: True, None, False))


def meaningful(metadata: dict[str, Any] | None) -> dict[str, Any] | None:
    """As much of `metadata` as `Span.apply_metadata` needs."""
    kept = {key: key in MEANINGS and value for key, value in (metadata or {}).items() if key in _READERS}
    return kept or None


class Span(Struct, order=True, gc=False):
    """Spans compare as siblings are ordered: by start, then id."""

    sort_key: float
    """Only for ordering: a span without a start sorts after those with one, in the order of the file."""
    id: str
    number: int
    """Its index in `Trace.spans`."""
    started_at_ms: float | None
    name: str
    attributes: SpanAttributes
    records: RecordRange
    at: int
    parent: "Span | None" = None
    """None on a root and on an unattached span."""
    children: Sequence["Span"] = ()
    status: Status = "open"
    ended_at_ms: float | None = None
    end_records: RecordRange | None = None
    end_at: int = 0
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None

    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return f"<Span {self.id} {self.name} {self.status}>"

    @property
    def duration_ms(self) -> float | None:
        start, end = self.started_at_ms, self.ended_at_ms
        if start is None or end is None:
            return None
        return round(end - start, 3) if end > start else 0.0

    @property
    def kind(self) -> str:
        return self.attributes.kind

    @property
    def label(self) -> str:
        """The tool's name where the metadata gives one, else the span's."""
        return self.attributes.label(self.name)

    @property
    def model(self) -> str | None:
        return self.attributes.requested_model or self.attributes.other_model

    @property
    def ref(self) -> RecordRef:
        return RecordRef(self.records, self.at)

    @property
    def tokens(self) -> tuple[int | None, int | None]:
        return self.input_tokens, self.output_tokens

    @tokens.setter
    def tokens(self, counts: tuple[int | None, int | None]) -> None:
        if counts != (None, None):
            self.input_tokens, self.output_tokens = counts

    def apply_metadata(self, metadata: dict[str, Any]) -> None:
        """Take from `metadata` the keys that have a meaning."""
        for key, written in metadata.items():
            if key not in _READERS:
                continue
            field, read, memo, is_usage = _READERS[key]
            try:
                value = read(written) if memo is None else memo[written]
            except TypeError:  # A list or an object is no key for the memo.
                value = read(written)
            if value is None:
                continue
            if is_usage:
                setattr(self, field, value)
            else:
                self.attributes = with_attribute(self.attributes, field, value)
