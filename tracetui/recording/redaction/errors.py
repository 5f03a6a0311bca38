"""What is safe to keep of an error. Its message and its source lines can quote anything."""

import re
from collections.abc import Iterator

from tracetui.formats.failure_signs import control_flow

# The OpenAI Agents SDK states no type, only one of these.
_FIXED_MESSAGE = re.compile(
    r"Max turns exceeded|Guardrail tripwire triggered|Error running tool(?: \(non-fatal\))?"
    r"|Error in agent run|Error getting response|Error streaming response|Function span cancelled"
    r"|Invalid JSON(?: provided)?|Tool not found|Multiple handoffs requested"
)
_TYPE = re.compile(r"\s*(?:[a-z_][\w.]{0,100}\.)?([A-Z][A-Za-z]{0,60})(?=[(:]|\s*$|Traceback)")
_TYPE_ENDINGS = ("Error", "Exception", "Exceeded", "Timeout")
_HTTP_STATUS = re.compile(
    r"(?:Error code|status[_ ]?code|HTTP(?:/[\d.]+| Error)?|(?:Client|Server) error)\W{1,3}([45]\d\d)\b"
    r"|\b([45]\d\d) (?:Client Error|Server Error|Too Many Requests|Service Unavailable|[A-Z]+_[A-Z]+\b)"
)
_ERRNO = re.compile(r"\bErrno -?\d{1,5}\b")
_PROVIDER_CODE = re.compile(
    r"\b(?:context_length_exceeded|rate_limit_(?:exceeded|error)|insufficient_quota|invalid_api_key"
    r"|model_not_found|content_filter|content_policy_violation|request_too_large|string_above_max_length"
    r"|(?:invalid_request|overloaded|authentication|permission|not_found|billing|server|api)_error"
    r"|RESOURCE_EXHAUSTED|INVALID_ARGUMENT|PERMISSION_DENIED|DEADLINE_EXCEEDED|ThrottlingException"
    r"|E(?:CONNREFUSED|CONNRESET|TIMEDOUT|NOTFOUND|NOENT|ACCES|PIPE))\b"
)
_SEARCHED_CHARS = 2000

TRACEBACK = "Traceback (most recent call last):"
LED_TO = "This led to:"
_GROUP_MARGIN = re.compile(r" *[|+] ")
_NEXT_EXCEPTION = re.compile(
    f"^{LED_TO}$|"
    r"During handling of the above exception, another exception occurred:"
    r"|The above exception was the direct cause of the following exception:|\+-{16} \d+ -{16}"
)
_PYTHON_FRAME = re.compile(r'  File "[^"]{1,300}", line \d+, in [\w<>. ]{1,100}')
_RAISED = re.compile(r"[\w.<>]{1,200}(?=:|$)")
_OTHER_FRAME = re.compile(
    r"(?: {4}|\t)at (?:[\w$.<>/\[\] ]{1,200}\()?(?:[^\s()?]{1,300}\.[a-z]{1,5}|node:[\w/]+)(?::\d+){1,2}\)?"
)


def fixed_message(message: str) -> str | None:
    found = _FIXED_MESSAGE.match(message)
    return found and found[0]


def facts_in(message: str) -> list[str]:
    """Its type, HTTP status, errno and provider's code, in words from which they can be read again."""
    message = message[:_SEARCHED_CHARS]
    facts = []
    if (found := _TYPE.match(message)) and (found[1].endswith(_TYPE_ENDINGS) or control_flow(found[1], None)):
        facts.append(found[1])
    if found := _HTTP_STATUS.search(message):
        facts.append(f"HTTP {found[1] or found[2]}")
    return facts + list(dict.fromkeys(_ERRNO.findall(message) + _PROVIDER_CODE.findall(message)))


def gist_of(message: str) -> str:
    """What stays the same while one error is passed up, and each layer puts its own words before it."""
    return message.strip().partition("\n")[0].rpartition(": ")[2]


def frames_in(stack: str) -> str:
    """Files, lines, functions and exception types."""
    lines = stack.splitlines()
    if TRACEBACK in stack:
        return "\n".join(_python_frames(lines))
    return "\n".join(found[0] for found in map(_OTHER_FRAME.match, lines) if found)


def _python_frames(lines: list[str]) -> Iterator[str]:
    """A line counts only where Python would write it, since a message may look like a frame."""
    may_begin, is_in_frames, margin = True, False, 0
    for whole in lines:
        line = whole[margin:]
        if may_begin and whole.endswith(TRACEBACK):
            may_begin, is_in_frames = False, True
            in_group = _GROUP_MARGIN.match(whole)
            margin = in_group.end() if in_group else 0
            yield TRACEBACK
        elif not is_in_frames:
            if not may_begin and (link := _NEXT_EXCEPTION.search(whole[:100])):
                may_begin = True
                yield link[0]
        elif _PYTHON_FRAME.fullmatch(line):
            yield line
        elif line[:1].strip():
            is_in_frames = False
            if raised := _RAISED.match(line):
                yield raised[0]
