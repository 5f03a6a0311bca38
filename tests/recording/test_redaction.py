import json
import traceback
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.recording.support import events_in
from tests.support import ended, span, started
from tracetui import Tracer
from tracetui.formats import conventions
from tracetui.formats.conventions import REDACTED
from tracetui.formats.events import SpanEvent, SpanStart
from tracetui.recording.redaction.credentials import masked
from tracetui.recording.redaction.redact import Redaction

# Put together here, so that no scanner takes this file for a leak.
BODY = "Ab3" * 12
both_modes = pytest.mark.parametrize("content", [False, True])


def redacted(metadata, content=False, secret="secret"):
    return Redaction(secret, content=content)(SpanEvent("t", "s", "moment", 0, metadata)).metadata


@pytest.mark.parametrize(
    "key",
    [
        *conventions.ARGUMENT_KEYS,
        *conventions.PROMPT_KEYS,
        *conventions.INSTRUCTION_KEYS,
        *conventions.REPLY_KEYS,
        *conventions.RESULT_KEYS,
        *(
            "content",
            "Prompt",
            "system_prompt",
            "userMessage",
            "tool.result",
            "args.path",
            "ai.response.object",
        ),
        *(
            "gen_ai.prompt.0.content",
            "llm.output_messages.0.message.tool_calls.1.tool_call.function.arguments",
        ),
        *("retrieval.documents.0.document.content", "gcp.vertex.agent.llm_request", "http.response.body"),
    ],
)
def test_content_is_kept_only_on_request(key):
    assert REDACTED.fullmatch(redacted({key: "hello"})[key])
    assert redacted({key: "hello"}, content=True) == {key: "hello"}


def test_what_the_explorer_needs_is_kept():
    metadata = dict.fromkeys(conventions._MEANINGS, "7") | {
        "usage": {"input": 120, "output": "30", "prompt_tokens": 120},
        "gen_ai.prompt.0.role": "user",
        "exception.message": "timed out",
        "max_tokens": 100,
        "token_count": "12",
        "time_to_first_token": 0.4,
        "num_results": 3,
        "cache_key": "quotes",
        "author": "Ada",
        "note": "x" * 256,
    }
    assert redacted(metadata) == metadata


def test_usage_in_a_long_string_is_still_usage():
    usage = {"input_tokens": 5, **{f"detail_number_{n}": n for n in range(30)}}
    assert redacted({"usage": json.dumps(usage)}) == {"usage": usage}


@pytest.mark.parametrize(
    "metadata",
    [
        {"note": "private" + "x" * 250},
        {"model": "private" + "x" * 250},
        {"private" + "x" * 250: 1},
        {"config": [{"deep": {"prompt": "private"}}]},
        {"config": '{"step": 1, "prompt": "private"}'},
        {"usage": {"prompt": "private"}},
        {"question": "private", "logfire.msg_template": "asked {question}", "logfire.msg": "asked private"},
    ],
)
def test_content_is_found_wherever_it_is(metadata):
    assert "private" not in json.dumps(redacted(metadata))
    assert redacted(metadata, content=True) == metadata


def test_the_hash_is_keyed_and_blind_to_the_spelling_of_json():
    spellings = [{"a": 1, "b": [2]}, '{"b": [2], "a": 1}', '{"a":1,"b":[2]}']
    [digest] = {redacted({"args": value})["args"] for value in spellings}
    assert digest.startswith("<redacted 15 chars #")
    assert digest != redacted({"args": {"a": 1, "b": [3]}})["args"]
    assert digest != redacted({"args": spellings[0]}, secret="another")["args"]


@both_modes
@pytest.mark.parametrize(
    "key",
    [
        *(
            "Authorization",
            "api_key",
            "apiKey",
            "OPENAI_API_KEY",
            "x-api-key",
            "password",
            "db.passwd",
            "token",
        ),
        *(
            "http.request.header.cookie",
            "Set-Cookie",
            "client_secret",
            "accessToken",
            "AWS_SECRET_ACCESS_KEY",
        ),
    ],
)
def test_secrets_are_masked_by_their_key(key, content):
    places = {key: "hunter2", "in": {key: ["hunter2"]}, "json": json.dumps({key: "hunter2"})}
    places |= {"pairs": [[key, "hunter2"]], "repr": f"Client({key}='hunter2')", "prompt": f"{key}: hunter2"}
    assert "hunter2" not in json.dumps(redacted(places, content))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *(
            (f"bad key {start}{BODY}.", "bad key <masked>.")
            for start in ("sk-", "sk-ant-", "ghp_", "hf_", "AIza")
        ),
        ("id AKIA" + "A1" * 8, "id <masked>"),
        (f"line\\nsk-{BODY}", "line\\n<masked>"),
        (f"eyJ{BODY}.eyJ{BODY}.{BODY} expired", "<masked> expired"),
        (f"-----BEGIN RSA PRIVATE {'KEY'}-----\n{BODY}\n-----END RSA PRIVATE KEY----- read", "<masked> read"),
        ("sent Bearer abc123xyz twice", "sent Bearer <masked> twice"),
        ("Authorization: Basic dXNlcjpw, next", "Authorization: <masked>, next"),
        ("postgres://ada:p@ss@db/x", "postgres://ada:<masked>@db/x"),
        ("GET /v1?key=abc&page=2&access_token=def", "GET /v1?key=<masked>&page=2&access_token=<masked>"),
        ("curl -u ada:hunter2 -s", "curl -u ada:<masked> -s"),
        ("run --password hunter2 --fast", "run --password <masked> --fast"),
        ("Cookie: a=1; b=2\nHost: x", "Cookie: <masked>\nHost: x"),
        ('said {\\"password\\": \\"two words\\"}', 'said {\\"password\\": \\"<masked>\\"}'),
        ("{'api_key': 'it\\'s'}", "{'api_key': '<masked>'}"),
    ],
)
def test_credentials_are_masked_by_their_shape(text, expected):
    assert masked(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "task-0123456789abcdef0123",
        "max_tokens=100 input_tokens: 5 first_token=12",
        "Bearer authentication failed. Basic understanding is needed",
        "https://example.com:8443/@ada?page=2",
        "password=None",
        "docker run -u 1000:1000",
        "Unexpected token: '}'",
    ],
)
def test_ordinary_text_is_not_masked(text):
    assert masked(text) == text


@both_modes
def test_no_field_of_a_recording_keeps_a_credential(path, content):
    key = "sk-" + BODY
    client = SimpleNamespace(api_key="hunter2")
    with pytest.raises(ValueError), Tracer(path, content=content).span(key, key, client=client) as call:
        call.event(key, **{key: key})
        call.set(argv=["curl", "--token", "hunter2", "-v"], password=73313373)
        raise ValueError(f"Incorrect API key provided: {key}")
    assert not [secret for secret in (BODY, "hunter2", "73313373") if secret in path.read_text()]
    assert events_in(path)[-1]["errorMessage"] == "Incorrect API key provided: <masked>"


def test_resources_and_links_are_redacted_and_the_original_is_left_alone():
    origin = {
        "resource": {"password": "private"},
        "links": [{"attributes": {"prompt": "private"}}],
        "kind": 1,
    }
    event = SpanStart("t", "s", "name", "tool", 0, None, {"prompt": "private"}, origin)
    assert "private" not in repr(Redaction("secret")(event))
    assert repr(event).count("private") == 3


def test_a_stack_trace_keeps_its_frames_but_not_a_long_message():
    words = "\n".join(["private words"] * 30)
    try:
        try:
            raise KeyError("ticker")
        except KeyError as cause:
            raise ValueError(words) from cause
    except ValueError:
        stack = traceback.format_exc()
    for key, text in {"exception.stacktrace": stack, "error": "ValueError()" + stack}.items():
        kept = redacted({key: text})[key]
        assert REDACTED.sub(lambda _: words, kept) == text
        assert "private" not in kept


_KEYS = st.sampled_from(["prompt", "password", "usage", "note", "stack", "error", "token"]) | st.text(
    max_size=4
)
_VALUES = st.recursive(
    st.none() | st.integers() | st.text() | st.just("x" * 300),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(_KEYS, inner, max_size=3) | inner.map(json.dumps)
    ),
    max_leaves=6,
)


@given(st.dictionaries(_KEYS, _VALUES, min_size=1, max_size=4), st.booleans())
def test_redacting_again_changes_nothing(metadata, content):
    once = redacted(metadata, content)
    assert redacted(once, content, secret="another") == once


@pytest.mark.parametrize("format_", ["events", "otlp"])
def test_export_redacts_and_keeps_the_answers(tracetui, write, shown, format_):
    source = write(
        span("agent", kind="run", end=100, prompt="private"),
        started("a", "agent", 1, name="quote", args={"ticker": "private"}),
        ended("a", 5, "error", message="password=private"),
        span("b", "agent", 10, 20, name="quote", args='{"ticker": "private"}', inputTokens=12),
    )
    exported = tracetui("export", source, "--redact", "--to", format_).out
    assert "private" not in exported
    spans = shown(write(exported.encode()))["spans"]
    assert spans["b"]["retryOf"] == "a"
    assert spans["b"]["metadata"] == spans["a"]["metadata"] | {"inputTokens": 12}


@pytest.mark.parametrize(
    "line",
    ["+------+------+", "+" + "-" * 36 + "+", "  at least once,", '  File "notes" says', "Traceback (see)"],
)
def test_a_long_message_does_not_end_at_a_line_that_resembles_a_frame(line):
    error = ValueError(f"Cannot parse:\n{line}\n" + "private words " * 30)
    for raised in (error, ExceptionGroup("all", [error, OSError("short")])):
        kept = redacted({"stack": "".join(traceback.format_exception(raised))})["stack"]
        assert "private" not in kept
    assert "OSError: short" in kept


@pytest.mark.parametrize(
    "frame",
    [
        "    at run (/app/a.js:1:2)",
        "    at /app/a.js:1:2",
        "    at <anonymous>",
        "\tat a.B.c(B.java:7) ~[a.jar:1]",
    ],
)
def test_frames_of_other_languages_outlast_a_long_message(frame):
    kept = redacted({"stack": f"Error: {'private ' * 40}\n{frame}"})["stack"]
    assert "private" not in kept
    assert kept.endswith("\n" + frame)


@pytest.mark.parametrize(
    "key",
    [
        "queries",
        "replies",
        "bodies",
        "input_data",
        "system",
        "chat_history",
        "prompt_preview",
        "outputJson",
        "process.command_line",
    ],
)
def test_content_is_known_in_the_plural_and_in_any_form(key):
    assert REDACTED.fullmatch(redacted({key: "hello"})[key])


@both_modes
@pytest.mark.parametrize(
    "key", ["AZURE_OPENAI_KEY", "SERPAPI_KEY", "DB_PASS", "GITHUB_PAT", "openai_key", "smtp_pass"]
)
def test_secrets_are_masked_under_the_names_that_environments_give_them(key, content):
    places = {"env": {key: "hunter2"}, "command": f"{key}=hunter2 ./deploy"}
    assert "hunter2" not in json.dumps(redacted(places, content))


def test_other_keys_and_passes_are_kept():
    metadata = {"sort_key": "date", "first_pass": "draft", "note": "PASS: test_login"}
    assert redacted(metadata) == metadata
