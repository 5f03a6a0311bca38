"""Messages, from the many shapes that frameworks give them."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from tracetui.formats.values import as_dict, parse_embedded_json

_ROLES = {"human": "user", "ai": "assistant", "model": "assistant", "developer": "system"}
_ENVELOPES = "messages generations choices candidates message kwargs prompts prompt contents".split()  # noqa: SIM905
_WRAPPERS = "message_content tool_call function toolUse toolResult function_call function_response".split()  # noqa: SIM905
_DEEPEST = 12


class MessagePart(NamedTuple):
    kind: Literal["text", "call", "result"]
    value: Any
    name: str = ""


class Message(NamedTuple):
    role: str
    parts: list[MessagePart]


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
    value = parse_embedded_json(value)
    if depth < _DEEPEST and isinstance(value, list) and value:
        if len(value) == 2 and value[0] in ("user", "system", "assistant", "human", "ai"):
            return [Message(_ROLES.get(value[0]) or str(value[0]), [MessagePart("text", value[1])])]
        found = [message for item in value for message in messages_in(item, role, depth + 1)]
        # The items of a list without roles are the parts of one message.
        return [Message(role, [part for m in found for part in m.parts])] if _roleless(value) else found
    if depth < _DEEPEST and isinstance(value, dict):
        if speaker := _speaker(value):
            return [Message(speaker, list(_parts_of_message(value)))]
        if _speaker(as_dict(value.get("content"))):
            return messages_in(value["content"], role, depth + 1)
        for key in _ENVELOPES:
            if value.get(key) and (
                len(value) == 1 or (isinstance(value[key], list | dict) and role != "input")
            ):
                return messages_in(value[key], role, depth + 1)
    return [Message(role, [_part(value)])]


def _roleless(items: list[Any]) -> bool:
    return not any(
        isinstance(item, list) or _speaker(as_dict(item)) or "message" in as_dict(item) for item in items
    )


def _speaker(message: dict[str, Any]) -> str | None:
    role = message.get("role") or (message.get("type") if "content" in message else None)
    known = isinstance(role, str) and ("role" in message or role in ("human", "ai", "system", "tool"))
    return _ROLES.get(role, role) if known and isinstance(role, str) else None


def _parts_of_message(message: dict[str, Any]) -> Iterator[MessagePart]:
    for key in ("content", "parts", "contents", "tool_calls"):
        value = message.get(key) or as_dict(message.get("additional_kwargs")).get(key)
        if value not in (None, "", []):
            yield from map(_part, value if isinstance(value, list) else [value])


def _part(value: Any) -> MessagePart:
    part = as_dict(value)
    for wrapper in _WRAPPERS:
        part = as_dict(part.get(wrapper)) or part
    name = str(part.get("name") or part.get("toolName") or "")
    for key in ("arguments", "args", "input"):
        if name and key in part:
            return MessagePart("call", parse_embedded_json(part[key]), name)
    for key in ("result", "response", "output"):
        if key in part and (name or "type" in part):
            return MessagePart("result", part[key], name)
    for key in ("text", "content"):
        if key in part and (len(part) == 1 or "type" in part or "toolUseId" in part):
            return MessagePart("text", part[key])
    return MessagePart("text", value)
