"""Why an object that is sound JSON gives no span."""

from typing import Any

from tracetui.formats.events import Unreadable
from tracetui.formats.spans.logs import what_is_lacking
from tracetui.formats.values import as_dict, dicts_in

_ERROR_KEYS = ("errors", "error", "detail", "message", "msg")
_BESIDE_AN_ERROR = {*_ERROR_KEYS, "code", "status", "statusCode", "data", "total", "limit", "offset", "title"}
_KEYS_NAMED = 8


def api_error(reply: dict[str, Any]) -> str | None:
    """What the server said, if the reply is its complaint."""
    if not reply.keys() <= _BESIDE_AN_ERROR:
        return None
    said = []
    for value in filter(None, map(reply.get, _ERROR_KEYS)):
        inner = next(iter(dicts_in(value)), as_dict(value))
        said.append(str(next(filter(None, map(inner.get, _ERROR_KEYS)), value)))
    return ": ".join(said)[:300] or None


def near_miss(record: dict[str, Any]) -> Unreadable | None:
    """What could pass for a step of a log, and is none."""
    if {"id", "timestamp"} <= record.keys() and not record.keys().isdisjoint(("projectId", "htmlPath")):
        return Unreadable(
            "The record is a row of Langfuse's table of traces, which holds no observations; "
            "export the observations instead."
        )
    return None


def refusal(record: dict[str, Any]) -> Unreadable:
    if complaint := api_error(record):
        return Unreadable(f"The line is no trace record, but an error or a message: {complaint!r}.")
    keys = ", ".join(key[:30] for key in list(record)[:_KEYS_NAMED]) + ", …" * (len(record) > _KEYS_NAMED)
    has = f"the keys {keys}" if record else "no keys"
    lacking = what_is_lacking(record) or "span id, without which a file is read only if you name it"
    return Unreadable(
        f"The line is JSON, but no trace record: it has {has}, and no {lacking}. "
        "The smallest record that works is in docs/formats.md, under Logs."
    )
