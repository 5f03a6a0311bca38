"""JSON text to values with the standard library alone, forgiving what real producers get wrong."""

import json
import math
import re
from typing import Any

MAX_NESTING = 200
_SURROGATE = re.compile("[\ud800-\udfff]")


def decode_leniently(source: str) -> Any:
    """One JSON value. Raises `ValueError` if the text is none.

    A number that strict JSON cannot hold becomes the text it was written as, and half a surrogate pair
    becomes U+FFFD, so whatever comes out can be encoded again.
    """
    value = _decode(source)
    if "\\ud" in source or "\\uD" in source:
        return json.loads(_SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False)))
    return value


def _finite(digits: str) -> float | str:
    number = float(digits)
    return number if math.isfinite(number) else digits


def _whole(digits: str) -> int | str:
    try:
        return int(digits)
    except ValueError:  # More digits than Python converts.
        return digits


_decode = json.JSONDecoder(parse_constant=str, parse_float=_finite, parse_int=_whole).decode
