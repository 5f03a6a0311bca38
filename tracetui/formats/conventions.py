"""The one table of metadata keys that have a meaning, in every spelling that producers use."""

import re
from collections.abc import Callable
from typing import Any

from tracetui.formats.values import identifier, number, parse_embedded_json, text


def _words(**meanings: str) -> dict[str, str]:
    return {word: meaning for meaning, words in meanings.items() for word in words.split()}


# What producers that have their own vocabulary call each kind. Any other word is a plain span.
KINDS = _words(
    model="chat generate_content text_completion completion embeddings embedding llm chat_model generation"
    " response dogenerate dostream doembed",
    tool="execute_tool tool toolcall function",
    run="invoke_agent invoke_workflow agent workflow generatetext streamtext generateobject streamobject",
    retrieval="retrieval retriever reranker rerank",
    decision="guardrail decision evaluator handoff",
)


def kind_of(word: Any) -> str | None:
    return KINDS.get((_name(word) or "").rpartition(".")[2].lower())


def _name(value: Any) -> str | None:
    # MLflow quotes every value, and OpenLLMetry writes "unknown" for a model that it cannot see.
    name = (text(value) or "").strip('" ')
    return name if name and name != "unknown" else None


def _amount(value: Any) -> float | None:
    amount = number(value)
    return amount if amount is not None and amount >= 0 else None


def _count(value: Any) -> int | None:
    amount = _amount(value)
    return None if amount is None else int(amount)


def _seconds_as_ms(value: Any) -> float | None:
    seconds = _amount(value)
    return None if seconds is None else seconds * 1000


def _attempt_after(resends: Any) -> int | None:
    count = _count(resends)
    return None if count is None else count + 1


def _identifiers(value: Any) -> tuple[str, ...] | None:
    value = parse_embedded_json(value)
    ids = map(identifier, value if isinstance(value, list) else [value])
    return None if value is None else tuple(filter(None, ids))


def _dependency(value: Any) -> str | None:
    word = str(value).lower()
    return word if word in ("required", "alternative", "optional") else None


def _first(value: Any, *keys: str) -> Any:
    fields = parse_embedded_json(value)
    return next((fields[key] for key in keys if key in fields), None) if isinstance(fields, dict) else None


def _tokens(usage: Any) -> tuple[int | None, int | None]:
    return (
        _count(_first(usage, "input_tokens", "prompt_tokens", "inputTokens", "promptTokens", "input")),
        _count(
            _first(usage, "output_tokens", "completion_tokens", "outputTokens", "completionTokens", "output")
        ),
    )


# Each row: the field of a span or of its facts, how to read the value, and the keys that give it.
_TABLE: list[tuple[str, Callable[[Any], Any], str]] = [
    (
        "implied_kind",
        kind_of,
        "gen_ai.operation.name openinference.span.kind traceloop.span.kind llm.request.type ai.operationId"
        " mlflow.spanType langfuse.observation.type",
    ),
    ("tool", _name, "gen_ai.tool.name tool.name ai.toolCall.name"),
    ("entity", _name, "traceloop.entity.name"),
    ("rendered_name", text, "logfire.msg"),
    ("requested_model", _name, "model gen_ai.request.model llm.model_name ai.model.id mlflow.llm.model"),
    (
        "other_model",
        _name,
        "gen_ai.response.model traceloop.association.properties.ls_model_name ls_model_name",
    ),
    (
        "input_tokens",
        _count,
        "inputTokens input_tokens gen_ai.usage.input_tokens gen_ai.usage.prompt_tokens llm.token_count.prompt"
        " ai.usage.promptTokens ai.usage.inputTokens gen_ai.aggregated_usage.input_tokens",
    ),
    (
        "output_tokens",
        _count,
        "outputTokens output_tokens gen_ai.usage.output_tokens gen_ai.usage.completion_tokens"
        " llm.token_count.completion ai.usage.completionTokens ai.usage.outputTokens"
        " gen_ai.aggregated_usage.output_tokens",
    ),
    ("tokens", _tokens, "usage mlflow.chat.tokenUsage"),
    ("cost_usd", _amount, "costUsd cost_usd operation.cost llm.cost.total gen_ai.usage.cost"),
    ("cost_usd", lambda cost: _amount(_first(cost, "total_cost")), "mlflow.llm.cost"),
    (
        "first_output_ms",
        _amount,
        "firstOutputMs first_output_ms ai.response.msToFirstChunk gen_ai.server.time_to_first_token",
    ),
    (
        "first_output_ms",
        _seconds_as_ms,
        "gen_ai.response.time_to_first_chunk gen_ai.client.operation.time_to_first_chunk",
    ),
    ("attempt", _count, "attempt"),
    ("attempt", _attempt_after, "http.request.resend_count"),
    ("retry_of", identifier, "retryOf retry_of"),
    ("fallback_for", identifier, "fallbackFor fallback_for"),
    ("dependency", _dependency, "dependency"),
    ("depends_on", _identifiers, "dependsOn depends_on"),
    ("cache_age_ms", _amount, "cacheAgeMs cache_age_ms"),
]
MEANINGS = {key: (field, read) for field, read, keys in _TABLE for key in keys.split()}

# Content: what a span was given and what it gave back. Keys that hold a list spread over several
# attributes, such as `llm.input_messages.0.message.role`, are named by the part before the index.
ARGUMENT_KEYS = (
    "gen_ai.tool.call.arguments",
    "gen_ai.tool.args",
    "ai.toolCall.args",
    "tool_arguments",
    "input.value",
    "mlflow.spanInputs",
    "arguments",
    "args",
    "inputs",
    "input",
)
PROMPT_KEYS = (
    "gen_ai.input.messages",
    "llm.input_messages",
    "ai.prompt.messages",
    "gen_ai.prompt",
    "ai.prompt",
    "pydantic_ai.all_messages",
    "traceloop.entity.input",
    "messages",
    "prompt",
)
INSTRUCTION_KEYS = ("gen_ai.system_instructions",)
REPLY_KEYS = (
    "gen_ai.output.messages",
    "llm.output_messages",
    "gen_ai.completion",
    "ai.response.text",
    "ai.response.toolCalls",
    "completion",
    "reply",
)
RESULT_KEYS = (
    "gen_ai.tool.call.result",
    "gen_ai.output",
    "ai.toolCall.result",
    "tool_response",
    "output.value",
    "traceloop.entity.output",
    "mlflow.spanOutputs",
    "final_result",
    "result",
    "outputs",
    "output",
)
STACK_TRACE_KEYS = ("exception.stacktrace", "stacktrace", "stack_trace", "traceback", "stack")
# What the recorder writes in place of content: its length and a keyed hash.
REDACTED = re.compile(r"<redacted \d+ chars #[0-9a-f]+>")
