"""Names without the ids and counters that change from one run to the next."""

import re
from functools import lru_cache

_ID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{8,}"
_COUNTER = r"(?<=[ _#:/=(\[-])\d+(?!\.\d)"
# The number in `gpt-4` or `read_2` is part of a name, but no function's name has a space in it.
_PARTS_OF_KIND = {"model": _ID, "tool": rf"{_ID}|(?<=[ #])\d+(?!\.\d)"}


@lru_cache(maxsize=2**14)
def pattern_of(name: str, kind: str = "") -> str:
    """`Step 7` as `Step *`."""
    parts = _PARTS_OF_KIND.get(kind, f"{_ID}|{_COUNTER}")
    return re.sub(rf"(?i)(?<![^\W_])(?:{parts})(?![^\W_])", "*", name)
