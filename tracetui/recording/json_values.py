"""Any Python value as one that JSON can hold."""

import math
import os
from collections.abc import Mapping, Sequence, Set
from numbers import Integral, Number
from typing import Any, SupportsFloat

import msgspec

_DEEPEST = 50
_NOT_FINITE = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}


class Description:
    """Stands for an object. Its `repr` may show anything that the object holds, so it is content."""

    def __init__(self, value: object) -> None:
        self.brief = f"<{plain_text(type(value).__name__)} object>"
        try:
            self._full = plain_text(repr(value))
        except Exception:
            self._full = self.brief

    def __str__(self) -> str:
        return self._full


def plain_text(value: object) -> str:
    try:
        # `str` would keep a subclass, and spell an enumeration's member by its name.
        text = value if type(value) is str else str.__str__(value if isinstance(value, str) else str(value))
    except Exception:
        return f"<{type(value).__name__} object>"
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def plain_fields(fields: Mapping[Any, Any], around: tuple[int, ...] = ()) -> dict[str, Any]:
    """A copy, which later changes to `fields` do not reach."""
    return {plain_text(key): plain(value, around) for key, value in fields.items()}


def plain(value: Any, around: tuple[int, ...] = ()) -> Any:
    type_ = type(value)
    if type_ is str:
        return value if value.isascii() else plain_text(value)
    if type_ is int:
        return value if value.bit_length() < 1000 else Description(value)
    if type_ is float:
        return value if math.isfinite(value) else _NOT_FINITE[str(value)]
    if type_ is bool or value is None:
        return value
    if id(value) in around or len(around) >= _DEEPEST:
        return f"<{plain_text(type_.__name__)} nested too deeply>"
    try:
        return _converted(value, (*around, id(value)))
    except Exception:
        return Description(value)


def _converted(value: Any, around: tuple[int, ...]) -> Any:
    if isinstance(value, str | BaseException):
        return plain_text(value)
    if isinstance(value, bytes | bytearray | memoryview | range | type):
        return Description(value)
    if isinstance(value, Mapping):
        return plain_fields(value, around)
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return plain_fields(value._asdict(), around)
    if isinstance(value, Sequence | Set):
        return [plain(item, around) for item in value]
    if isinstance(value, Number) and isinstance(value, SupportsFloat):
        return plain(int(value) if isinstance(value, Integral) else float(value), around)
    if isinstance(value, os.PathLike):
        return plain_text(os.fsdecode(value))
    if hasattr(type(value), "model_dump"):
        return plain(value.model_dump(), around)
    # Data classes, dates, enumerations and the like; it raises for what it does not know.
    return plain(msgspec.to_builtins(value, builtin_types=(bytes, bytearray, memoryview)), around)
