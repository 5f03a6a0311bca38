"""A span's prompt and reply, wherever its framework puts them."""

from typing import Any, NamedTuple

from tracetui.formats.conventions import (
    ARGUMENT_KEYS,
    INSTRUCTION_KEYS,
    MESSAGE_EVENT,
    PROMPT_KEYS,
    REDACTED,
    REPLY_KEYS,
    RESULT_KEYS,
)
from tracetui.formats.events import InlineEvent
from tracetui.formats.messages import Message, MessagePart, messages_in, take_spread_list
from tracetui.model.content import Content


class Conversation(NamedTuple):
    prompt: list[Message]
    reply: list[Message]
    metadata: dict[str, Any]
    events: list[InlineEvent]
    """The metadata and the events that are not part of it."""


def conversation_of(content: Content, kind: str) -> Conversation:
    rest = dict(content.metadata)
    given, returned = ("user", "assistant") if kind == "model" else ("input", "output")
    if kind == "tool":
        given, returned = "arguments", "result"
    messages = _take(rest, INSTRUCTION_KEYS, "system")
    messages += _take(rest, PROMPT_KEYS, "user") or _take(rest, ARGUMENT_KEYS, given)
    replies = _take(rest, REPLY_KEYS, "assistant", every=True) or _take(rest, RESULT_KEYS, returned)
    events = []
    for event in content.events:
        if not (found := MESSAGE_EVENT.fullmatch(event.name)):
            events.append(event)
        elif found[1]:
            messages += messages_in(event.metadata.get("content"), given if kind == "tool" else found[1])
        else:
            replies += messages_in(event.metadata.get("message"), returned if kind == "tool" else "assistant")
    return Conversation(messages, replies, rest, events)


def prompt_of(content: Content, kind: str) -> list[Message]:
    return conversation_of(content, kind).prompt


def size_of_result(content: Content) -> int:
    """In characters, also where it was redacted."""
    values = (part.value for message in conversation_of(content, "tool").reply for part in message.parts)
    texts = (value if isinstance(value, str) else str(value) for value in values)
    return sum(int(found[1]) if (found := REDACTED.search(text[:200])) else len(text) for text in texts)


def _take(
    metadata: dict[str, Any], keys: tuple[str, ...], role: str, *, every: bool = False
) -> list[Message]:
    messages: list[Message] = []
    for key in keys:
        value = metadata.pop(key) if metadata.get(key) is not None else take_spread_list(metadata, key + ".")
        if value is not None:
            is_data = role in ("arguments", "result")
            messages += [Message(role, [MessagePart("text", value)])] if is_data else messages_in(value, role)
        if messages and not every:
            break
    return messages
