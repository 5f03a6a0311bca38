import pytest

from tests.support import SAMPLES, append, span

RESEARCH = SAMPLES / "research_agent.jsonl"


def test_search_goes_to_the_first_match_and_steps_through_the_rest(explore):
    ui = explore(RESEARCH).press("G").search("kind:model dur>1s")
    assert ui.cursor == "compare" and "2 matches" in ui.text
    assert [ui.press(key).cursor for key in "nnN"] == ["report", "compare", "report"]


def test_the_filter_keeps_matches_and_their_ancestors(explore):
    ui = explore(RESEARCH).search("endpoint=/v2/quote").press("F")
    assert ui.rows == ["agent", "gather", "quote", "api1", "api2"]
    assert len(ui.press("F").rows) == 18
    assert len(ui.press("F escape").rows) == 18 and "matches" not in ui.text


def test_a_new_query_keeps_the_filter(explore):
    ui = explore(RESEARCH).press("F").type("name:plan").press("enter")
    assert ui.rows == ["agent", "plan"]
    assert (ui.search("name:write").cursor, ui.rows) == ("report", ["agent", "report"])


def test_a_jump_lifts_the_filter_that_hides_its_target(explore):
    assert explore(RESEARCH).search("name:plan").press("F e").cursor == "api1"


def test_the_filter_takes_in_what_arrives(explore, write):
    path = write(span("root"), span("hit1", "root"), span("miss", "root"))
    ui = explore(path).search("hit").press("F")
    append(path, span("hit2", "miss"))
    assert ui.settle().rows == ["root", "hit1", "miss", "hit2"]


@pytest.mark.parametrize(("typed", "hint"), [("dur>", "as in dur>500ms"), ('"rate', "quote is still open")])
def test_half_a_query_gets_a_hint_and_changes_nothing(explore, typed, hint):
    ui = explore(RESEARCH).search("fetch").press("F")
    before = ui.lines()[:-1]
    ui.press("/").type(typed).press("enter")
    assert hint in ui.footer and ui.lines()[:-1] == before


def test_the_search_box_edits_and_escape_brings_back_the_former_query(explore):
    ui = explore(RESEARCH).search("plan").press("/").type("xq fech").press("left left t home delete")
    assert "/ q fetch" in ui.footer and ui.app.is_running
    assert ui.press("end ctrl+w backspace").state.options.query.text == "q"
    assert ui.press("escape").state.options.query.text == "plan"


def test_a_search_without_a_match_says_so(explore):
    ui = explore(RESEARCH).search("zebra")
    assert "No match" in ui.headline and len(ui.press("F").rows) == 18


@pytest.mark.parametrize(("pressed", "label"), [("/ z", "Searching"), ("c", "critical"), ("s", "Measuring")])
def test_a_scan_says_that_it_is_under_way_and_can_be_cancelled(explore, pressed, label):
    ui = explore(span("root", end=9999), *(span(f"s{n}", "root", n, n + 1) for n in range(5000)))
    assert label in ui.press(pressed, settle=False).headline
    ui.press("escape", settle=False)
    assert not ui.state.scheduler.awaited()


@pytest.mark.parametrize(
    ("sample", "title"),
    [("research_agent.jsonl", "█ critical path"), ("flat_records.jsonl", "(inferred)")],
)
def test_the_critical_path_says_what_it_rests_on(explore, sample, title):
    ui = explore(SAMPLES / sample)
    assert title in ui.press("c").text and title not in ui.press("c").text


def test_an_open_run_has_no_critical_path(explore):
    assert "No critical path" in explore(SAMPLES / "killed_run.jsonl").press("c").text


@pytest.mark.parametrize("size", [(160, 45), (80, 24)])
@pytest.mark.parametrize(
    ("sample", "key", "hint", "answer"),
    [
        ("flat_records.jsonl", "e", "e error", "triage failed   ✗ last: issue_refund failed"),
        ("research_agent.jsonl", "r", "r retry", "attempt 1 of 2 · recovered by cached_quote"),
        ("killed_run.jsonl", "o", "o open", "Open in load_fixtures (killed by SIGKILL)"),
        ("research_agent.jsonl", "s", "s stats", "Most time    write_report  1.74s"),
        ("research_agent.jsonl", "s", "s stats", "Most tokens  rerank_passages  5,516"),
    ],
)
def test_each_question_takes_one_key_that_the_footer_names(explore, size, sample, key, hint, answer):
    ui = explore(SAMPLES / sample, size=size)
    assert hint in ui.footer or (key, size) == ("s", (80, 24))
    assert answer in ui.press(key).text


def test_a_filter_that_was_cancelled_does_not_come_back(explore):
    assert len(explore(RESEARCH).press("F escape").search("name:plan").rows) == 18


def test_a_fold_leaves_no_gap_in_the_critical_path(explore):
    ui = explore(span("root", end=100), span("child", "root", 10, 90)).press("c")
    assert "───" in ui.line_with("root") and "───" not in ui.press("space").line_with("root")
