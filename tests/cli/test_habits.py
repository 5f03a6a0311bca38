"""Help, slips of the finger, and what a shell does with the command."""

import shlex
import shutil
import sys

import pytest

from tests.support import SAMPLES, span

pytest.importorskip("termios")
from tests.terminal import Terminal


def test_help_is_a_command(tracetui):
    assert tracetui("help").out == tracetui("--help").out
    assert tracetui("help", "show").out == tracetui("show", "--help").out


def test_a_slip_gets_a_suggestion(tracetui, write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(span("s"), name="long.jsonl")
    assert "Did you mean `tracetui show`?" in tracetui("shwo", "long.jsonl").err
    assert "Did you mean long.jsonl?" in tracetui("show", "lnog.jsonl").err
    write(span("in_a_file"), name="shwo")
    assert "in_a_file" in tracetui("shwo").out


@pytest.fixture
def bash(tmp_path):
    if not shutil.which("bash"):
        pytest.skip("needs bash")
    shutil.copy(SAMPLES / "research_agent.jsonl", tmp_path / "statue.jsonl")
    (command := tmp_path / "tracetui").write_text(
        f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m tracetui "$@"'
    )
    command.chmod(0o755)
    with Terminal(
        ["bash", "--norc", "-i"], cwd=tmp_path, env={"HOME": str(tmp_path), "PS1": "$ "}
    ) as terminal:
        terminal.send('PATH=$PWD:$PATH; eval "$(tracetui completion bash)"; echo "rea"dy\r')
        terminal.wait_for("ready")
        yield terminal


def test_bash_completes_commands_options_and_files(bash):
    for typed, completed in [
        ("sho", "show"),
        ("statu", "statue.jsonl"),
        ("show stat", "show statue.jsonl"),
        ("show --mark", "show --markdown"),
        ("statue.jsonl --theme l", "statue.jsonl --theme light"),
        ("--cont", "--contract"),
    ]:
        bash.send(f"\x15tracetui {typed}\t")
        bash.wait_for(f"$ tracetui {completed}")
    bash.send("\x15tracetui sta\t\t\t")
    bash.wait_for(lambda text: "stats" in text and "statue.jsonl" in text)


@pytest.mark.parametrize("line", ["tracetui statue.jsonl", "(cat statue.jsonl; sleep 8) | tracetui"])
def test_ctrl_z_gives_the_shell_back_and_fg_the_explorer(bash, line):
    bash.send(line + "\r")
    bash.wait_for("write_report")
    bash.send("\x1a")
    bash.wait_for("Stopped")
    assert bash.written.rfind(b"\x1b[?1049l") > bash.written.rfind(b"\x1b[?1049h")
    bash.send("clear; fg\r")
    bash.wait_for(lambda text: "write_report" in text and "Stopped" not in text)
    bash.send("s")
    bash.wait_for("Statistics")
    bash.send("q")
