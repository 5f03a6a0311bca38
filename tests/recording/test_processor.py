import asyncio
import signal

import pytest
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import Link, SpanKind, StatusCode

from tests.recording.support import by_name, events_in, python, run
from tracetui.otel import FileSpanProcessor


@pytest.fixture
def provider():
    return TracerProvider(resource=Resource({"service.name": "research"}), shutdown_on_exit=False)


@pytest.fixture
def start(provider, path):
    provider.add_span_processor(FileSpanProcessor(path, content=True))
    return provider.get_tracer("example", "1.0").start_as_current_span


def test_finished_spans_read_as_the_sdk_itself_exports_them(provider, start, path, write, shown):
    provider.add_span_processor(SimpleSpanProcessor(exporter := InMemorySpanExporter()))
    with start("agent") as agent:
        with start("chat", attributes={"gen_ai.operation.name": "chat", "gen_ai.request.model": "a"}) as chat:
            chat.set_attributes(
                {"gen_ai.request.model": "b", "gen_ai.usage.input_tokens": 12, "stops": ["x"]}
            )
            chat.update_name("chat b")
        with pytest.raises(TimeoutError), start("tool", links=[Link(agent.get_span_context())]) as tool:
            tool.set_attribute("openinference.span.kind", "TOOL")
            raise TimeoutError("too slow")
    exported = write("".join(span.to_json() for span in exporter.get_finished_spans()).encode())

    def facts(file):
        keys = (
            "spanId",
            "parentSpanId",
            "name",
            "kind",
            "status",
            "errorCategory",
            "errorMessage",
            "metadata",
        )
        spans = shown(file)["spans"].values()
        for span in spans:
            span["metadata"].pop("heartbeatMs", None)
        return [([span[key] for key in keys], [e["metadata"] for e in span["events"]]) for span in spans]

    assert facts(path) == facts(exported)
    assert by_name(shown(path))["tool"]["errorCategory"] == "TimeoutError"


def test_a_start_is_written_at_once_and_the_end_does_not_repeat_it(start, path):
    with start("chat", kind=SpanKind.CLIENT, attributes={"early": "yes"}) as span:
        [begun] = events_in(path)
        span.set_attribute("late", "yes")
    scope = {"name": "example", "version": "1.0"}
    assert begun["otel"] == {"resource": {"service.name": "research"}, "scope": scope, "kind": 3}
    assert [event["metadata"] for event in events_in(path)] == [{"early": "yes"}, {"late": "yes"}]


@pytest.mark.parametrize("content", [False, True])
def test_prompts_are_kept_only_on_request(provider, path, content):
    provider.add_span_processor(FileSpanProcessor(path, content=content))
    span = provider.get_tracer("example").start_span("chat", attributes={"gen_ai.input.messages": "private"})
    span.add_event("gen_ai.choice", {"message": "private"})
    span.set_attribute("gen_ai.output.messages", "private")
    span.end()
    assert path.read_text().count("private") == 3 * content


@pytest.mark.parametrize("interruption", [KeyboardInterrupt, asyncio.CancelledError])
def test_an_interrupted_span_is_no_success_but_its_clean_up_is(start, path, shown, interruption):
    with pytest.raises(interruption), start("agent"):
        try:
            raise interruption
        finally:
            with start("clean_up"):
                pass
    statuses = {name: span["status"] for name, span in by_name(shown(path)).items()}
    assert statuses == {"agent": "cancelled", "clean_up": "ok"}


def test_a_span_that_began_before_the_processor_was_added_is_whole(provider, path, shown):
    span = provider.get_tracer("example").start_span("agent", attributes={"step": 1})
    provider.add_span_processor(FileSpanProcessor(path))
    span.end()
    report = shown(path)
    assert (by_name(report)["agent"]["metadata"], report["codes"]) == ({"step": 1, "heartbeatMs": 5000}, [])


@pytest.mark.parametrize(("code", "status"), [(StatusCode.UNSET, "error"), (StatusCode.OK, "ok")])
def test_an_error_type_counts_unless_the_span_says_ok(start, path, shown, code, status):
    with start("call", attributes={"error.type": "Timeout"}) as span:
        span.set_status(code)
    assert by_name(shown(path))["call"]["status"] == status


def test_what_the_limits_drop_is_kept_or_else_counted(start, path):
    with start("chat", attributes={f"early{n}": n for n in range(130)}) as span:
        for n in range(200):
            span.set_attribute(f"late{n}", n)
            span.add_event("chunk")
    [end] = events_in(path, "span_ended")
    counts = {"otel.dropped_attributes_count": 2, "otel.dropped_events_count": 72}
    assert end["metadata"] == {f"late{n}": n for n in range(200)} | counts


def test_kill_9_leaves_the_running_spans_open(path, shown):
    script = """
        import os, sys
        from opentelemetry.sdk.trace import TracerProvider
        from tracetui.otel import FileSpanProcessor
        provider = TracerProvider()
        provider.add_span_processor(FileSpanProcessor(sys.argv[1]))
        tracer = provider.get_tracer("example")
        with tracer.start_as_current_span("agent"):
            tracer.start_span("plan").end()
            with tracer.start_as_current_span("search"):
                os.kill(os.getpid(), 9)
    """
    assert run(python(script, path)).returncode == -signal.SIGKILL
    statuses = {name: span["status"] for name, span in by_name(shown(path)).items()}
    assert statuses == {"agent": "open", "plan": "ok", "search": "open"}


def test_without_the_extra_the_import_says_how_to_get_it():
    result = run(python("import sys; sys.modules['opentelemetry'] = None; import tracetui.otel"))
    assert "pip install '.[otel]'" in result.stderr.splitlines()[-1]
