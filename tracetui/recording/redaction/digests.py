"""What stands in for hidden text: its length and a keyed hash, and what the analysis must know of it."""

import json
import re
from hashlib import blake2b
from typing import Any

from tracetui.formats.call_input import WITHHELD, bare_arguments, has_content
from tracetui.formats.conventions import REDACTED
from tracetui.formats.failure_signs import CUT_OFF, failed_result
from tracetui.formats.messages import as_data, messages_in
from tracetui.formats.values import parse_embedded_json
from tracetui.recording.redaction import errors
from tracetui.recording.redaction.credentials import MASK, masked

_SAYS_NOTHING = frozenset({"", "{}", "[]", MASK, *WITHHELD})
_CUT_OFF = re.compile(CUT_OFF)
_in_key_order = json.JSONEncoder(
    default=str, sort_keys=True, ensure_ascii=False, separators=(",", ":")
).encode


class Digests:
    """Equal values get equal hashes under one `secret`. What is hidden already stays as it is."""

    def __init__(self, secret: str) -> None:
        key = blake2b(secret.encode(errors="replace")).digest()
        self._keyed = blake2b(key=key, digest_size=6)
        self.fingerprint = blake2b(key=key, person=b"fingerprint", digest_size=4).hexdigest()
        """Equal where the secret is, and no help in finding it."""

    def of(self, value: Any) -> Any:
        if value is None:
            return None
        text = value if type(value) is str else _in_key_order(value)
        if len(text) < 50 and (text in _SAYS_NOTHING or REDACTED.fullmatch(text)):
            return value
        return self._marker(len(text), text)

    def of_arguments(self, value: Any) -> Any:
        """The spacing of JSON, the order of its keys and a framework's wrapping make no difference."""
        if value == "{}":
            return value
        return self.of(bare_arguments(parse_embedded_json(value)))

    def of_prompt(self, value: Any) -> Any:
        """A request holds the model's name and settings too, which a fallback changes. A list does not."""
        if value is None or (type(value) is str and value[:1] != "{"):
            return self.of(value)
        messages = messages_in(value, "user")
        return self.of(as_data(messages)) if has_content(messages) else WITHHELD[0]

    def of_result(self, value: Any) -> Any:
        """A result that says that the call failed, or that the reply was cut off, still says so."""
        if value is None:
            return None
        text = value if type(value) is str else _in_key_order(value)
        signs: dict[str, Any] = {}
        if "rror" in text and failed_result(value):
            signs["isError"] = True
        if "eason" in text and _CUT_OFF.search(text):
            signs["finish_reason"] = "length"
        if not signs:
            return self.of(value if text in _SAYS_NOTHING else text)
        hidden = REDACTED.search(text) if len(text) < 120 else None
        return {**signs, "content": hidden[0] if hidden else self.of(text)}

    def of_error(self, text: str) -> str:
        message, begins, stack = text.partition(errors.TRACEBACK)
        message = message.strip()
        if not message or message in _SAYS_NOTHING:
            return self.of_stack(text)
        hidden = REDACTED.search(message[-50:])
        marker = hidden[0] if hidden else self._marker(len(message), errors.gist_of(message))
        line = ": ".join([*errors.facts_in(message), marker])
        return f"{line}\n{self.of_stack(begins + stack)}" if begins else line

    def of_stack(self, text: str) -> str:
        return masked(errors.frames_in(text)) or self.of(text)

    def _marker(self, length: int, text: str) -> str:
        digest = self._keyed.copy()
        digest.update(text.encode(errors="replace"))
        return f"<redacted {length} chars #{digest.hexdigest()}>"
