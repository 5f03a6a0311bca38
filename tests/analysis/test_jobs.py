"""Jobs on extreme traces, and on traces that grow while the job is suspended."""

import random
import sys
from itertools import pairwise

import pytest

from tests.model.feed import Feed
from tests.support import T0, ended, span, started
from tracetui import jobs
from tracetui.analysis.critical_path import find_critical_path
from tracetui.analysis.headline import headline
from tracetui.analysis.json_report import span_report
from tracetui.analysis.live_diagnostics import find_diagnostics
from tracetui.analysis.query import parse
from tracetui.analysis.search import Search
from tracetui.analysis.stats import find_stats
from tracetui.analysis.summary import summarise
from tracetui.analysis.trace_analysis import find_answers
from tracetui.jobs import finish
from tracetui.model.loader import load

MANY = 100_000
START = (
    '{"type":"span_started","traceId":"t","spanId":"%d","parentSpanId":%s,'
    '"name":"x","kind":"tool","timestampMs":%d}'
)
END = '{"type":"span_ended","traceId":"t","spanId":"%d","timestampMs":%d,"status":"%s"}'


def test_a_chain_100_000_deep_that_arrives_from_the_bottom(write):
    lines = [START % (n, f'"{n - 1}"' if n else "null", T0 + n) for n in reversed(range(MANY))]
    lines += [END % (n, T0 + 2 * MANY - n, "error" if n > MANY - 3 else "ok") for n in range(MANY)]
    with load([str(write(lines))]) as loader:
        (trace,) = loader.forest.traces
        analysis, path = finish(find_answers(loader.forest, trace)), finish(find_critical_path(trace))
        assert (analysis.worst.id, analysis.outline.depth(analysis.worst)) == (f"{MANY - 1}", MANY - 1)
        assert len(analysis.outline.beneath(trace.first)) == MANY - 1
        assert sum(map(path.critical_ms, trace.spans)) == trace.first.duration_ms
        assert finish(find_stats([trace]))[0].stats.self_ms == 2 * MANY


def test_a_parent_100_000_wide_whose_children_arrive_shuffled(write):
    order = random.Random(1).sample(range(1, MANY + 1), MANY)
    lines = [START % (n, '"0"', T0 + 3 * n) for n in order] + [START % (0, "null", T0)]
    lines += [END % (n, T0 + 3 * n + 1, "error" if n % 10 == 1 else "ok") for n in order]
    with load([str(write(lines, END % (0, T0 + 4 * MANY, "ok")))]) as loader:
        (trace,) = loader.forest.traces
        analysis, path = finish(find_answers(loader.forest, trace)), finish(find_critical_path(trace))
        assert [span.id for span in analysis.outline.spans] == [f"{n}" for n in range(MANY + 1)]
        assert (analysis.summary.outcome, analysis.summary.recovered) == ("recovered", MANY // 10)
        assert analysis.self_ms(trace.first) == path.critical_ms(trace.first) == 3 * MANY


def test_a_cycle_100_000_long(write):
    with load([str(write([START % (n, f'"{(n + 1) % MANY}"', T0 + n) for n in range(MANY)]))]) as loader:
        counts = finish(find_diagnostics(loader, loader.forest.traces)).faults.counts
        assert counts == {"cycle_detected": MANY, "span_left_open": MANY}


def restless_events(rng, count):
    """Spans that fail, retry, declare links, use tokens, form cycles and replace their own drafts."""
    events = []
    for n in range(count):
        parent = rng.choice((None, "s0", "s0", *(f"s{rng.randrange(count)}" for _ in range(6))))
        start, other = rng.randrange(300), f"s{rng.randrange(count)}"
        said = rng.choice(({}, {}, {"attempt": 2}, {"retryOf": other}, {"fallbackFor": other}, {"args": n}))
        kind = rng.choice(("tool", "tool", "model", "run", "fallback"))
        end = ended(f"s{n}", start + rng.randrange(9), rng.choice(("ok", "error", "cancelled")))
        end["metadata"] = {"inputTokens": rng.choice((None, 3)), "model": rng.choice("mn"), **said}
        if rng.random() < 0.7:
            events += [started(f"s{n}", parent, start, name=rng.choice("xy"), kind=kind), end]
            continue
        flat = {"run_id": "t", "span_id": f"s{n}", "kind": kind, "name": "x", "start_time": T0 + start}
        events.append(flat | {"status": "running", "parent_id": other, "inputTokens": 1, "attempt": 2})
        events.append(flat | {"status": end["status"], "parent_id": parent, "end_time": end["timestampMs"]})
    return rng.sample(events, len(events))


def answered(feed, trace):
    analysis = yield from find_answers(feed.forest, trace)
    path = yield from find_critical_path(trace)
    assert headline(feed.forest, trace, analysis)
    return [span_report(feed.forest, trace, analysis, path, span) for span in trace.spans]


@pytest.fixture
def small_steps(monkeypatch):
    for name, module in list(sys.modules.items()):
        if name.startswith(("tracetui.jobs", "tracetui.analysis")) and hasattr(module, "STEP"):
            monkeypatch.setattr(module, "STEP", 4)


JOBS = {
    "answers": answered,
    "summary": lambda feed, trace: summarise(feed.forest, trace),
    "critical path": lambda feed, trace: find_critical_path(trace),
    "stats": lambda feed, trace: find_stats(feed.forest.traces),
    "search": lambda feed, trace: Search(feed.forest, parse("m model=m")).among(trace, trace.spans),
    "diagnostics": lambda feed, trace: find_diagnostics(feed.loader, feed.forest.traces),
}


@pytest.mark.parametrize("name", JOBS)
def test_a_job_survives_spans_that_arrive_between_its_steps(tmp_path, small_steps, name):
    interruptions = 0
    for seed in range(30):
        rng = random.Random(seed)
        events = restless_events(rng, 100)
        with Feed(tmp_path / "t.jsonl", span("first"), [events.pop() for _ in range(110)]) as feed:
            pace = rng.choice((0.15, 0.4, 1))
            for progress in JOBS[name](feed, feed.forest.traces[0]):
                assert 0 <= progress <= 1
                if events and rng.random() < pace:
                    interruptions += 1
                    feed.send([events.pop() for _ in events[:4]])
    assert interruptions > 30


@pytest.mark.parametrize("name", ["answers", "summary", "critical path", "stats", "search"])
def test_progress_never_goes_back(tmp_path, small_steps, name):
    with Feed(tmp_path / "t.jsonl", restless_events(random.Random(1), 200)) as feed:
        job = find_answers(feed.forest, feed.forest.traces[0]) if name == "answers" else None
        shares = list(job or JOBS[name](feed, feed.forest.traces[0]))
    assert len(set(shares)) > 3
    assert all(before <= after for before, after in pairwise(shares))


def test_the_size_of_the_steps_changes_no_answer(tmp_path, request):
    def results(feed):
        trace = feed.forest.traces[0]
        return finish(answered(feed, trace)), [tally.stats for tally in finish(find_stats([trace]))]

    with Feed(tmp_path / "t.jsonl", restless_events(random.Random(2), 300)) as feed:
        expected = results(feed)
        request.getfixturevalue("small_steps")
        assert results(feed) == expected


@pytest.mark.parametrize("seed", range(12))
def test_the_order_of_the_lines_changes_no_answer(shown, seed):
    def analysis(events):
        (trace,) = shown(events)["traces"]
        return trace | {"spans": [span | {"file": None, "line": None} for span in trace["spans"]]}

    rng = random.Random(seed)
    events = restless_events(rng, 300)
    assert analysis(events) == analysis(events[::-1])


@pytest.mark.parametrize("count", [0, 1, 5000, 30_000])
def test_sorting_in_steps_is_stable(count):
    rng = random.Random(count)
    items = [(rng.randrange(100), rng.random()) for _ in range(count)]
    expected = sorted(items, key=lambda item: item[0])
    for given in (items, expected):
        assert finish(jobs.in_order(given, lambda item: item[0])) == expected
