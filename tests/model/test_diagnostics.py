import pytest

from tests.model.feed import Feed
from tests.support import ended, jsonl, span, started

ROOT = span("root", None, 0, 100)
IN_SECONDS = [
    started("a", trace="u") | {"timestampMs": 1_790_000_000},
    ended("a", trace="u") | {"timestampMs": 1_790_000_002},
]


@pytest.mark.parametrize(
    ("records", "code", "span_id", "line", "words"),
    [
        ([*span("a", "root"), started("a")], "duplicate_start", "a", 5, "started twice"),
        ([*span("a", "root"), ended("a")], "duplicate_end", "a", 5, "ended twice"),
        ([ended("a", 5), ended("a", 6), started("a")], "duplicate_end", "a", 4, "ended twice"),
        ([ended("a")], "end_without_start", "a", 3, "never started"),
        ([started("a", "root")], "span_left_open", "a", 3, "never ended"),
        (span("a", "gone"), "parent_missing", "a", 3, "gone"),
        (span("a", "a"), "cycle_detected", "a", 3, "its own parent"),
        (span("a", "root", 9, 2), "end_before_start", "a", 4, "7 ms before"),
        (span("a", "root", status="purple"), "unknown_status", "a", 4, "'purple'"),
        (["Loading model..."], "bad_line", None, 3, "JSON"),
        ([started("a") | {"type": "span_paused"}], "bad_line", None, 3, "span_paused"),
        ([started("a") | {"spanId": None}], "bad_line", None, 3, "span id"),
        (IN_SECONDS, "suspect_time", "a", 3, "seconds"),
    ],
)
def test_each_fault_has_a_code_a_place_and_a_sentence(shown, write, records, code, span_id, line, words):
    path = write(ROOT, records)
    (found,) = shown(path)["diagnostics"]
    assert (found["code"], found["spanId"], found["file"], found["line"]) == (code, span_id, str(path), line)
    assert words in found["message"]


def test_an_input_that_ends_inside_a_record(shown, write):
    report = shown(write(jsonl(ROOT, started("a"))[:-20]))
    assert [(found["code"], found["line"]) for found in report["diagnostics"]] == [("torn_line", 3)]
    assert list(report["spans"]) == ["root"]


def test_the_first_of_duplicates_wins(shown):
    again = [started("a", at=3, name="second", model="m"), ended("a", 99, "error")]
    a = shown(span("a", name="first"), again)["spans"]["a"]
    assert (a["name"], a["status"], a["durationMs"], a["model"]) == ("first", "ok", 10, None)


def test_an_end_that_waited_keeps_all_it_said(shown):
    end = ended("a", 5, "error", category="timeout", message="slow", inputTokens=7, note="late")
    a = shown(end, started("a", note="early", other=1))["spans"]["a"]
    assert (a["errorCategory"], a["errorMessage"], a["inputTokens"]) == ("timeout", "slow", 7)
    assert a["metadata"] == {"note": "late", "other": 1, "inputTokens": 7}


@pytest.mark.parametrize(
    ("code", "records"),
    [
        ("bad_line", lambda n: ["noise"]),
        ("span_left_open", lambda n: [started(f"s{n}")]),
        ("end_without_start", lambda n: [ended(f"s{n}")]),
        ("parent_missing", lambda n: span(f"s{n}", f"gone{n % 7}")),
        ("cycle_detected", lambda n: span(f"s{n}", f"s{n}")),
        ("duplicate_end", lambda n: [ended("root")]),
    ],
)
def test_beyond_a_thousand_of_a_code_they_are_only_counted(shown, code, records):
    report = shown(ROOT, *map(records, range(1200)))
    assert report["codes"] == [code] * 1000
    assert report["diagnosticCounts"] == {code: 1200}


def test_one_run_has_its_own_diagnostics_however_many_the_others_have(tracetui, write):
    path = write(ROOT, [ended("root")] * 1001, span("a", trace="u"), ended("a", trace="u"))
    counts = {run: tracetui("show", path, "--json", "--trace", run).json["diagnosticCounts"] for run in "tu"}
    assert counts == {"t": {"duplicate_end": 1001}, "u": {"duplicate_end": 1}}


def test_loose_ends_are_ordinary_while_events_keep_coming_and_clear(tmp_path):
    last = jsonl(ended("root", 20))
    with Feed(tmp_path / "t.jsonl", started("root"), span("leaf", "step"), ended("step", 15)) as feed:
        feed.send(last[:30])
        faults, waiting = feed.findings(settled=False)
        codes = {"span_left_open", "parent_missing", "end_without_start", "torn_line"}
        assert (set(faults.counts), set(waiting.counts)) == (set(), codes)
        assert "leaf is waiting for parent step." in [found.message for found in waiting.kept]
        assert set(feed.findings().faults.counts) == codes
        feed.send(last[30:] + jsonl(started("step", "root")))
        assert not feed.findings().faults.counts


def test_a_terminated_trace_waits_for_nothing(tmp_path):
    gone = {"type": "trace_terminated", "traceId": "t", "timestampMs": None, "reason": "SIGKILL"}
    with Feed(tmp_path / "t.jsonl", started("a"), started("b", trace="u"), gone) as feed:
        faults, waiting = feed.findings(settled=False)
        assert [found.message for found in faults.kept] == ["a started and never ended (SIGKILL)."]
        assert [found.span_id for found in waiting.kept] == ["b"]
