"""The list of sessions, and following one, in a home folder that is made for the purpose."""

import json
import os
import re
import statistics
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.bench import EMPTY_APP, TRACETUI, Figure, Traces, at_most
from benchmarks.session import Session
from tests.support import FIXTURES

_TRANSCRIPTS = FIXTURES / "transcripts"
_SESSIONS, _PROJECTS = 2000, 20
_RECORDED_IN = b"/home/dev/shop"


def sessions(traces: Traces) -> Iterator[Figure]:
    """`tracetui` alone with 2,000 sessions of 20 projects on disk, and a line appended to a sub-agent."""
    home = (traces.folder / "home").resolve()
    _fill(home)
    options = {
        "env": {"HOME": str(home), "CLAUDE_CONFIG_DIR": "", "CODEX_HOME": ""},
        "cwd": home / "project0",
    }
    empty, listed = [], []
    for _ in range(7):
        with Session([sys.executable, "-c", EMPTY_APP]) as session:
            empty.append(session.written_at(b"first rows") - session.began)
        with Session([TRACETUI], **options) as session:
            listed.append(session.written_at(b"Shop session") - session.began)
    floor, seconds = statistics.median(empty), statistics.median(listed)
    yield at_most(
        "first rows of 2,000 sessions", seconds / floor, 2, "×", f"{seconds:.2f} s against {floor:.2f} s"
    )
    yield at_most("appended line of a sub-agent on screen, median", _sub_agent_ms(home), 50, " ms")


def _fill(home: Path) -> None:
    claude = next((_TRANSCRIPTS / "claude-code-b").glob("projects/*/*.jsonl")).read_bytes()
    codex = min((_TRANSCRIPTS / "codex-b").rglob("*.jsonl")).read_bytes()
    for number in range(_SESSIONS):
        project = home / f"project{number // 2 % _PROJECTS}"
        if number % 2:
            path = home / f".codex/sessions/2027/01/{number % 28 + 1:02}/rollout-{number}.jsonl"
        else:
            path = home / ".claude/projects" / re.sub("[^A-Za-z0-9]", "-", str(project)) / f"{number}.jsonl"
        for folder in (project, path.parent):
            folder.mkdir(parents=True, exist_ok=True)
        path.write_bytes((codex if number % 2 else claude).replace(_RECORDED_IN, os.fsencode(project)))
        os.utime(path, (0, time.time() - 600 * (number + 1)))


def _sub_agent_ms(home: Path) -> float:
    source, times = _TRANSCRIPTS / "claude-code-killed", []
    for path in (path for path in source.rglob("*") if path.is_file()):
        (copy := home / "live" / path.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(path.read_bytes())
    helper = next((home / "live").rglob("agent-*.jsonl"))
    with Session([TRACETUI, next((home / "live").glob("*/*/*.jsonl"))]) as session:
        session.wait_until_idle()
        for number in range(9):
            call = {"type": "tool_use", "id": f"call{number}", "name": f"Probe{number}", "input": {}}
            message = {"id": f"reply{number}", "model": "model", "content": [call]}
            with helper.open("a") as file:
                file.write(json.dumps({"type": "assistant", "isSidechain": True, "message": message}) + "\n")
            began = time.perf_counter()
            times.append((session.written_at(call["name"].encode(), timeout=5) - began) * 1000)
            session.rest(0.31)
    return statistics.median(times)
