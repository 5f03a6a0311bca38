"""JSON text to values, quickly where it is strict."""

from typing import Any

import msgspec

from tracetui.formats.lenient_json import MAX_NESTING, decode_leniently

TOO_DEEP = f"The record nests more than {MAX_NESTING} deep, which is past the limit."
_ALL_BUT_OPENERS = bytes(set(range(256)) - set(b"[{"))

decode_strictly = msgspec.json.Decoder().decode
_validate = msgspec.json.Decoder(msgspec.Raw).decode


def decode(text: bytes | memoryview | str) -> Any:
    """One JSON value, as `decode_leniently` reads it. A bad byte becomes U+FFFD."""
    try:
        return decode_strictly(text)
    except ValueError:
        return decode_leniently(text if isinstance(text, str) else str(text, "utf-8", "replace"))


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
