"""JSON text to values, forgiving what real producers get wrong."""

import json
import math
import re
from typing import Any

import msgspec

MAX_NESTING = 200
TOO_DEEP = f"The record nests more than {MAX_NESTING} deep, which is past the limit."
_SURROGATE = re.compile("[\ud800-\udfff]")
_ALL_BUT_OPENERS = bytes(set(range(256)) - set(b"[{"))

decode_strictly = msgspec.json.Decoder().decode
_validate = msgspec.json.Decoder(msgspec.Raw).decode


def decode(text: bytes | memoryview | str) -> Any:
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


def is_json(text: bytes) -> bool:
    """Whether the text is one strict JSON value. This builds nothing, and is far quicker than decoding."""
    try:
        _validate(text)
    except (ValueError, RecursionError):
        return False
    return True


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


def _finite(digits: str) -> float | str:
    number = float(digits)
    return number if math.isfinite(number) else digits


def _whole(digits: str) -> int | str:
    try:
        return int(digits)
    except ValueError:  # More digits than Python converts.
        return digits
