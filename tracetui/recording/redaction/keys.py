"""What a metadata key says about the value under it."""

from enum import Enum, auto
from functools import lru_cache

from tracetui.formats import conventions
from tracetui.formats.token_usage import holds_usage
from tracetui.recording.redaction.credentials import masked, may_be_a_count, names_a_secret, words_of


class Holds(Enum):
    ANYTHING = auto()
    MEANING = auto()
    """Tokens, a model, an attempt: what the explorer computes with."""
    STACK_TRACE = auto()
    FAILURE = auto()
    """An error's message, to which some frameworks append its stack trace."""
    CONTENT = auto()
    CONTENT_OR_COUNT = auto()
    SECRET = auto()
    SECRET_OR_COUNT = auto()


_CONTENT_KEYS = frozenset(
    {
        *conventions.ARGUMENT_KEYS,
        *conventions.PROMPT_KEYS,
        *conventions.INSTRUCTION_KEYS,
        *conventions.REPLY_KEYS,
        *conventions.RESULT_KEYS,
        *("system", "chat"),
        *("content", "kwargs", "ai.value", "ai.values", "ai.response.object", "ai.response.reasoning"),
        *("request_data", "response_data", "all_messages_events", "tool.parameters", "db.statement"),
        *("llm.prompt_template.template", "llm.prompt_template.variables", "process.command_line"),
    }
)
# The last word of a key, without a plural's s: `system_prompt`, `llmResponse`, `document.content`.
_CONTENT_WORDS = frozenset(
    {"prompt", "message", "content", "input", "output", "arg", "argument", "result", "completion", "reply"}
    | {"request", "response", "instruction", "text", "body", "query", "question", "answer", "document"}
    | {"payload", "reasoning", "thinking", "stdout", "stderr", "queries", "replies", "bodies"}
    | {"history", "conversation", "transcript"}
)
# After one of those, these only say in what form it comes: `input_data`, `prompt_preview`.
_FORM_WORDS = frozenset(
    {"data", "value", "json", "str", "string", "raw", "preview", "snippet", "excerpt", "template"}
)
_FAILURE_WORDS = frozenset({"error", "exception", "status", "stack", "stacktrace", "traceback"})
# Inside a conversation that is spread over many keys, these give its shape and none of its words.
_SHAPE_WORDS = frozenset({"role", "reason", "type"})


@lru_cache(maxsize=4096)
def read_key(key: str) -> tuple[str, Holds]:
    """The key as it may be written, and what it holds."""
    return masked(key), _holds(key)


def _holds(key: str) -> Holds:
    if conventions.meaning_of(key) or holds_usage(key):
        return Holds.MEANING
    if key in conventions.STACK_TRACE_KEYS:
        return Holds.STACK_TRACE
    if names_a_secret(key):
        return Holds.SECRET_OR_COUNT if may_be_a_count(key) else Holds.SECRET
    if key.lower() in _CONTENT_KEYS or key in _CONTENT_KEYS:
        return Holds.CONTENT
    *_, before, last = "", "", *(word for word in words_of(key) if not word.isdigit())
    if last in _SHAPE_WORDS:
        return Holds.ANYTHING
    is_inside_content = any(key[:at] in _CONTENT_KEYS for at, mark in enumerate(key[:60]) if mark == ".")
    if is_inside_content:
        return Holds.CONTENT_OR_COUNT
    if (before if last in ("message", "trace") else last) in _FAILURE_WORDS:
        return Holds.FAILURE
    word = before if last in _FORM_WORDS else last
    return Holds.CONTENT_OR_COUNT if {word, word.removesuffix("s")} & _CONTENT_WORDS else Holds.ANYTHING
