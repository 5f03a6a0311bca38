import pytest
from textual import events

from tests.support import SAMPLES, span
from tests.tui.driver import mouse

TREE = [
    span("root", None, 0, 100, kind="run"),
    span("a", "root", 1, 40),
    span("a1", "a", 2, 10, "error", category="boom"),
    span("a2", "a", 11, 30),
    span("a2x", "a2", 12, None),
    span("b", "root", 50, 90, "error"),
    span("lost", "gone", 5, 6),
]
ALL = ["root", "a", "a1", "a2", "a2x", "b", "lost"]


@pytest.mark.parametrize(
    ("pressed", "cursor", "rows"),
    [
        ("", "root", ALL),
        ("up", "root", ALL),
        ("j down", "a1", ALL),
        ("G", "lost", ALL),
        ("G j", "lost", ALL),
        ("G k", "b", ALL),
        ("G g", "root", ALL),
        ("pagedown", "lost", ALL),
        ("pagedown pageup", "root", ALL),
        ("j left", "a", ["root", "a", "b", "lost"]),
        ("j h h", "root", ["root", "a", "b", "lost"]),
        ("j h j", "b", ["root", "a", "b", "lost"]),
        ("j h right", "a", ALL),
        ("j h l l", "a1", ALL),
        ("space", "root", ["root", "lost"]),
        ("space space", "root", ALL),
        ("j j 1", "a", ["root", "a", "b", "lost"]),
        ("2", "root", ["root", "a", "a1", "a2", "b", "lost"]),
        ("1 0", "root", ALL),
        ("e", "a1", ALL),
        ("e e", "b", ALL),
        ("e e e", "a1", ALL),
        ("E", "b", ALL),
        ("1 e", "a1", ["root", "a", "a1", "a2", "b", "lost"]),
        ("space o", "a2x", ALL),
        ("O", "a2x", ALL),
        ("? e", "a1", ALL),
    ],
)
def test_keys(explore, pressed, cursor, rows):
    ui = explore(*TREE).press(pressed)
    assert (ui.cursor, ui.rows) == (cursor, rows)


def test_a_folded_row_counts_what_it_hides(explore):
    assert "✓ a  [+3 ✗1 ○1]" in explore(*TREE).press("j space").text


@pytest.mark.parametrize(("key", "said"), [("e", "No failure"), ("o", "No open span"), ("r", "No retry")])
def test_a_jump_says_when_there_is_nowhere_to_go(explore, key, said):
    ui = explore(span("only")).press(key)
    assert said in ui.headline and ui.cursor == "only"


def test_retry_keys_walk_the_chain_through_to_its_fallback(explore):
    ui = explore(SAMPLES / "research_agent.jsonl")
    assert [ui.press("r").cursor for _ in range(4)] == ["api1", "api2", "cache", "api1"]
    assert [ui.press("g R").cursor, ui.press("R").cursor] == ["cache", "api2"]


def test_attempts_under_different_parents_are_visited_in_turn(explore):
    ui = explore(
        span("agent", None, 0, 100, kind="run"),
        *(span(f"step{n}", "agent", n * 10, n * 10 + 9, kind="decision") for n in (1, 2)),
        span("first", "step1", 11, 15, "error", name="fetch"),
        span("second", "step2", 21, 25, name="fetch"),
    )
    assert [ui.press("1 r").cursor, ui.press("r").cursor] == ["first", "second"]
    assert "↻ 2/2 inferred" in ui.text


@pytest.mark.parametrize("parent_of", [lambda n: f"s{n - 1}", lambda _: "s0"], ids=["deep", "wide"])
def test_a_hundred_thousand_spans_open_and_scroll(explore, parent_of):
    ui = explore(
        span("s0", None, 0, 10**6), *(span(f"s{n}", parent_of(n), n, 10**6) for n in range(1, 100_000))
    )
    assert ui.press("pagedown j").cursor == f"s{len(ui.rows)}"
    assert ui.press("G k").cursor == "s99998"
    assert "s99999" in ui.text
    assert ui.press("g space").rows == ["s0"]
    assert "[+100k]" in ui.text


def test_zoom_fit_and_pan(explore):
    ui = explore(span("root", None, 0, 8000), span("short", "root", 4000, 4010))
    axis = ui.state.run.axis

    def window(pressed):
        ui.press(pressed)
        return tuple(round(edge - axis.origin) for edge in axis.window)

    assert window("+") == (0, 4000)
    assert window(">") == (1000, 5000)
    assert window("< <") == (0, 4000)
    assert window("j z") == (4000, 4010)
    assert "zoom" in ui.text and ui.line_with("short").count("█") > 50
    assert window("Z") == window("-") == (0, 8000)


def test_mouse(explore):
    ui = explore(*TREE)
    assert ui.click("a2x").cursor == "a2x"
    assert ui.click("▾ ✓ a ").rows == ["root", "a", "b", "lost"]
    assert "e error" in ui.footer and ui.click("e error").cursor == "a1"
    assert ui.click("✗ b", double=True).app.explorer.page is not None
    assert ui.press("escape").click("lost is waiting", double=True).cursor == "lost"


def test_the_wheel_scrolls_the_pane_beneath_it(explore):
    ui = explore(span("root", None, 0, 999), *(span(f"s{n}", "root", n, n + 1) for n in range(1, 99)))
    ui.send(mouse(events.MouseScrollDown, 10, 10))
    assert ui.rows[0] == ui.cursor == "s3"
