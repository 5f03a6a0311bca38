"""The one table of metadata keys that have a meaning, in every spelling that producers use."""

import re
from collections.abc import Callable
from typing import Any

from tracetui.formats.values import identifier, number, parse_embedded_json, snake_case, text, time_ms


def _words(**meanings: str) -> dict[str, str]:
    return {word: meaning for meaning, words in meanings.items() for word in words.split()}


# What producers that have their own vocabulary call each kind. Any other word is a plain span.
KINDS = _words(
    model="chat generate_content text_completion completion embeddings embedding llm chat_model generation"
    " response dogenerate dostream doembed acompletion atext_completion aembedding responses aresponses"
    " inference",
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


def _only_model(word: Any) -> str | None:
    """Under a key as vague as `span.type`, a word such as `function` need not mean a tool."""
    return "model" if kind_of(word) == "model" else None


def _is_redirect(status_code: Any) -> bool | None:
    return 300 <= (number(status_code) or 0) < 400 or None


def _is_cut_off(reasons: Any) -> bool | None:
    return bool(_TOKEN_LIMIT.search(str(reasons))) or None


def _is_false(value: Any) -> bool | None:
    return value is False or None


def _is_stated(value: Any) -> bool | None:
    return value not in (None, "", 0, "0") or None


_TOKEN_LIMIT = re.compile(r"\b(?:length|max_(?:output_)?tokens)\b", re.IGNORECASE)
_FINISH_REASON = re.compile(r"(?:finish|stop)_reasons?$")
# The first that a span has counts. OpenTelemetry's `thread.id` is the operating system's.
SESSION_KEYS = [
    "sessionId",
    "session_id",
    "session.id",
    "langfuse.session.id",
    "mlflow.trace.session",
    "gen_ai.conversation.id",
    "conversation_id",
    "conversationId",
    "thread_id",
    "threadId",
    "group_id",
    "groupId",
    "langsmith.trace.session_id",
    "langsmith.metadata.session_id",
    "langsmith.metadata.thread_id",
    "ai.telemetry.metadata.sessionId",
    "traceloop.association.properties.session_id",
    "traceloop.association.properties.thread_id",
]
RESPONSE_ID_KEYS = ("gen_ai.response.id", "ai.response.id", "response_id", "responseId")
CALL_ID_KEYS = ("gen_ai.tool.call.id", "ai.toolCall.id", "tool.id", "tool_call_id", "toolCallId", "call_id")

# Each row: the field of `SpanAttributes`, how to read the value, and the keys that give it.
_TABLE: list[tuple[str, Callable[[Any], Any], str]] = [
    (
        "implied_kind",
        kind_of,
        "gen_ai.operation.name openinference.span.kind traceloop.span.kind llm.request.type ai.operationId"
        " mlflow.spanType langfuse.observation.type",
    ),
    ("implied_kind", _only_model, "span_type span.type"),
    ("implied_kind", lambda method: "tool" if method == "tools/call" else None, "mcp.method.name"),
    ("agent", _name, "gen_ai.agent.name agent.name agent_name graph.node.id"),
    ("workflow", _name, "gen_ai.workflow.name workflow_name"),
    ("tool", _name, "gen_ai.tool.name tool.name ai.toolCall.name"),
    ("entity", _name, "traceloop.entity.name"),
    ("rendered_name", text, "logfire.msg"),
    (
        "requested_model",
        _name,
        "model gen_ai.request.model llm.model_name ai.model.id mlflow.llm.model"
        " embedding.model_name reranker.model_name langfuse.observation.model.name",
    ),
    (
        "invoked_model",
        lambda given: _name(_first(given, "model")),
        "llm.invocation_parameters embedding.invocation_parameters",
    ),
    (
        "other_model",
        _name,
        "gen_ai.response.model traceloop.association.properties.ls_model_name ls_model_name"
        " providedModelName model_name",
    ),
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
    (
        "first_output_at_ms",
        time_ms,
        "completion_start_time completionStartTime langfuse.observation.completion_start_time",
    ),
    ("attempt", _count, "attempt"),
    ("resend_attempt", _attempt_after, "http.request.resend_count"),
    ("is_redirect", _is_redirect, "http.response.status_code http.status_code"),
    ("error_type", _name, "error.type"),
    ("is_paused", _is_stated, "pydantic_ai.tool.deferral.name"),
    ("has_dropped_data", _is_stated, "otel.dropped_attributes_count otel.dropped_events_count"),
    ("has_session", _is_stated, " ".join(SESSION_KEYS)),
    ("has_response_id", _is_stated, " ".join(RESPONSE_ID_KEYS)),
    ("has_call_id", _is_stated, " ".join(CALL_ID_KEYS)),
    ("retry_of", identifier, "retryOf retry_of"),
    ("fallback_for", identifier, "fallbackFor fallback_for"),
    ("dependency", _dependency, "dependency"),
    ("depends_on", _identifiers, "dependsOn depends_on"),
    ("heartbeat_ms", _amount, "heartbeatMs heartbeat_ms"),
    ("has_estimated_time", _is_stated, "estimatedTime"),
    ("lacks_usage", _is_false, "usageComplete"),
    ("is_logged_step", _is_false, "parentsRecorded"),
    ("has_remote_parent", _is_stated, "remoteParentId"),
    ("hides_retries", _is_false, "retriesRecorded"),
    ("cache_age_ms", _amount, "cacheAgeMs cache_age_ms"),
]
_MEANINGS = {key: (field, read) for field, read, keys in _TABLE for key in keys.split()}
KIND_KEYS = frozenset(key for key, (field, _) in _MEANINGS.items() if field == "implied_kind")
FIRST_OUTPUT_EVENT = re.compile(r"first[_ ](?:output|token|chunk)|firstChunk|new_token", re.IGNORECASE)
MESSAGE_EVENT = re.compile(r"gen_ai\.(?:(\w+)\.message|choice)")


def meaning_of(key: str) -> tuple[str, Callable[[Any], Any]] | None:
    """The field that a key gives, and how to read its value. Usage has a module of its own."""
    return ("is_cut_off", _is_cut_off) if _FINISH_REASON.search(snake_case(key)) else _MEANINGS.get(key)


# Content: what a span was given and what it gave back. Keys that hold a list spread over several
# attributes, such as `llm.input_messages.0.message.role`, are named by the part before the index.
ARGUMENT_KEYS = (
    "gen_ai.tool.call.arguments",
    "gen_ai.tool.args",
    "ai.toolCall.args",
    "tool_arguments",
    "tool_args",
    "tool_input",
    "gcp.vertex.agent.tool_call_args",
    "langfuse.observation.input",
    "traceloop.entity.input",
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
    "gcp.vertex.agent.llm_request",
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
    "gcp.vertex.agent.llm_response",
    "completion",
    "reply",
)
RESULT_KEYS = (
    "gen_ai.tool.call.result",
    "gen_ai.output",
    "ai.toolCall.result",
    "tool_response",
    "tool_output",
    "tool_result",
    "gcp.vertex.agent.tool_response",
    "langfuse.observation.output",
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
REDACTED = re.compile(r"<redacted (\d+) chars #[0-9a-f]+>")
