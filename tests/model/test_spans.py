import pytest

from tests.support import T0, ended, span, started


@pytest.mark.parametrize(
    ("word", "status"),
    [("SUCCESS", "ok"), (" Failed", "error"), ("canceled", "cancelled"), ("UNSET", "ok"), (None, "unknown")],
)
def test_status_words(shown, word, status):
    report = shown(span("a", status=word))
    assert (report["spans"]["a"]["status"], report["codes"]) == (status, [])


@pytest.mark.parametrize(
    ("word", "kind"), [("llm", "model"), ("Agent", "run"), ("TOOL", "tool"), ("Parser", "Parser")]
)
def test_kind_words(shown, word, kind):
    assert shown(span("a", kind=word))["spans"]["a"]["kind"] == kind


def test_a_failed_child_leaves_its_parent_ok_and_lies_where_it_is(shown):
    spans = shown(span("root"), span("late", "root", 50, 60, "error"))["spans"]
    assert (spans["root"]["status"], spans["root"]["durationMs"]) == ("ok", 10)
    assert spans["late"]["startedAtMs"] == T0 + 50


def test_spans_without_times_come_last_in_file_order(shown):
    untimed = [event | {"timestampMs": None} for name in "zy" for event in span(name, "root")]
    spans = shown(span("root"), untimed, span("timed", "root"))["spans"]
    assert list(spans) == ["root", "timed", "z", "y"]
    assert (spans["z"]["startedAtMs"], spans["z"]["durationMs"]) == (None, None)


def test_an_odd_value_costs_only_itself(shown):
    a = shown(span("a", kind="model", inputTokens="n/a", outputTokens="12", costUsd=[1], attempt=-1))
    assert [a["spans"]["a"][key] for key in ("inputTokens", "outputTokens", "costUsd")] == [None, 12, None]


def test_the_end_overrides_what_the_start_said(shown):
    a = shown(started("a", model="asked", inputTokens=1), ended("a", 5, model="got", inputTokens=2))
    assert (a["spans"]["a"]["model"], a["spans"]["a"]["inputTokens"]) == ("got", 2)


def test_the_earliest_first_output_counts_in_any_order(shown):
    moment = {"type": "span_event", "traceId": "t", "spanId": "a", "name": "first_output"}
    a = shown(moment | {"timestampMs": T0 + 7}, span("a"), moment | {"timestampMs": T0 + 4})["spans"]["a"]
    assert a["firstOutputMs"] == 4
    assert [event["timestampMs"] for event in a["events"]] == [T0 + 4, T0 + 7]
