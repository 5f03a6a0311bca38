"""Logs without span ids, spans in other dresses, and replies that come in pages."""

import json

import pytest

from tests.support import T0, jsonl, span


def line(event, at, **keys):
    return {"event": event, "ts": T0 + at, "run_id": "r", **keys}


def rows(report):
    return [(found["name"], found["status"], found["durationMs"]) for found in report["spans"].values()]


def page(meta, span_id="a"):
    return {"data": [{"trace_id": "t", "span_id": span_id, "name": "x", "status": "ok"}], "meta": meta}


def test_an_end_is_paired_only_with_the_one_start_that_it_can_mean(shown):
    starts = [line("tool_start", at, tool=tool) for at, tool in enumerate("abb")]
    report = shown(*starts, line("tool_error", 5, tool="a"), line("tool_end", 6, tool="b"))
    assert rows(report) == [("a", "error", 5), ("b", "open", None), ("b", "open", None), ("b", "ok", None)]
    assert report["spans"]["step-1"]["metadata"]["pairingInferred"] is True


def test_a_name_may_repeat_the_phase_and_a_later_line_may_lack_a_time(shown):
    stages = [line(f"stage_{word}", at, stage=f"PLAN_{word}") for at, word in enumerate(["start", "end"])]
    report = shown(*stages, {"event": "note", "run_id": "r"})
    assert (rows(report), report["codes"]) == ([("PLAN", "ok", 1), ("note", "unknown", None)], [])


@pytest.mark.parametrize(
    ("last", "outcome"),
    [
        ({"status": "ok"}, "recovered"),
        ({"success": False}, "failed"),
        ({"tool": "b", "ok": True}, "degraded"),
    ],
)
def test_steps_are_siblings_for_outcome_and_retries(shown, last, outcome):
    call = {"tool": "a", "args": {"q": 1}, "latency_ms": 5}
    (run,) = shown(call | {"ts": T0 + 5, "error": "slow"}, call | {"ts": T0 + 20} | last)["traces"]
    assert (run["outcome"], run["wallMs"]) == (outcome, 20)


def test_log_lines_among_spans_are_bad_lines_shown_as_one(write, tracetui):
    logged = {"level": "info", "event": "ready", "ts": T0}
    out = tracetui("show", write(jsonl(logged, span("a"), logged, logged))).out
    assert (out.count("bad_line"), "3 times" in out, "1 span" in out) == (1, True, True)


def test_a_span_without_a_trace_id_joins_the_run_of_a_later_parent(shown):
    chain = [{"span_id": id_, "parent_id": parent, "name": id_} for id_, parent in ("cb", "ba")]
    (run,) = shown(*chain, {"trace_id": "t", "span_id": "a", "name": "a"})["traces"]
    assert (run["traceId"], [found["depth"] for found in run["spans"]]) == ("t", [0, 1, 2])


def test_a_parent_of_0_is_a_parent_if_there_is_such_a_span(shown):
    spans = [
        {"trace_id": "t", "span_id": id_, "parent_id": up, "name": "x"} for id_, up in ((1, 0), (0, None))
    ]
    assert shown(*spans)["spans"]["1"]["parentSpanId"] == "0"


@pytest.mark.parametrize(
    ("first", "last"),
    [({"cursor": "c"}, {}), ({"page": 1, "totalPages": 2}, {"page": 2, "totalPages": 2})],
)
def test_a_missing_page_fails_check_until_it_is_given(write, tracetui, first, last):
    one, two = (
        write(jsonl(page(first)), name="1.json"),
        write(jsonl(page(last) | {"data": []}), name="2.json"),
    )
    contract = write(b"run:\n  status: ok\n", name="contract.yaml")
    assert tracetui("check", contract, one).status == 1
    assert tracetui("check", contract, one, two).status == 0


def test_a_search_that_returns_some_of_its_hits_is_partial(shown):
    hits = {"total": {"value": 9}, "hits": [{"_source": page({})["data"][0]}]}
    assert shown({"took": 1, "hits": hits})["codes"] == ["partial_input"]


def test_commands_in_text_are_calls_where_results_have_return_codes(shown):
    said = [("user", "go"), ("assistant", "```bash\nls\n```"), ("tool", "<returncode>2</returncode>")]
    report = shown({"messages": [{"role": role, "content": content} for role, content in said]})
    assert ("bash", "error", None) in rows(report)


def test_a_trajectory_may_give_its_steps_in_the_words_of_a_chat(shown):
    step = {"message": {"role": "agent", "content": "hm"}, "tool_calls": [{"id": "c", "name": "grep"}]}
    report = shown({"schema_version": "1.5", "session_id": "s", "agent": {}, "steps": [step]})
    assert report["spans"]["c"]["name"] == "grep"


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ({"data": None, "errors": [{"code": 404, "msg": "trace not found"}]}, "trace not found"),
        ({"name": "Song", "duration_ms": 200}, "keys name, duration_ms, and no time"),
        ({"data": [], "meta": {}}, "empty list or page"),
    ],
)
def test_a_refusal_says_what_the_record_is(write, tracetui, record, cause):
    assert cause in tracetui("list", write(jsonl(record))).err


def test_a_trace_id_may_be_given_as_its_vendor_shows_it(write, tracetui):
    assert tracetui("show", write(jsonl(span("a", trace="ab12"))), "--trace", "tr-AB12").status == 0


def test_an_exported_request_stays_under_4_mib(write, tracetui):
    path = write(jsonl(*(span(f"s{number}", note="x" * 900_000) for number in range(6))))
    requests = tracetui("export", path, "--to", "otlp").out.splitlines()
    assert max(map(len, requests)) < 4 * 2**20
    assert sum(len(json.loads(r)["resourceSpans"][0]["scopeSpans"][0]["spans"]) for r in requests) == 6


@pytest.mark.parametrize("blank", [float("nan"), "n/a", "", 0])
def test_an_empty_cell_for_the_error_is_no_failure(shown, blank):
    assert rows(shown(line("search", 0, error=blank))) == [("search", "ok", None)]


def test_a_missing_page_is_reported_when_other_json_follows_it_in_a_folder(write, tracetui):
    write(jsonl({"version": 1}), name="settings.json")
    folder = write(jsonl(page({"cursor": "c"})), name="page.json").parent
    assert "partial_input" in tracetui("show", folder).out
