import json
import re
from types import SimpleNamespace

import pytest

from tests.explorer.seat import aged
from tests.support import ROOT, SAMPLES, append, ended, span, started
from tracetui.contracts.loading import load_contract
from tracetui.explorer import keys
from tracetui.explorer.help import spelled
from tracetui.model.diagnostics import CODES

RESEARCH, FLAT = SAMPLES / "research_agent.jsonl", SAMPLES / "flat_records.jsonl"


def tickets(seat):
    return [int(number) for number in re.findall(r"│  ticket-(\d+)", seat.text)]


def test_the_table_of_runs_sorts_and_opens(explore):
    seat = explore(FLAT).press("t")
    assert tickets(seat) == [103, 102, 101]
    assert "✗ failed" in seat.line_with("103") and "× recovered" in seat.line_with("102")
    assert tickets(seat.press("right")) == [102, 101, 103]
    assert tickets(seat.press("space")) == [103, 101, 102]
    assert tickets(seat.click("Outcome")) == [101, 103, 102]
    assert seat.press("j j enter").run_id == "ticket-102"
    assert seat.press("t enter").run_id == "ticket-102"


@pytest.mark.parametrize(
    ("query", "found"),
    [("recovered", [102]), ("101", [101]), ("status:error", [103, 102]), ("failed order=A-5562", [103])],
)
def test_the_table_of_runs_is_searched_by_row_and_by_span(explore, query, found):
    seat = explore(FLAT).press("t").search(query)
    assert tickets(seat) == found
    assert tickets(seat.press("escape")) == [103, 102, 101]


def test_the_table_of_runs_keeps_its_cursor_as_runs_arrive(explore, write):
    path = write(span("a", trace="one"), span("a", start=20, end=30, trace="two"))
    seat = explore(path).press("t j")
    append(path, started("a", at=40, trace="three"))
    assert "○ incomplete" in seat.settle().line_with("three")
    assert seat.press("enter").run_id == "one"


def test_statistics_lead_to_the_slowest_and_the_costliest_span(explore):
    seat = explore(RESEARCH)
    assert seat.press("s enter").cursor == "report"
    assert seat.press("s right enter").cursor == "rerank"


def test_statistics_cover_this_run_or_all(explore):
    seat = explore(FLAT).press("s")
    assert "draft_reply" not in seat.text
    assert seat.press("a").line_with("lookup_order").split()[1:6] == ["lookup_order", "tool", "4", "1", "1"]


def test_details_follow_the_cursor_and_open_in_full(explore):
    seat = explore(RESEARCH).press("j")
    assert "first output 210ms" in seat.text and "1,180 in, 164 out" in seat.text
    assert "▎ 4. Compare, then write a short report." in seat.press("enter").text
    assert "│     TimeoutError: no answer within 800 ms" in seat.press("escape e enter").text


def test_a_huge_value_shows_its_size_and_opens_in_full(explore):
    seat = explore(span("big", body="line\n" * 40_000 + "the very end"))
    assert "200.0 kB" in seat.text and "the very end" not in seat.text
    assert "the very end" in seat.press("enter G").text


def test_the_panel_has_every_diagnostic_of_the_damaged_sample(explore, write):
    seat = explore(aged(write((SAMPLES / "damaged.jsonl").read_bytes())))
    assert {entry.group.title for entry in seat.explorer.panel.entries} == set(CODES)
    assert seat.press("d j j enter").cursor == "rerank"
    assert "bad_line" in seat.press("d G").text
    assert "No span" in seat.press("enter").footer


def test_on_a_small_screen_the_lower_panes_share_one_place(explore):
    seat = explore(SAMPLES / "killed_run.jsonl", size=(80, 24))
    assert "d Diagnostics 4" in seat.text and "span_left_open" not in seat.text
    assert "span_left_open" in seat.press("d").text
    assert "span_left_open" in seat.press("d tab tab").text
    assert "span_left_open" not in seat.press("tab").text


def test_violations_are_pending_while_a_span_is_open_and_lead_to_it(explore, write):
    contract = load_contract(write(b"children:\n  plan:\n    require_all: [search]\n", name="c.yaml"))
    path = write(started("agent"), started("plan", "agent"))
    seat = explore(path, contract=contract)
    assert "Contract pending" in seat.text and "contract broken" not in seat.text
    append(path, span("plan", "agent")[1:])
    assert "Contract ✗ 1" in seat.settle().text and "missing child search" in seat.headline
    assert seat.press("d enter").cursor == "plan"


def test_a_run_is_compared_with_the_marked_one(explore):
    seat = explore(FLAT)
    assert "Mark one run" in seat.press("D").footer
    assert "issue_refund" in seat.press("] m [ D").line_with("refund")
    assert "From the marked run ticket-101 to ticket-103" in seat.text


def test_copying(explore):
    seat = explore(RESEARCH).press("e y")
    copied = json.loads(seat.explorer.clipboard)
    assert (copied["spanId"], copied["metadata"]["endpoint"]) == ("api1", "/v2/quote")
    lines = seat.press("h Y").explorer.clipboard.splitlines()
    assert len(lines) == 4 and "get_quote" in lines[0] and "cached_quote" in lines[3]


def test_a_command_shows_its_output_and_quitting_asks_while_it_runs(explore, tmp_path):
    printed = [f"\x1b[32mstep {n}\x1b[0m" for n in range(40)]
    command = SimpleNamespace(
        title="python agent.py", state="running", is_running=True, output=lambda: printed
    )
    seat = explore(tmp_path / "run.jsonl", child=command)
    assert "step 39 " in seat.text and "step 0 " not in seat.text
    assert "step 0 " in seat.press("shift+tab g").text
    assert "Stop it and quit?" in seat.press("q").footer
    assert not seat.press("n").explorer.wants_exit
    assert seat.press("q y").explorer.wants_exit


def test_help_and_the_manual_name_every_key(explore):
    page, manual = explore(RESEARCH).press("?").text, (ROOT / "docs" / "explorer.md").read_text()
    for key in (key for section in keys.SECTIONS.values() for key in section if key.names not in "2345678"):
        assert key.does in page or key.names.isdigit()
        assert f"`{spelled(key.names).split()[0]}`" in manual


def test_the_page_of_details_keeps_up_and_steps_through_spans(explore, write):
    path = write(started("root"), started("call", "root"))
    seat = explore(path).press("enter right")
    assert seat.cursor == "call" and "○ open" in seat.line_with("tool")
    append(path, ended("call", 9, "error", message="the reason why"))
    assert "│ the reason why" in seat.settle().text


def test_the_page_of_details_is_searched_as_text(explore):
    seat = explore(
        span("s", body="\n".join(f"{'Needle' if n in (300, 700) else 'hay'} {n}" for n in range(999)))
    )
    assert "Needle 300" in seat.press("enter").search("needle").text
    assert "Needle 700" in seat.press("n").text and "Needle 300" in seat.press("n").text
    assert "no match" in seat.search("pin").text


def test_statistics_name_the_open_span_that_they_leave_out(explore):
    seat = explore(SAMPLES / "killed_run.jsonl").press("s y")
    assert "4 open spans, such as load_fixtures  ≥ 2." in seat.text
    assert seat.explorer.clipboard is None


def test_the_cursor_passes_over_a_record_of_many_megabytes_without_reading_it(explore):
    seat = explore(span("a"), span("big", start=1, body="x" * 3_000_000), span("c", start=2))
    assert "Reading" in seat.press("j", settle=False).footer and "duration 9ms" in seat.text
    assert "Reading" not in seat.press("j", settle=False).footer
    assert "3.0 MB" in seat.press("k").text
