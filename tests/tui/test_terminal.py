"""The real command in a real pseudo-terminal."""

import base64
import gzip
import re
import signal
import subprocess
import sys

import pytest

from tests.support import SAMPLES, jsonl, span, started
from tests.tui.driver import aged

pytest.importorskip("termios")
from tests.terminal import TRACETUI, Terminal

RESEARCH = SAMPLES / "research_agent.jsonl"
WRITER = """
import sys, time
from tracetui import Tracer
tracer = Tracer(sys.argv[1])
with tracer.span("run", "agent"):
    with tracer.span("tool", "finished_step"):
        pass
    with tracer.span("tool", "in_flight"):
        time.sleep(600)
"""
BREAKS = """
import sys
from tracetui.cli.main import main
from tracetui.tui.widgets import {module}
def broken(*args, **options):
    confidential = "pass" + "word"
    raise RuntimeError("a bug")
{module}.{name} = broken
main()
"""


@pytest.mark.parametrize("ending", ["q", "\x03", signal.SIGTERM, signal.SIGHUP], ids=str)
def test_the_terminal_is_restored_and_nothing_is_left_behind(tmp_path, write, ending):
    path = write(gzip.compress(RESEARCH.read_bytes()), name="run.jsonl.gz")
    with Terminal([*TRACETUI, path], env={"TMPDIR": str(tmp_path)}) as terminal:
        terminal.wait_for("write_report")
        terminal.send(ending) if isinstance(ending, str) else terminal.process.send_signal(ending)
        assert terminal.wait_exit() == 0
        assert terminal.is_restored()
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("module", "name"), [("runs_table", "RunsTable.open"), ("timeline", "Timeline.lines")]
)
def test_an_internal_error_restores_the_terminal_and_prints_no_values(write, module, name):
    script = write(BREAKS.format(module=module, name=name).encode(), name="breaks.py")
    with Terminal([sys.executable, script, "-"], stdin=subprocess.PIPE) as terminal:
        terminal.wait_for("Waiting")
        if module == "runs_table":
            terminal.send("t")
        else:
            terminal.process.stdin.write(jsonl(span("s")))
            terminal.process.stdin.flush()
        assert terminal.wait_exit() == 1
        assert terminal.is_restored()
    assert b"a bug" in terminal.written and b"password" not in terminal.written


def test_data_comes_from_the_pipe_and_keys_from_the_terminal():
    with Terminal(TRACETUI, stdin=subprocess.PIPE) as terminal:
        terminal.wait_for("Waiting for the first span in standard input")
        terminal.process.stdin.write(jsonl(started("quiet"), started("question", "quiet")))
        terminal.process.stdin.flush()
        terminal.wait_for("In progress 2")
        terminal.process.stdin.close()
        terminal.wait_for("span_left_open")
        terminal.send("/question\r")
        terminal.wait_for("match 1 of 1")
        terminal.send("q")
        assert terminal.wait_exit() == 0


def test_a_writer_that_is_killed_leaves_its_spans_open(tmp_path):
    path = tmp_path / "run.jsonl"
    with Terminal([*TRACETUI, path]) as terminal:
        terminal.wait_for("Waiting for")
        writer = subprocess.Popen([sys.executable, "-c", WRITER, path])
        try:
            terminal.wait_for("In progress 2")
        finally:
            writer.kill()
            writer.wait()
        aged(path)
        terminal.wait_for("in_flight started and never ended")
        terminal.wait_for(lambda text: "■ in_flight" in text and "✓ finished_step" in text)


def test_a_file_that_is_no_trace_gets_one_sentence(write):
    with Terminal([*TRACETUI, aged(write("name,age", "Ada,36"))]) as terminal:
        assert terminal.wait_exit() == 2
        assert terminal.written.startswith(b"tracetui: ") and terminal.written.count(b"\n") == 1


def test_escape_sequences_in_a_trace_never_reach_the_terminal(write):
    nasty = "\x1b]0;owned\x07\x9b2J\u202e[/oops]"
    path = write(
        span("s", name=nasty, kind=nasty, trace=nasty, status="error", category=nasty, **{nasty: nasty})
    )
    with Terminal([*TRACETUI, path], 160, 45) as terminal:
        for key, shown in (("", "[/oops]"), ("s", "Most time"), ("t", "Headline"), ("\r\r", "esc back")):
            terminal.send(key)
            terminal.wait_for(shown)
        assert not re.search("\x1b]0;owned|owned\x07|\x9b|\u202e", terminal.written.decode(errors="ignore"))


def test_the_mouse_selects_text_and_drags_a_border_and_a_scroll_bar(write):
    path = write(
        span("root", end=999, note="pick me"), *(span(f"s{n}", "root", n, n + 1) for n in range(500))
    )
    with Terminal([*TRACETUI, path], 120, 36) as terminal:

        def where(text):
            return next(
                (line.index(text), y) for y, line in enumerate(terminal.screen.display) if text in line
            )

        def drag(x, y, to_x, to_y):
            for code, at_x, at_y, end in ((0, x, y, "M"), (32, to_x, to_y, "M"), (0, to_x, to_y, "m")):
                terminal.send(f"\x1b[<{code};{at_x + 1};{at_y + 1}{end}")
                while data := terminal.receive(0.3):
                    terminal.show(data)

        terminal.wait_for(lambda text: "pick me" in text and "q quit" in text)
        x, y = where("pick me")
        drag(x, y, x + 6, y)
        terminal.wait_for(lambda _: b"\x1b]52;c;" + base64.b64encode(b"pick me") in terminal.written)
        top = where("╭─")[1]
        drag(60, top, 60, top - 4)
        terminal.wait_for(lambda _: terminal.screen.display[top - 4].startswith("╭─"))
        drag(119, 2, 119, 30)
        terminal.wait_for("s499")


def test_no_color_means_none_and_the_cursor_still_shows():
    with Terminal([*TRACETUI, RESEARCH], env={"NO_COLOR": "1"}) as terminal:
        terminal.wait_for("q quit")
        cells = [cell for row in terminal.screen.buffer.values() for cell in row.values()]
        assert {(cell.fg, cell.bg) for cell in cells} == {("default", "default")}
        assert terminal.screen.buffer[3][5].reverse


def test_without_a_terminal_it_prints_as_show_does(tracetui):
    assert tracetui(RESEARCH) == tracetui("show", RESEARCH)


def test_a_closed_pipe_ends_a_command_quietly(write):
    path = write(*(span(f"s{n}") for n in range(5000)))
    process = subprocess.Popen([*TRACETUI, "show", path], stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    process.stdout.readline()
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == (b"", 0)
