"""Runs the examples of the manual as they are written."""

import os
import re
import shlex
import sys
from pathlib import Path

import pytest

from tests.recording.support import run
from tests.support import ROOT

MANUAL = (ROOT / "docs" / "recording.md").read_text(encoding="utf-8")
EXAMPLES = re.findall(r"```python\n(.*?)```\n(?:\n```sh\n(.*?)```)?", MANUAL, re.DOTALL)
CHILDREN = [["plan", "search"], ["fetch"] * 3, ["chat"], ["search"]]


@pytest.mark.parametrize(("example", "children"), list(zip(EXAMPLES, CHILDREN, strict=True)))
def test_example(example, children, tmp_path, shown, monkeypatch):
    source, command = example
    (tmp_path / "agent.py").write_text(source)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    result = run(shlex.split(command or "python agent.py"), cwd=tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    report = shown(tmp_path / "run.jsonl")
    tree = [(span["depth"], span["name"], span["status"]) for span in report["spans"].values()]
    assert tree == [(0, "agent", "ok"), *((1, name, "ok") for name in children)]
    assert report["codes"] == []
