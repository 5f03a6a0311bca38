"""That Textual's events reach the explorer, and its lines reach Textual."""

import asyncio
import shutil

import pytest
from textual import events

from tests.explorer.seat import Seat, aged
from tests.support import SAMPLES, append, span
from tracetui.tui.app import ExplorerApp
from tracetui.view.text import plain

RESEARCH = SAMPLES / "research_agent.jsonl"


def app_on(path, scheme="dark"):
    return ExplorerApp(Seat(path).settle().explorer, scheme)


def drive(app, scenario):
    async def run():
        async with app.run_test(size=(120, 36)) as pilot:
            await scenario(pilot)

    asyncio.run(run())


async def until(pilot, holds):
    async with asyncio.timeout(30):
        while not holds():
            await pilot.pause(0.01)


def shows(app, text):
    return lambda: any(text in plain(line) for line in app.canvas.lines)


def test_keys_clicks_and_the_wheel_reach_the_explorer():
    app = app_on(RESEARCH)

    async def scenario(pilot):
        await pilot.press("down", "j", "space")
        await until(pilot, shows(app, "gather_sources  [+10 ×2]"))
        await pilot.click(offset=(12, 4))
        assert app.explorer.run.span.id == "plan"
        await pilot.press("tab", "tab")
        assert app.explorer.focus is app.explorer.panel
        app.post_message(events.MouseScrollDown(None, 5, 5, 0, 0, 0, False, False, True))
        await until(pilot, lambda: app.explorer.focus is app.explorer.run)

    drive(app, scenario)


def test_pasted_text_goes_into_the_prompt_as_text():
    app = app_on(RESEARCH)

    async def scenario(pilot):
        await pilot.press("/")
        app.post_message(events.Paste("cached\x1b[b]"))
        await until(pilot, shows(app, "/ cached [b]"))

    drive(app, scenario)


def test_the_palette_runs_a_command_and_keeps_its_keys_to_itself():
    app = app_on(RESEARCH)

    async def scenario(pilot):
        await pilot.press("ctrl+p", *"copy the span")
        await until(pilot, lambda: app.screen.query_one("CommandList").option_count == 1)
        await pilot.press("enter")
        await until(pilot, lambda: '"spanId": "agent"' in app.clipboard)
        assert not app.explorer.lens.critical_path

    drive(app, scenario)


def test_what_is_appended_shows_and_a_resize_is_followed(write):
    path = write(span("root"))
    app = app_on(path)

    async def scenario(pilot):
        append(path, *(span(f"late{n}", "root") for n in range(20_000)))
        await until(pilot, shows(app, "20,001 spans"))
        await pilot.resize_terminal(60, 20)
        await until(pilot, lambda: len(app.canvas.lines) == 20 and "q quit" in plain(app.canvas.lines[-1]))

    drive(app, scenario)


@pytest.mark.parametrize(
    ("sample", "scheme", "size", "pressed"),
    [
        ("research_agent", "dark", (160, 45), "r"),
        ("killed_run", "light", (80, 24), "O"),
        ("flat_records", "dark", (80, 24), "s"),
    ],
    ids=["retries", "crash", "statistics"],
)
def test_looks(snap_compare, tmp_path, monkeypatch, sample, scheme, size, pressed):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tracetui.view.units.clock", lambda _: "")
    aged(shutil.copy(SAMPLES / f"{sample}.jsonl", tmp_path))
    app = app_on(f"{sample}.jsonl", scheme)

    async def press(pilot):
        await pilot.press(pressed)
        await until(pilot, lambda: not app.explorer.work.tasks and app.explorer.signature() == app._drawn)

    assert snap_compare(app, terminal_size=size, run_before=press)
