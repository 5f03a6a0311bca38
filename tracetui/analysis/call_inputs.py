"""What a call was given, without the framework's bookkeeping, so that two calls can be compared."""

from hashlib import blake2b
from typing import Any

import msgspec

from tracetui.analysis.calls import Calls
from tracetui.analysis.conversation import prompt_of
from tracetui.formats.conventions import ARGUMENT_KEYS, CALL_ID_KEYS
from tracetui.formats.values import as_dict, parse_embedded_json
from tracetui.model.content import Content, ContentReader, first_value
from tracetui.model.span import Span

# What instrumentors write in place of content that they were told not to capture.
_WITHHELD = ("__REDACTED__", "N/A", "[REDACTED]", "<not specified>")
_ADK_ARGUMENTS = "gcp.vertex.agent.tool_call_args"


class CallInputs:
    """Each input is read once, and only its hash is kept."""

    def __init__(self, calls: Calls, content: ContentReader) -> None:
        self._calls, self._content = calls, content
        self._hashes: dict[Span, bytes | None] = {}

    def hash_of(self, call: Span) -> bytes | None:
        """None where the trace does not say."""
        if call not in self._hashes:
            spans = [span for span in self._calls.spans_of(call) if span.attributes.has_input]
            if not spans:
                return None
            hashes = (input_hash(self._content(span), span.kind) for span in spans)
            self._hashes[call] = next(filter(None, hashes), None)
        return self._hashes[call]

    def have_other_ids(self, one: Span, other: Span) -> bool:
        """Whether the model asked for them separately."""
        if not (one.attributes.has_call_id and other.attributes.has_call_id):
            return False
        first, second = (first_value(self._content(span).metadata, CALL_ID_KEYS) for span in (one, other))
        return bool(first != second)


def input_hash(content: Content, kind: str) -> bytes | None:
    given = _messages(content) if kind == "model" else arguments_of(content)
    if given is None or given in _WITHHELD:
        return None
    return blake2b(msgspec.json.encode(given, order="sorted"), digest_size=12).digest()


def arguments_of(content: Content) -> Any:
    metadata = content.metadata
    if metadata.get(_ADK_ARGUMENTS) == "{}":  # Also written when capture is off.
        metadata = {**metadata, _ADK_ARGUMENTS: None}
    given = parse_embedded_json(first_value(metadata, ARGUMENT_KEYS))
    if given is None:
        messages = prompt_of(content, "tool")
        return [part.value for message in messages for part in message.parts if part.value != "{}"] or None
    wrapper = as_dict(given)
    # OpenLLMetry adds tags and metadata that change with each attempt.
    if {"tags", "metadata"} <= wrapper.keys() and ("inputs" in wrapper or "input_str" in wrapper):
        given = wrapper = parse_embedded_json(wrapper.get("inputs") or wrapper.get("input_str"))
    # A framework may pass the model's whole request, whose id is new each time.
    if isinstance(wrapper, dict) and wrapper.get("type") == "tool_call" and "args" in wrapper:
        return wrapper["args"]
    # A shell call is its command, whatever the model wrote about it.
    if isinstance(wrapper, dict) and ("command" in wrapper or "cmd" in wrapper):
        return {key: value for key, value in wrapper.items() if key not in ("description", "justification")}
    return given


def _messages(content: Content) -> Any:
    """Without the model's name and settings, which a fallback changes."""
    messages = prompt_of(content, "model")
    return (
        messages
        if any(part.value not in _WITHHELD for message in messages for part in message.parts)
        else None
    )
