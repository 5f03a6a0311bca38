"""Takes out of a span's name what quotes its input, as when a framework names a span after its task."""

import re
from collections.abc import Iterable
from typing import Any

from tracetui.formats.conventions import KINDS
from tracetui.formats.lenient_json import MAX_NESTING
from tracetui.formats.values import as_dict, parse_embedded_json

_WORD = re.compile(r"\w+")
_FIELD = re.compile(r"\{(\w[\w.]*)")
_SHORTEST_QUOTE = 3
"""In words. Fewer are a quotation only if they are a whole argument."""


def may_quote(name: str) -> bool:
    """`chat gpt-4o` and `tools/call search` are built from names, and `step 12` from a number."""
    first, _, rest = name.partition(" ")
    return (
        bool(rest) and not rest.isdigit() and (" " in rest or not (first in KINDS or first == "tools/call"))
    )


def without_quotes(name: str, inputs: list[Any], safe_texts: list[str]) -> str:
    inputs = [parse_embedded_json(value) for value in inputs]
    arguments = [item for value in inputs for item in (value, *as_dict(value).values()) if type(item) is str]
    for argument in arguments:
        if 3 < len(argument) <= len(name) and argument not in safe_texts:
            name = re.sub(rf"(?<!\w){re.escape(argument)}(?!\w)", "…", name)
    said = "\0".join(_texts_in(inputs))
    words = [found.span() for found in _WORD.finditer(name)]
    pieces: list[str] = []
    copied = first = 0
    while first < len(words):
        start, after = words[first][0], first
        while after < len(words) and name[start : words[after][1]] in said:
            after += 1
        end = words[after - 1][1]
        if after - first >= _SHORTEST_QUOTE and not any(name[start:end] in text for text in safe_texts):
            pieces += name[copied:start], "…"
            copied, first = end, after
        else:
            first += 1
    return "".join(pieces) + name[copied:]


def rendered_name(written: dict[str, Any], cleaned: dict[str, Any]) -> Any:
    """Logfire's message is a template filled in with the attributes, the hidden ones too."""
    template = cleaned["logfire.msg_template"]
    fields = _FIELD.findall(str(template))
    is_safe = fields and all(key in written and cleaned.get(key) == written[key] for key in fields)
    return written["logfire.msg"] if is_safe else template


def _texts_in(value: Any, depth: int = 0) -> Iterable[str]:
    value = parse_embedded_json(value)
    if type(value) is str:
        yield value
    elif isinstance(value, dict | list) and depth < MAX_NESTING:
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(item, depth + 1)
