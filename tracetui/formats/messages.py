"""Messages, from the many shapes that frameworks give them."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from tracetui.formats.values import as_dict, parse_embedded_json

_ROLES = {
    "human": "user",
    "developer": "system",
    "tool-response": "tool",
    **dict.fromkeys(("ai", "model", "tool-call"), "assistant"),
}
_ENVELOPES = "messages generations choices candidates message kwargs prompts prompt contents".split()  # noqa: SIM905
_WRAPPERS = "message_content tool_call function toolUse toolResult function_call function_response".split()  # noqa: SIM905
_DEEPEST = 12
# The items of OpenAI's Responses API have a type where a message has a role.
_ROLE_OF_ITEM = {
    **dict.fromkeys(("function_call", "custom_tool_call", "reasoning"), "assistant"),
    **dict.fromkeys(("function_call_output", "custom_tool_call_output"), "tool"),
}
_REASONING_KEYS = ("thinking", "reasoning", "reasoning_content", "summary", "text", "content")
_MEDIA_TYPES = ("image", "image_url", "input_image", "input_audio", "audio", "blob", "document", "binary")
_ID_KEYS = ("tool_call_id", "tool_use_id", "toolCallId", "toolUseId", "call_id", "id")


class MessagePart(NamedTuple):
    kind: Literal["text", "reasoning", "media", "call", "result"]
    value: Any
    name: str = ""
    id: str = ""
    """Pairs a call with its result."""


class Message(NamedTuple):
    """Its parts are worked out when they are asked for, which most of a history never is."""

    role: str
    source: dict[str, Any]

    @property
    def parts(self) -> list[MessagePart]:
        return list(_parts_of_message(self.source, self.role))


def plain_message(role: str, value: Any) -> Message:
    return Message(role, {"content": [{"text": value}]})


def as_data(messages: list[Message]) -> list[Any]:
    """What is said, however it is spelled."""
    return [(message.role, [part[:3] for part in message.parts]) for message in messages]


def take_spread_list(metadata: dict[str, Any], prefix: str) -> Any:
    """The list that keys such as `prefix.0.message.role` spell out, taken out of `metadata`."""
    tree: dict[str, Any] = {}
    for key in [key for key in metadata if key.startswith(prefix) and key[len(prefix) :][:1].isdigit()]:
        *path, last = key[len(prefix) :].split(".", _DEEPEST)
        node = tree
        for step in path:
            node = as_dict(node.setdefault(step, {}))
        node[last] = metadata.pop(key)
    return _as_lists(tree) if tree else None


def _as_lists(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    if node and all(key.isdecimal() for key in node):
        return [_as_lists(node[key]) for key in sorted(node, key=lambda key: (len(key), key))]
    return {key: _as_lists(value) for key, value in node.items()}


def messages_in(value: Any, role: str, depth: int = 0) -> list[Message]:
    value = _unwrapped(parse_embedded_json(value))
    if depth < _DEEPEST and isinstance(value, list) and value:
        if len(value) == 2 and value[0] in ("user", "system", "assistant", "human", "ai"):
            return [plain_message(_ROLES.get(value[0]) or str(value[0]), value[1])]
        found: list[Message] = []
        for item in value:
            speaker = type(item) is dict and role_of(item)
            found += [Message(speaker, item)] if speaker else messages_in(item, role, depth + 1)
        # The items of a list without roles are the parts of one message.
        if all(message.source.keys() == {"content"} and message.role == role for message in found):
            return [
                Message(role, {"content": [part for message in found for part in message.source["content"]]})
            ]
        return found
    if depth < _DEEPEST and isinstance(value, dict):
        if speaker := role_of(value):
            return [Message(speaker, value)]
        if role_of(as_dict(value.get("content"))):
            return messages_in(value["content"], role, depth + 1)
        for key in _ENVELOPES:
            if value.get(key) and (
                len(value) == 1 or (isinstance(value[key], list | dict) and role != "input")
            ):
                return messages_in(value[key], role, depth + 1)
    return [Message(role, {"content": [value]})]


def _unwrapped(value: Any) -> Any:
    """LangChain stores a message as its type beside its data."""
    if isinstance(value, dict) and value.keys() == {"type", "data"}:
        message = {**as_dict(value["data"]), "type": value["type"]}
        return message if role_of(message) else value
    return value


def beside_messages(value: Any) -> dict[str, Any]:
    """What an envelope of messages holds besides."""
    envelope = as_dict(_unwrapped(value))
    if role_of(envelope):
        return {}
    return {key: inner for key, inner in envelope.items() if key not in (*_ENVELOPES, "content")}


def role_of(message: dict[str, Any]) -> str | None:
    if type(role := message.get("role")) is str and role:
        return _ROLES.get(role, role)
    if type(role := message.get("type")) is not str:
        return None
    is_langchain = role in ("human", "ai", "system", "tool") and "content" in message
    return _ROLES.get(role, role) if is_langchain else _ROLE_OF_ITEM.get(role)


def _parts_of_message(message: dict[str, Any], role: str) -> Iterator[MessagePart]:
    if "role" not in message and message.get("type") in tuple(_ROLE_OF_ITEM):
        yield _part(message)
        return
    extra = as_dict(message.get("additional_kwargs"))
    if thought := message.get("reasoning_content") or extra.get("reasoning_content"):
        yield MessagePart("reasoning", thought)
    for key in ("content", "parts", "contents", "tool_calls"):
        value = message.get(key) or extra.get(key)
        if value not in (None, "", []):
            for part in map(_part, value if isinstance(value, list) else [value]):
                if part.kind == "text" and part.value == "":
                    continue
                is_result = role == "tool" and part.kind == "text"
                yield MessagePart("result", part.value, _name(message), _id(message)) if is_result else part


def _part(value: Any) -> MessagePart:
    part = as_dict(value)
    call_id = _id(part)
    for wrapper in _WRAPPERS:
        part = as_dict(part.get(wrapper)) or part
        call_id = _id(part) or call_id
    name, kind = _name(part), str(part.get("type"))
    if kind in ("thinking", "reasoning", "redacted_thinking") or part.get("thought") is True:
        thought = next(filter(None, map(part.get, _REASONING_KEYS)), "(not recorded)")
        return MessagePart("reasoning", joined_text(thought))
    if kind in _MEDIA_TYPES or part.keys() & {"inline_data", "inlineData"}:
        return MessagePart("media", _media(part))
    for key in ("arguments", "args", "input"):
        if name and key in part:
            return MessagePart("call", parse_embedded_json(part[key]), name, call_id)
    for key in (
        "result",
        "response",
        "output",
        *["content"] * (kind == "tool_result" or "toolUseId" in part),
    ):
        if key in part and (name or "type" in part or call_id):
            return MessagePart("result", joined_text(part[key]), name, call_id)
    for key in ("text", "content"):
        if key in part and (len(part) == 1 or "type" in part or "thought" in part):
            return MessagePart("text", part[key])
    return MessagePart("text", value)


def _name(part: dict[str, Any]) -> str:
    return str(part.get("name") or part.get("toolName") or "")


def _id(part: dict[str, Any]) -> str:
    return next((str(part[key]) for key in _ID_KEYS if part.get(key)), "")


def joined_text(value: Any) -> Any:
    """A list of pieces of text as one text."""
    is_pieces = (
        isinstance(value, list) and value and all(isinstance(as_dict(p).get("text"), str) for p in value)
    )
    return "\n".join(piece["text"] for piece in value) if is_pieces else value


def _media(part: dict[str, Any]) -> str:
    """Its type and size, or its address."""
    fields = [part]
    for field in fields:
        fields += [value for value in field.values() if isinstance(value, dict)]
    texts = [value for field in fields for value in field.values() if isinstance(value, str)]
    kinds = (text.removeprefix("data:").partition(";")[0] for text in (text[:60] for text in texts))
    kind = next(
        (kind for kind in kinds if kind.count("/") == 1 and kind[:5].isalpha()), part.get("type") or "data"
    )
    data = max(texts, key=len, default="")
    return f"[{kind}, {data[:200] if '://' in data[:10] else f'{len(data) * 3 // 4:,} bytes'}]"
