"""Any Python value as one that JSON can hold."""

import math
import os
from collections.abc import Mapping, Sequence, Set
from datetime import date, time, timedelta
from enum import Enum
from numbers import Integral, Number
from typing import Any, SupportsFloat

from tracetui.recording.exceptions import reraise_interruption

_DEEPEST = 50
_NOT_FINITE = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}
# A part that occurs again is copied again, until the copy is this many times the size of the value.
_MOST_GROWTH = 20


class Description:
    """Stands for an object. Its `repr` may show anything that the object holds, so it is content."""

    def __init__(self, value: object) -> None:
        try:
            self._text = plain_text(repr(value))
        except Exception as error:
            reraise_interruption(error)
            self._text = f"<{plain_text(type(value).__name__)} object>"

    def __str__(self) -> str:
        return self._text


def plain_text(value: object) -> str:
    try:
        # `str` would keep a subclass, and spell an enumeration's member by its name.
        text = value if type(value) is str else str.__str__(value if isinstance(value, str) else str(value))
    except Exception as error:
        reraise_interruption(error)
        return f"<{type(value).__name__} object>"
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def plain_fields(fields: Mapping[Any, Any]) -> dict[str, Any]:
    """A copy, which later changes to `fields` do not reach."""
    return {
        key if type(key) is str and key.isascii() else plain_text(key): plain(value)
        for key, value in fields.items()
    }


def plain(value: Any, copier: "_Copier | None" = None) -> Any:
    type_ = type(value)
    if type_ is str:
        return value if value.isascii() else plain_text(value)
    if type_ is int:
        return value if value.bit_length() < 1000 else Description(value)
    if type_ is float:
        return value if math.isfinite(value) else _NOT_FINITE[str(value)]
    if type_ is bool or value is None:
        return value
    return (copier or _Copier()).copy(value)


class _Copier:
    """Copies one value, at a cost that is bounded by its size however its parts refer to each other."""

    def __init__(self) -> None:
        self._around: list[int] = []
        self._seen: dict[int, object] = {}
        """Holds the objects too, since the id of one that is gone is given to another."""
        self._spare_items = 1000

    def copy(self, value: Any) -> Any:
        if id(value) in self._around or len(self._around) >= _DEEPEST:
            return f"<{plain_text(type(value).__name__)} nested too deeply>"
        is_repeat = id(value) in self._seen
        if is_repeat and self._spare_items < 0:
            return f"<{plain_text(type(value).__name__)} repeated too often>"
        self._seen[id(value)] = value
        self._around.append(id(value))
        try:
            simpler = _simpler(value)
            if type(simpler) not in (dict, list):
                return simpler if isinstance(simpler, Description) else plain(simpler, self)
            self._spare_items += len(simpler) * (-1 if is_repeat else _MOST_GROWTH)
            if type(simpler) is list:
                return [plain(item, self) for item in simpler]
            return {plain_text(key): plain(item, self) for key, item in simpler.items()}
        except Exception as error:
            reraise_interruption(error)
            return Description(value)
        finally:
            self._around.pop()


def _simpler(value: Any) -> Any:
    """One step towards JSON. What a dictionary or a list holds is not converted yet."""
    type_ = type(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, str | BaseException | timedelta) or type_.__name__ == "UUID":
        return plain_text(value)
    if isinstance(value, bytes | bytearray | memoryview | range | type):
        return Description(value)
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return dict(value._asdict())
    if isinstance(value, Sequence | Set):
        return list(value)
    if isinstance(value, Number) and isinstance(value, SupportsFloat):
        return int(value) if isinstance(value, Integral) else float(value)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if hasattr(type_, "model_dump"):
        return value.model_dump()
    names = (
        getattr(type_, "__dataclass_fields__", None)
        or getattr(type_, "__struct_fields__", None)
        or [field.name for field in getattr(type_, "__attrs_attrs__", ())]
    )
    return {name: getattr(value, name) for name in names if hasattr(value, name)} or Description(value)
