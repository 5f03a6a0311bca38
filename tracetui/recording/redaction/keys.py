"""What a metadata key says about the value under it. Text under a key that is not named here is hidden."""

import re
from typing import Literal

from tracetui.formats import conventions
from tracetui.formats.token_usage import figure_named, object_named
from tracetui.formats.values import snake_case
from tracetui.recording.redaction.credentials import may_be_a_count, names_a_secret

Role = Literal[
    "name",  # One short line: a model, a tool, an agent.
    "word",  # Text without spaces: an id, a role, a finish reason.
    "count",  # A number, even if it is written as text.
    "usage",  # An object of counts.
    "settings",  # An object whose own keys are judged.
    "arguments",
    "prompt",
    "result",
    "private",  # Hidden, even if it is a number.
    "error",
    "stack",
    "secret",
    "other",  # Numbers are kept and text is hidden.
    "kept",  # The user asked for it.
]

_NAMES = """
    http.route service.name service.namespace logfire.msg_template code.filepath code.file.path code.function
    code.function.name from_agent to_agent handoffs tools gen_ai.agent.tools gen_ai.workflow.nodes
    langgraph_node traceloop.workflow.name ai.telemetry.functionId model_name exception.type errorCategory
"""
_WORDS = """
    role provider gen_ai.system gen_ai.provider.name llm.provider llm.system ai.model.provider ls_provider
    mlflow.llm.provider litellm.model_group gen_ai.agent.id gen_ai.agent.call.id gen_ai.tool.type
    gen_ai.tool.status gen_ai.output.type graph.node.parent_id request_id requestId jsonrpc.request.id
    input.mime_type output.mime_type reasoning_effort service_tier error.code exception.escaped
    http.method http.request.method url.scheme server.address http.host net.peer.name rpc.system rpc.service
    rpc.method db.system db.system.name mcp.protocol.version service.version service.instance.id
    deployment.environment deployment.environment.name telemetry.sdk.name telemetry.sdk.language
    telemetry.sdk.version process.runtime.name process.runtime.version os.type otel.scope.name
    otel.scope.version otel.library.name otel.library.version otel.status_code logfire.span_type
    logfire.pending_parent_id
"""
_KEYS: dict[Role, list[str] | tuple[str, ...]] = {
    "name": _NAMES.split(),
    "word": _WORDS.split(),
    "settings": (
        "llm.invocation_parameters",
        "embedding.invocation_parameters",
        "invocation_params",
        "model_config",
    ),
    "arguments": conventions.ARGUMENT_KEYS,
    "prompt": conventions.PROMPT_KEYS,
    "result": conventions.REPLY_KEYS + conventions.RESULT_KEYS,
    "private": (*conventions.INSTRUCTION_KEYS, "content", "answer", "kwargs", "tool.result", "logfire.msg"),
    "error": ("errorMessage", "exception.message", "error.message", "error", "otel.status_description"),
    "stack": (*conventions.STACK_TRACE_KEYS, "error.stack_trace"),
}
_ROLES = {key: role for role, keys in _KEYS.items() for key in keys}
_CONTENT = tuple(
    f"{key}." for key, role in _ROLES.items() if role in ("arguments", "prompt", "result", "private")
)
_PERSONAL = re.compile(
    r"(?:^|_)(?:(?:(?:end)?user|customer|client|account|patient|employee|member|person|owner|author)"
    r"(?:_?(?:ids?|number|no))?|(?:card|phone|mobile|passport|tax|social_security)(?:_(?:id|number|no))?"
    r"|uid|ssn|iban|pin|otp|cvv|zip|(?:zip|post|postal)_?code|lat|lon|lng|latitude|longitude|dob)$"
)
# An address, a path, a sentence or a long number is no programmer's name for a field.
_KEY = re.compile(r"(?!.*\d{5})[A-Za-z_][\w.-]{0,199}", re.ASCII)
_INNER_KEY = re.compile(r"(?!.*\d{3})_?[a-z]\w{0,59}", re.ASCII)
_SPREAD = re.compile(r"(.+?)\.\d+(?:\.|$)")


def role_of(key: str) -> Role:
    if key in _ROLES:
        return _ROLES[key]
    if meaning := conventions.meaning_of(key):
        return "word" if meaning[0] == "is_cut_off" else "name"
    if object_named(key) or figure_named(key):
        return "usage" if object_named(key) else "count"
    if names_a_secret(key) and not may_be_a_count(key):
        return "secret"
    return "private" if key.startswith(_CONTENT) or _PERSONAL.search(snake_case(key)) else "other"


def is_data(key: str, *, is_inner: bool) -> bool:
    """Inside a value, keys are more often data, so less counts as a field's name there."""
    return not (_INNER_KEY if is_inner else _KEY).fullmatch(key)


def list_of(key: str) -> str | None:
    """`llm.input_messages` for `llm.input_messages.0.message.role`."""
    found = _SPREAD.match(key)
    return found and found[1]
