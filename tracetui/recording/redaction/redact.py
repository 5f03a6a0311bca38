"""Takes content and secrets out of events, for every recorder and for `export --redact`."""

import json
import re
from functools import lru_cache
from hashlib import blake2b
from typing import Any

from tracetui.formats.conventions import REDACTED
from tracetui.formats.lenient_json import MAX_NESTING
from tracetui.formats.values import number, parse_embedded_json
from tracetui.recording.events import Event
from tracetui.recording.json_values import Description
from tracetui.recording.redaction.credentials import MASK, masked, names_a_secret
from tracetui.recording.redaction.keys import Holds, read_key

LONGEST_TEXT = 256
_SCALARS = frozenset({int, float, bool, type(None)})
_CONTENT = (Holds.CONTENT, Holds.CONTENT_OR_COUNT)
_SECRETS = (Holds.SECRET, Holds.SECRET_OR_COUNT)
_ANYTHING, _MEANING = Holds.ANYTHING, Holds.MEANING
# `ValueError: …` in a stack trace, up to the next frame or the next exception of the chain.
_RAISED = re.compile(
    r"^((?: *\| )?[\w.<>]+: )(.*?)(?=\n[ |]*(?:File \"[^\"\n]*\", line \d|Traceback \(most recent"
    r"|During handling of the above|The above exception was|(?:\+-)?\+-{16} [\d.]|\+-{36}$|goroutine \d)"
    r"|\n[ \t]+at [^\n]*(?:[)>\]]|:(?:line )?\d+)\r?$|\Z)",
    re.MULTILINE | re.DOTALL,
)
_STACK_BEGINS = re.compile(r"Traceback \(most recent call last\):|\n(?:    |\t)at \S")
_TEMPLATE_FIELD = re.compile(r"\{([^{}=:!]+)")
_in_key_order = json.JSONEncoder(
    default=str, sort_keys=True, ensure_ascii=False, separators=(",", ":")
).encode


class Redaction:
    """Events go in with plain JSON values, and a changed copy comes out.

    With `content`, only secrets are taken out. Equal content gets equal hashes under one `secret`.
    """

    def __init__(self, secret: str, *, content: bool = False) -> None:
        self._key = blake2b(secret.encode(errors="replace")).digest()
        self._hides = not content
        # Names, models and most other short values come up again and again.
        self._short_text = lru_cache(maxsize=4096)(self._text)
        self._last_origin: dict[str, tuple[Any, Any]] = {}

    @property
    def fingerprint(self) -> str:
        """Equal where the secret is, and no help in finding it."""
        return blake2b(key=self._key, person=b"fingerprint", digest_size=4).hexdigest()

    def apply(self, event: Event) -> None:
        for field in ("reason", "name", "kind", "errorCategory"):
            if event.get(field):
                event[field] = self.text(event[field])
        for field, clean in (
            ("metadata", self._metadata),
            ("otel", self._origin),
            ("errorMessage", self._failure),
        ):
            if event.get(field):
                event[field] = clean(event[field])

    def text(self, text: str, depth: int = 0) -> str:
        if len(text) <= LONGEST_TEXT:
            return self._short_text(text)
        return self._digest(text) if self._hides else self._text(text, depth)

    def _text(self, text: str, depth: int = 0) -> str:
        """Frameworks put JSON in strings, and the keys in it count like any others."""
        if text.lstrip()[:1] in ("{", "[") and not isinstance(inner := parse_embedded_json(text), str):
            cleaned = self._value(inner, _ANYTHING, depth + 1)
            return text if cleaned == inner else json.dumps(cleaned)
        return masked(text)

    def _metadata(self, metadata: dict[str, Any]) -> dict[str, Any]:
        cleaned = self._fields(metadata, _ANYTHING, 0)
        # Logfire's message is a template filled in with the attributes, the hidden ones too.
        if "logfire.msg" in metadata and isinstance(template := cleaned.get("logfire.msg_template"), str):
            filled_with = _TEMPLATE_FIELD.findall(template)
            if any(cleaned.get(key) != metadata.get(key) for key in filled_with):
                cleaned["logfire.msg"] = template
        return cleaned

    def _origin(self, origin: dict[str, Any]) -> dict[str, Any]:
        """The spans of a batch share one resource and one scope, which are most of this."""
        cleaned = {}
        for key, value in origin.items():
            last = self._last_origin.get(key)
            if last is None or last[0] is not value:
                last = value, self._value(value, _ANYTHING, 0)
                if key in ("resource", "scope"):
                    self._last_origin[key] = last
            cleaned[key] = last[1]
        return cleaned

    def _fields(self, fields: dict[str, Any], around: Holds, depth: int) -> dict[str, Any]:
        cleaned = {}
        for written, value in fields.items():
            key, holds = read_key(written) if len(written) <= LONGEST_TEXT else (self.text(written), around)
            if around is _MEANING and holds in _CONTENT and number(value) is not None:
                holds = around  # The `input` of a `usage` is a count of tokens.
            cleaned[key] = self._value(value, holds, depth)
        return cleaned

    def _value(self, value: Any, holds: Holds, depth: int) -> Any:
        type_ = type(value)
        if holds is _ANYTHING or holds is _MEANING:
            if type_ in _SCALARS:
                return value
            if type_ is str and len(value) <= LONGEST_TEXT:
                return self._short_text(value)
            if (
                holds is _MEANING
                and type_ is str
                and isinstance(inner := parse_embedded_json(value), dict | list)
            ):
                value = inner
        elif value is None or type_ is bool or value == "":
            return value
        elif holds in _SECRETS:
            return value if holds is Holds.SECRET_OR_COUNT and type_ in _SCALARS else MASK
        elif holds is Holds.STACK_TRACE or holds is Holds.FAILURE:
            if type_ is str:
                return self._failure(value) if holds is Holds.FAILURE else self._stack_trace(value)
        elif self._hides and (holds is Holds.CONTENT or type_ not in _SCALARS):
            return self._digest(value)
        if isinstance(value, Description):
            return value.brief if self._hides else masked(str(value))
        if isinstance(value, str):
            return self.text(value, depth)
        if depth >= MAX_NESTING:
            return "<nested too deeply>"
        if isinstance(value, dict):
            return self._fields(value, holds if holds is _MEANING else _ANYTHING, depth + 1)
        return self._items(value, depth + 1) if isinstance(value, list) else value

    def _items(self, items: list[Any], depth: int) -> list[Any]:
        """A header is a pair of name and value, and an option on a command line precedes its value."""
        cleaned, is_pair, holds = [], len(items) == 2, _ANYTHING
        for item in items:
            cleaned.append(self._value(item, holds, depth))
            is_name = (
                type(item) is str and (is_pair or item[:2] == "--") and " " not in item and "=" not in item
            )
            holds = Holds.SECRET if is_name and names_a_secret(item) else _ANYTHING
        return cleaned

    def _failure(self, text: str) -> str:
        stack = _STACK_BEGINS.search(text)
        if stack is None:
            return self.text(text)
        return self.text(text[: stack.start()]) + self._stack_trace(text[stack.start() :])

    def _stack_trace(self, text: str) -> str:
        """A stack trace repeats the error's message, which is content when it is long."""

        def shortened(raised: re.Match[str]) -> str:
            message = raised[2].rstrip()
            is_long = len(message) > LONGEST_TEXT
            return raised[1] + self._digest(message) + raised[2][len(message) :] if is_long else raised[0]

        return masked(_RAISED.sub(shortened, text) if self._hides else text)

    def _digest(self, value: Any) -> str:
        """Neither the spacing of JSON nor the order of its keys changes the length or the hash."""
        if isinstance(value, str) and REDACTED.fullmatch(value):
            return value
        value = parse_embedded_json(value)
        text = value if isinstance(value, str) else _in_key_order(value)
        digest = blake2b(text.encode(), key=self._key, digest_size=6).hexdigest()
        return f"<redacted {len(text)} chars #{digest}>"
