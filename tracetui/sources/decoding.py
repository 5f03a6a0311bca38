"""JSON text to values, forgiving what real producers get wrong."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Raw

MAX_NESTING = 200
# A larger document is decoded in parts, so that memory and pauses stay small.
PART_BYTES = 256 * 1024
# The keys under which documents keep their lists of spans.
LIST_KEYS = (
    "resourceSpans",
    "resource_spans",
    "batches",
    "scopeSpans",
    "scope_spans",
    "instrumentationLibrarySpans",
    "observations",
    "data",
    "spans",
)
_SPAN_KEYS = frozenset({"spanId", "span_id", "id"})
_SURROGATE = re.compile("[\ud800-\udfff]")
_ALL_BUT_OPENERS = bytes(set(range(256)) - set(b"[{"))

Text = bytes | memoryview | Raw
decode_strictly = msgspec.json.Decoder().decode
_decode_items = msgspec.json.Decoder(list[Raw]).decode
_decode_fields = msgspec.json.Decoder(dict[str, Raw]).decode


def decode(text: Text | str) -> Any:
    """One JSON value. Raises `ValueError` if the text is none.

    A number that strict JSON cannot hold becomes the text it was written as, and a bad byte or half
    a surrogate pair becomes U+FFFD, so whatever comes out can be encoded again.
    """
    try:
        return decode_strictly(text)
    except ValueError:
        source = text if isinstance(text, str) else str(text, "utf-8", "replace")
        value = json.loads(source, parse_constant=str, parse_float=_finite, parse_int=_whole)
        return json.loads(_SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False)))


def decode_in_parts(text: Text) -> Iterator[Any]:
    """A document as a series of small ones of the same shape, each with some of its spans."""
    try:
        fields = _decode_fields(text) if len(text) > PART_BYTES else {}
    except ValueError:
        fields = {}
    key = next((key for key in LIST_KEYS if key in fields), None)
    if key is None or not _SPAN_KEYS.isdisjoint(fields):
        yield decode(text)
        return
    contents = fields.pop(key)
    envelope = {name: decode(value) for name, value in fields.items()}
    is_list = memoryview(contents)[0] == ord("[")
    for part in _groups(_decode_items(contents)) if is_list else decode_in_parts(contents):
        yield {**envelope, key: part}


def nests_too_deep(line: bytes) -> bool:
    if len(line) <= 2 * MAX_NESTING or len(line.translate(None, _ALL_BUT_OPENERS)) <= MAX_NESTING:
        return False
    level = [decode(line)]
    for _ in range(MAX_NESTING):
        inner = (outer.values() if isinstance(outer, dict) else outer for outer in level)
        level = [value for values in inner for value in values if isinstance(value, dict | list)]
        if not level:
            return False
    return True


def _groups(items: list[Raw]) -> Iterator[list[Any]]:
    group: list[Any] = []
    size = 0
    for item in items:
        if group and size + len(item) > PART_BYTES:
            yield group
            group, size = [], 0
        if len(item) > PART_BYTES:
            yield from ([part] for part in decode_in_parts(item))
        else:
            group.append(decode(item))
            size += len(item)
    if group:
        yield group


def _finite(digits: str) -> float | str:
    number = float(digits)
    return number if math.isfinite(number) else digits


def _whole(digits: str) -> int | str:
    try:
        return int(digits)
    except ValueError:  # More digits than Python converts.
        return digits
