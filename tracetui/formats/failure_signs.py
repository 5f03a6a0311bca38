"""What looks like a failure and is none, and what is one although its status does not say so."""

import re
from typing import Any, Literal, NamedTuple

from tracetui.formats.call_input import unwrapped_result
from tracetui.formats.values import as_dict, text

PAUSED = "paused"
TOOL_ERROR = "tool_error"


class ControlFlow(NamedTuple):
    """An exception with which a framework steers a run."""

    status: Literal["ok", "cancelled"]
    meaning: str
    is_pause: bool = False


_HANDOFF = ControlFlow("ok", "hands over to another agent")
PAUSE = ControlFlow("cancelled", "pauses the run", is_pause=True)
_STOP = ControlFlow("cancelled", "stops the work")
_CONTROL_FLOW = {
    "ParentCommand": _HANDOFF,
    "GraphInterrupt": PAUSE,
    "NodeInterrupt": PAUSE,
    "CallDeferred": PAUSE,
    "ApprovalRequired": PAUSE,
    "GeneratorExit": _STOP,
    "CancelledError": _STOP,
}
CUT_OFF = r'(?:finish|stop)_?[rR]eason\\*": ?\\*"(?:length|max_tokens|MAX_TOKENS)\\*"'
"""In the JSON of a reply that stopped at its token limit."""
_NAMED = re.compile(rf"\s*(?:[\w.]+\.)?({'|'.join(_CONTROL_FLOW)})(?=[(:]|\s*$|Traceback)")


def control_flow(exception_type: str | None, message: str | None) -> ControlFlow | None:
    found = _NAMED.match(exception_type or "") or _NAMED.match(message or "")
    return _CONTROL_FLOW[found[1]] if found else None


def stated_failure(
    attributes: dict[str, Any], exception: dict[str, Any], message: str | None
) -> tuple[str | None, str | None]:
    """The category and message of an error, which OpenTelemetry spreads over three places."""
    category = text(attributes.get("error.type") or exception.get("exception.type"))
    return category, message or text(exception.get("exception.message"))


def failed_result(result: Any) -> dict[str, Any] | None:
    """A tool's result, if it says that the call failed. Text that looks like an error decides nothing."""
    top = as_dict(unwrapped_result(result))
    has_failed = top.get("isError") is True or top.get("is_error") is True or top.get("status") == "error"
    return top if has_failed else None
