import asyncio
import contextvars
import copy
import dataclasses
import datetime
import enum
import inspect
import logging
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import PurePosixPath

import pytest

from tests.recording.support import by_name, events_in, parents, python, run
from tracetui import Tracer
from tracetui.formats.spans.native import decode_typed


def test_a_start_is_in_the_file_before_the_work_begins(tracer, path, shown):
    with tracer.span("run", "agent"), tracer.span("tool", "search", attempt=1) as span:
        assert [span["status"] for span in shown(path)["spans"].values()] == ["open", "open"]
        span.event("first_output")
        span.set(hits=3)
    report = shown(path)
    search = report["spans"][span.id]
    assert (search["kind"], search["status"], search["depth"]) == ("tool", "ok", 1)
    assert search["metadata"] == {"attempt": 1, "hits": 3}
    assert 0 <= search["firstOutputMs"] <= search["durationMs"]
    assert report["codes"] == []
    assert len(list(map(decode_typed, path.read_bytes().splitlines()))) == 5


@pytest.mark.parametrize(
    ("error", "status", "category", "message"),
    [
        (ValueError("no such ticker"), "error", "ValueError", "no such ticker"),
        (StopIteration(), "error", "StopIteration", None),
        (SystemExit(3), "error", "SystemExit", "3"),
        (SystemExit(0), "ok", None, None),
        (KeyboardInterrupt(), "cancelled", "KeyboardInterrupt", None),
        (asyncio.CancelledError(), "cancelled", None, None),
        (BaseExceptionGroup("all", [KeyboardInterrupt()]), "cancelled", None, None),
        (ExceptionGroup("all", [OSError()]), "error", "ExceptionGroup", "all (1 sub-exception)"),
    ],
)
def test_an_exception_ends_the_span_and_is_raised_again(path, error, status, category, message):
    tracer = Tracer(path, content=True)
    with pytest.raises(type(error)) as raised, tracer.span("tool", "call"):
        raise error
    assert raised.value is error
    [end] = events_in(path, "span_ended")
    assert (end["status"], end.get("errorCategory"), end.get("errorMessage")) == (status, category, message)
    assert ("raise error" in str(end.get("metadata"))) == (status == "error")


def test_fail_marks_an_error_without_raising(path, shown):
    tracer = Tracer(path, content=True)
    with tracer.span("tool", "call") as span:
        span.fail("timeout")
    found = shown(path)["spans"][span.id]
    assert (found["status"], found["errorCategory"]) == ("error", "timeout")


@pytest.mark.parametrize(("run_id", "runs"), [(None, 2), ("nightly", 1), (0, 1)])
def test_top_level_spans_share_a_run_only_when_it_is_named(path, shown, run_id, runs):
    tracer = Tracer(path, run_id=run_id)
    for name in "ab":
        with tracer.span("run", name):
            pass
    assert len(shown(path)["traces"]) == runs


def test_the_path_comes_from_the_environment_and_survives_a_change_of_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    default = Tracer()
    monkeypatch.setenv("TRACETUI_FILE", "new/folder/other.jsonl")
    named = Tracer()
    monkeypatch.chdir(tmp_path.parent)
    with default.span("run", "a"), named.span("run", "b"):
        pass
    assert parents(tmp_path / "run.jsonl") == {"a": None}
    assert parents(tmp_path / "new/folder/other.jsonl") == {"b": None}


def test_two_tracers_of_one_file_nest(tracer, path):
    with tracer.span("run", "a"), Tracer(path).span("tool", "b"):
        pass
    assert parents(path) == {"a": None, "b": "a"}


def test_concurrent_tasks_nest_under_their_own_spans(tracer, path, shown):
    async def branch(name, barrier):
        async with tracer.span("tool", name):
            await barrier.wait()
            with tracer.span("model", name + "-child"):
                await barrier.wait()

    @tracer.span("run", "agent")
    async def agent():
        barrier = asyncio.Barrier(2)
        await asyncio.gather(branch("a", barrier), branch("b", barrier))
        return "done"

    assert inspect.iscoroutinefunction(agent)
    assert asyncio.run(agent()) == "done"
    assert parents(path) == {"agent": None, "a": "agent", "b": "agent", "a-child": "a", "b-child": "b"}


def test_one_block_can_be_entered_by_two_tasks_at_once(tracer, path):
    block, left = tracer.span("tool", "shared"), []

    async def enter(turns):
        async with block as span:
            for _ in range(turns):
                await asyncio.sleep(0)
        left.append(span.id)

    async def both():
        await asyncio.gather(enter(1), enter(3))

    asyncio.run(both())
    assert [end["spanId"] for end in events_in(path, "span_ended")] == left


def test_each_call_of_a_decorated_function_is_a_span(tracer, path, shown):
    @tracer.span("tool", "factorial")
    def factorial(n):
        return n * factorial(n - 1) if n else 1

    assert (factorial(2), factorial.__name__) == (2, "factorial")
    assert [span["depth"] for span in shown(path)["spans"].values()] == [0, 1, 2]


def test_a_generator_is_current_only_while_it_runs(tracer, path):
    @tracer.span("model", "stream")
    def stream():
        with tracer.span("tool", "inner"):
            given = yield 1
            with tracer.span("tool", "innermost"), pytest.raises(KeyError):
                yield given
        yield "caught"
        return "returned"

    with tracer.span("run", "agent"):
        steps = stream()
        assert next(steps) == 1
        with tracer.span("tool", "consumer"):
            assert steps.send("sent") == "sent"
        assert steps.throw(KeyError()) == "caught"
        with pytest.raises(StopIteration, match="returned"):
            next(steps)
        with tracer.span("tool", "after"):
            pass
    under_agent = dict.fromkeys(("stream", "consumer", "after"), "agent")
    assert parents(path) == {"agent": None, "inner": "stream", "innermost": "inner", **under_agent}
    assert {end["status"] for end in events_in(path, "span_ended")} == {"ok"}


def test_an_async_generator_that_is_closed_early_is_cancelled(tracer, path, shown):
    @tracer.span("model", "stream")
    async def stream():
        try:
            yield 1
        finally:
            with tracer.span("tool", "hang_up"):
                await asyncio.sleep(0)

    async def agent():
        with tracer.span("run", "agent"):
            assert [item async for item in stream()] == [1]
            steps = stream()
            await anext(steps)
            with tracer.span("tool", "consumer"):
                await steps.aclose()

    asyncio.run(agent())
    assert parents(path) == {"agent": None, "stream": "agent", "consumer": "agent", "hang_up": "stream"}
    statuses = [span["status"] for span in shown(path)["spans"].values() if span["name"] == "stream"]
    assert statuses == ["ok", "cancelled"]


def test_a_block_left_in_a_suspended_generator_does_not_adopt_later_runs(tracer, path):
    def stream():
        with tracer.span("model", "stream"):
            yield

    with tracer.span("run", "first"):
        steps = stream()
        next(steps)
    with tracer.span("run", "second"):
        contextvars.Context().run(steps.close)
        with tracer.span("tool", "tool"):
            pass
    assert parents(path) == {"first": None, "stream": "first", "second": None, "tool": "second"}


def test_bind_carries_the_span_into_threads_and_leaves_none_behind(tracer, path):
    def work(name):
        with tracer.span("tool", name):
            pass

    with tracer.span("run", "agent"), ThreadPoolExecutor(1) as pool:
        list(pool.map(tracer.bind(work), "ab"))
        pool.submit(work, "unbound").result()
    assert parents(path) == {"agent": None, "a": "agent", "b": "agent", "unbound": None}


class Hostile:
    def __repr__(self):
        raise RuntimeError

    __str__ = __repr__


class Colour(enum.Enum):
    RED = "red"


@dataclasses.dataclass
class Request:
    prompt: str
    size: int


LOOP = []
LOOP += LOOP, LOOP


@pytest.mark.parametrize(
    ("value", "written"),
    [
        (Hostile(), "<Hostile object>"),
        (b"file body", "b'file body'"),
        (10**5000, "<int object>"),
        (float("nan"), "NaN"),
        ("half \ud83d", "half \\ud83d"),
        ({1: (2, {3})}, {"1": [2, [3]]}),
        (LOOP, ["<list nested too deeply>"] * 2),
        (Colour.RED, "red"),
        (Decimal("0.25"), 0.25),
        (PurePosixPath("a/b"), "a/b"),
        (datetime.date(2026, 1, 2), "2026-01-02"),
        (Request("", 3), {"prompt": "", "size": 3}),
    ],
    ids=lambda value: type(value).__name__,
)
def test_what_json_cannot_hold_is_described(path, value, written):
    tracer = Tracer(path, content=True)
    with tracer.span("tool", "call", odd=value, args=value) as span:
        span.event("moment", odd=value)
        span.set(odd=value)
    assert [event["metadata"]["odd"] for event in events_in(path)] == [written] * 3


def test_a_name_or_an_error_that_cannot_be_printed_costs_nothing_else(path, shown):
    tracer = Tracer(path, content=True)

    class UnprintableError(Hostile, Exception):
        pass

    with pytest.raises(UnprintableError), tracer.span(7, Hostile()):
        raise UnprintableError
    assert by_name(shown(path))["<Hostile object>"]["errorCategory"] == "UnprintableError"


def test_set_keeps_the_value_as_it_was(path):
    tracer = Tracer(path, content=True)
    pages = [1]
    with tracer.span("tool", "call") as span:
        span.set(pages=pages)
        pages.append(2)
    assert events_in(path)[-1]["metadata"] == {"pages": [1]}


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_gives_one_warning_and_the_agent_goes_on(caplog):
    tracer = Tracer("/dev/full")
    for _ in range(3):
        with tracer.span("tool", "call") as span:
            span.event("moment")
    [warning] = caplog.records
    assert warning.levelno == logging.WARNING
    assert "Cannot write /dev/full: No space left on device." in warning.getMessage()


def test_a_new_file_is_private_and_a_deleted_one_is_made_again(tracer, path):
    with tracer.span("run", "first"):
        pass
    path.unlink()
    with tracer.span("run", "second"):
        pass
    assert parents(path) == {"second": None}
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_torn_last_line_costs_only_itself(tracer, path, shown):
    path.write_bytes(b'{"type":"span_sta')
    with tracer.span("run", "agent"), open(path, "ab", buffering=0) as other:
        other.write(b'{"type":"span_en')
    report = shown(path)
    assert by_name(report)["agent"]["status"] == "ok"
    assert report["codes"] == ["bad_line", "bad_line"]


def test_tracing_loads_no_terminal_library_and_no_extra(path):
    script = """
        import sys
        from tracetui import Tracer
        with Tracer(sys.argv[1]).span("run", "agent"):
            print({"textual", "rich", "click", "opentelemetry", "asyncio"} & set(sys.modules))
    """
    assert run(python(script, path)).stdout == "set()\n"


def test_a_stream_left_unfinished_is_closed_once_when_the_loop_ends(tracer, path, caplog):
    closed, streams = [], []

    @tracer.span("model", "stream")
    async def stream():
        try:
            yield "first"
        finally:
            await asyncio.sleep(0)
            closed.append(True)

    async def main():
        hooks = sys.get_asyncgen_hooks()
        streams.extend(stream() for _ in range(10))
        for unfinished in streams:
            await anext(unfinished)
        assert sys.get_asyncgen_hooks() == hooks

    asyncio.run(main())
    assert (len(closed), caplog.records) == (10, [])
    assert [end["status"] for end in events_in(path, "span_ended")] == ["cancelled"] * 10


def test_metadata_may_be_called_name_or_kind(path):
    tracer = Tracer(path, content=True)
    with tracer.span("tool", "greet", name="Ada", kind="formal", self=1) as span:
        span.event("chose", name="Grace", self=2)
    with tracer.span(kind="tool", name="wave") as span:
        span.event(name="waved")
    with tracer.span("tool", name="bow"):
        pass
    written = [event for event in events_in(path) if event["type"] != "span_ended"]
    assert [(event.get("kind"), event["name"], event.get("metadata")) for event in written] == [
        ("tool", "greet", {"name": "Ada", "kind": "formal", "self": 1}),
        (None, "chose", {"name": "Grace", "self": 2}),
        ("tool", "wave", None),
        (None, "waved", None),
        ("tool", "bow", None),
    ]
    with pytest.raises(TypeError, match="name"):
        tracer.span("tool")


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_an_agent_that_holds_a_tracer_can_be_copied(path, duplicate, caplog):
    tracer = Tracer(path, run_id="run", content=True)
    with tracer.span("run", "agent") as span:
        agent = duplicate({"tracer": tracer, "span": span})
        with agent["tracer"].span("tool", "copied", prompt="kept"):
            pass
        del agent
        with tracer.span("tool", "later"):
            pass
    assert parents(path) == {"agent": None, "copied": "agent", "later": "agent"}
    assert {event["traceId"] for event in events_in(path)} == {"run"}
    assert events_in(path, "span_started")[1]["metadata"] == {"prompt": "kept"}
    assert caplog.records == []
