"""A call's input and result without the framework's bookkeeping."""

from typing import Any

from tracetui.formats.messages import Message, joined_text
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


def unwrapped_result(result: Any) -> Any:
    result = parse_embedded_json(result)
    if as_dict(result).keys() - {"kwargs"} == {"output"}:
        result = parse_embedded_json(result["output"])
    # LangChain serialises a tool's message inside one of these.
    if "lc" in as_dict(result) or as_dict(result).keys() == {"type", "data"}:
        return result.get("kwargs", result.get("data"))
    return result


def bare_result(result: Any) -> Any:
    """What the tool returned, out of the message that LangChain, MCP or LlamaIndex puts it in."""
    message = as_dict(result := unwrapped_result(result))
    pieces = message.get("content", message.get("blocks"))
    is_message = message.get("type") == "tool" or message.keys() & {"tool_call_id", "isError", "tool_name"}
    is_bare = isinstance(pieces, list) and len(message) == 1
    return joined_text(pieces) if pieces is not None and (is_message or is_bare) else result
