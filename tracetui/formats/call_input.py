"""A call's input without the framework's bookkeeping. The analysis compares it, and a recorder hashes it."""

from typing import Any

from tracetui.formats.messages import Message
from tracetui.formats.values import as_dict, parse_embedded_json

# What instrumentors write in place of content that they were told not to capture.
WITHHELD = ("__REDACTED__", "N/A", "[REDACTED]", "<not specified>")


def has_content(messages: list[Message]) -> bool:
    return any(part.value not in WITHHELD for message in messages for part in message.parts)


def bare_arguments(given: Any) -> Any:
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
