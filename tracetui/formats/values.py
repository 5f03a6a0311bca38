"""Ids, numbers, times and statuses, however they are spelled. An odd value reads as None."""

import base64
import binascii
import re
from datetime import datetime, timedelta, timezone
from typing import Any

from tracetui.formats.lenient_json import decode_leniently

# Nothing that a trace measures is larger, and sums of such numbers stay finite.
LARGEST_NUMBER = 1e20
NO_PARENT = frozenset({None, "", "null", "None", "0" * 16})

_WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|[.\- ]")
_NUMBERS = (int, float)
_NAIVE_EPOCH = datetime(1970, 1, 1)
_EPOCH = _NAIVE_EPOCH.replace(tzinfo=timezone.utc)
_MILLISECOND = timedelta(milliseconds=1)


def text(value: Any) -> str | None:
    return value if isinstance(value, str) or value is None else str(value)


def identifier(value: Any) -> str | None:
    """Ids are text, so `7` and `"7"` are the same one."""
    if isinstance(value, str):
        return value or None
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value) if type(value) in _NUMBERS else None


def otel_id(value: Any, digits: int) -> str | None:
    """An OpenTelemetry id as bare lower-case hex, from hex, `0x` hex, base64 or an integer."""
    if type(value) is not str:
        return f"{value:0{digits}x}" if type(value) is int else None
    if len(value) == digits * 3 // 4 and value.endswith("="):
        try:
            return base64.b64decode(value.replace("-", "+").replace("_", "/")).hex()
        except (binascii.Error, ValueError):
            return value
    return value.lower().removeprefix("0x") or None


def number(value: Any) -> float | None:
    if type(value) is str:
        try:
            value = int(value) if value.removeprefix("-").isdigit() else float(value)
        except ValueError:
            return None
    return value if type(value) in _NUMBERS and abs(value) < LARGEST_NUMBER else None


def time_ms(value: Any, units_per_ms: float | None = None) -> float | None:
    """Epoch milliseconds, from ISO 8601 or a number. Without a unit, the size of the number tells it."""
    if value is None:
        return None
    if type(value) is str and value[4:5] == "-":
        return _iso_ms(value)
    epoch = number(value)
    if epoch is None:
        return _iso_ms(value) if isinstance(value, str) else None
    if units_per_ms is None:
        units_per_ms = 0.001 if epoch < 1e11 else 1 if epoch < 1e14 else 1000 if epoch < 1e17 else 1_000_000
    if units_per_ms == 1_000_000:
        return (int(epoch) + 500) // 1000 / 1000  # A float is too coarse for nanoseconds.
    return round(epoch * 1000 / units_per_ms) / 1000


def _iso_ms(value: str) -> float | None:
    try:
        moment = datetime.fromisoformat(value)
    except ValueError:
        plain = value.strip().upper().removesuffix("UTC").rstrip()
        return None if plain == value else _iso_ms(plain)
    return (moment - (_EPOCH if moment.tzinfo else _NAIVE_EPOCH)) / _MILLISECOND


def parse_embedded_json(value: Any) -> Any:
    """The value inside a string that holds JSON, even twice over; any other value as it is."""
    while isinstance(value, str) and value.lstrip()[:1] in ("{", "[", '"'):
        try:
            value = decode_leniently(value)
        except (ValueError, RecursionError):
            break
    return value


def snake_case(key: str) -> str:
    """`gen_ai.usage.inputTokens` as `gen_ai_usage_input_tokens`."""
    return _WORD_BREAK.sub("_", key).lower()


def has_span_id(record: dict[str, Any]) -> bool:
    """Such a record is one span, even if a key of its metadata is the sign of some kind of document."""
    return "span_id" in record or "spanId" in record


def as_dict(value: Any) -> dict[str, Any]:
    """`value` if it is an object, else an empty one."""
    return value if type(value) is dict else {}


def dicts_in(value: Any) -> list[dict[str, Any]]:
    """The objects in `value` if it is a list."""
    return [item for item in value if type(item) is dict] if type(value) is list else []
