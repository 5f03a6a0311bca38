import time

from tests.explorer.seat import aged
from tests.support import T0, append, ended, jsonl, span, started
from tracetui.model.assembler import PendingLimits


def test_it_waits_for_a_file_and_says_so(explore, tmp_path):
    path = tmp_path / "run.jsonl"
    seat = explore(path, size=(200, 45))
    assert f"Waiting for {path}" in seat.text and not seat.explorer.refusal
    append(path, "starting up")
    assert "Waiting for the first span" in seat.settle().text and not seat.explorer.refusal
    append(path, started("agent"))
    assert seat.settle().rows == ["agent"]


def test_an_old_file_without_spans_is_refused(explore, write):
    assert "trace0.jsonl" in explore(aged(write("name,age", "Ada,36"))).explorer.refusal


def test_it_turns_to_newer_runs_until_a_key_is_pressed(explore, write):
    path = write(span("a", start=100, end=110, trace="second"), span("a", trace="first"))
    seat = explore(path)
    assert seat.run_id == "second"
    append(path, started("a", at=200, trace="third"))
    assert seat.settle().run_id == "third"
    seat.press("j")
    append(path, started("a", at=300, trace="fourth"))
    assert seat.settle().run_id == "third"
    assert seat.press("f").run_id == "fourth"
    assert [seat.press(key).run_id for key in "[]]"] == ["third", "fourth", "second"]


def test_it_waits_for_the_run_that_was_asked_for(explore, write):
    path = write(span("a", trace="other"))
    seat = explore(path, trace_id="wan")
    assert "Waiting for a run whose id begins with wan" in seat.text
    append(path, span("a", trace="wanted"), span("a", start=50, end=60, trace="newer"))
    assert seat.settle().run_id == "wanted"


def test_arrivals_move_neither_the_cursor_nor_a_fold(explore, write):
    path = write(started("root"), span("b", "root", 50, 90), span("b1", "b", 51, 60), span("c", "late", 5, 6))
    seat = explore(path).press("j space j")
    append(path, span("a", "root", 1, 2), span("b2", "b", 61, 70), span("late", "root", 4, 9))
    assert (seat.settle().cursor, seat.rows) == ("c", ["root", "a", "late", "c", "b"])


def test_the_view_keeps_to_the_tail_until_the_cursor_moves(explore, write):
    path = write(started("root"), span("s0", "root"))
    seat = explore(path).press("G")
    append(path, *(span(f"s{n}", "root", n, n + 1) for n in range(1, 60)))
    assert seat.settle().cursor == seat.rows[-1] == "s59"
    seat.press("k")
    append(path, span("s60", "root", 60, 61))
    assert seat.settle().cursor == "s58"


def test_loose_ends_are_ordinary_until_the_file_falls_quiet(explore, write):
    path = write(jsonl(started("root"), span("child", "3f2a"), ended("early")) + b'{"type": "span_')
    seat = explore(path)
    codes = ("span_left_open", "parent_missing", "end_without_start", "torn_line")
    assert "waiting for parent 3f2a" in seat.text and "root has not ended yet" in seat.text
    assert not any(code in seat.text for code in codes)
    aged(path)
    assert all(code in seat.settle().text for code in codes)
    with open(path, "ab") as file:
        file.write(jsonl(ended("root", 20))[15:])
    assert "span_left_open" not in seat.settle().text and "root has not ended yet" not in seat.text


def test_a_terminated_run_is_settled_at_once(explore):
    gone = {"type": "trace_terminated", "traceId": "t", "timestampMs": T0 + 5, "reason": "exit code 3"}
    seat = explore(started("root"), gone)
    assert "span_left_open" in seat.text and "Open in root (exit code 3)" in seat.headline


def test_an_open_span_lasts_until_now_only_while_events_keep_coming(explore, write):
    now = time.time() * 1000 - T0
    path = write(started("root", at=now - 3000), span("child", "root", now - 2500, now - 2000))
    seat = explore(path)
    assert seat.explorer.run.until_ms >= T0 + now
    aged(path)
    assert "≥ 1.00s est." in seat.settle().line_with("root") and "last event" in seat.headline


def test_a_rerun_starts_over_and_says_so(explore, write):
    path = write(span("old"))
    seat = explore(path, size=(200, 45)).press("m s")
    path.write_bytes(jsonl(span("new", trace="u"), span("longer", "new", trace="u")))
    assert seat.settle().rows == ["new", "longer"]
    assert "started over" in seat.footer and seat.explorer.marked is None


def test_ends_that_arrive_live_are_bounded(explore, write):
    path = write(span("root"))
    seat = explore(path, limits=PendingLimits(most=2))
    append(path, *(ended(f"e{n}") for n in range(5)))
    assert "end_without_start  3" in seat.settle().text and "waiting for a start  2" in seat.text


def test_keys_are_answered_while_loading_and_a_jump_waits_for_its_answer(explore):
    children = [span(f"s{n}", "root", n, n + 1, "error" if n == 5 else "ok") for n in range(1, 9000)]
    seat = explore(started("root"), *children, settle=False)
    seat.explorer.feed.poll(seat.explorer.work)
    while not seat.explorer.run or len(seat.explorer.run.trace.spans) < 2500:
        seat.step()
    assert seat.press("j", settle=False).cursor == "s1"
    assert "loading" in seat.lines()[0] and "Still reading" in seat.headline
    assert "Analysing" in seat.press("e", settle=False).footer
    assert seat.settle().cursor == "s5" and "9,000 spans" in seat.lines()[0]


def test_a_rerun_is_watched_as_the_first_run_was(explore, write):
    path = write(span("a", trace="wanted"))
    asked, newest = explore(path, trace_id="wanted"), explore(path).press("j t /")
    path.write_bytes(b"")
    assert "It is empty so far" in newest.settle().text and not newest.explorer.prompt
    for at, trace in enumerate(["first", "wanted", "last"]):
        append(path, started("b", at=at, trace=trace))
        newest.settle()
    assert (asked.settle().run_id, newest.run_id) == ("wanted", "last")


def test_a_file_that_is_deleted_stays_on_show(explore, write):
    path = write(span("a"))
    seat = explore(path)
    path.unlink()
    assert "file is gone" in seat.settle().lines()[0] and seat.rows == ["a"]
