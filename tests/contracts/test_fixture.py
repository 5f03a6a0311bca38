"""The `agent_trace` fixture, in a test suite of its own with no set-up code."""

import re
import subprocess
import sys

from tests.contracts.test_manual import blocks

AGENT = """
from pydantic_ai import Agent
from pydantic_ai.models.test import TestModel

def run_agent(goal, tool="lookup_order"):
    agent = Agent(TestModel(), name="support")
    agent.tool_plain(name=tool)(lambda order="A1": "done")
    agent.run_sync(goal)
"""
MORE_TESTS = """
def test_another_sees_only_its_own_run(agent_trace):
    run_agent("Cancel order B2", "cancel")
    report = agent_trace.assert_contract({"run": {"require_all": ["cancel"], "forbid": ["lookup_order"]}})
    assert len(report.runs) == 1 and "Cancel order B2" in agent_trace.path.read_text()

def test_a_tracer_and_a_child_process_are_recorded(agent_trace):
    import subprocess, sys, tracetui
    with tracetui.Tracer().span("run", "here"):
        pass
    subprocess.run([sys.executable, "-c", "from shop import *; run_agent('Hello')"], check=True)
    report = agent_trace.check({"run": {"outcome": "clean"}})
    assert report and [run.name for run in report.runs] == ["here", "invoke_agent support"]

def test_that_fails(agent_trace):
    run_agent("Refund order C3", "refund")
    agent_trace.assert_contract({"run": {"forbid": ["refund"]}})
"""


def test_a_real_framework_is_recorded_and_each_test_judged_alone(tmp_path, tracetui):
    (tmp_path / "shop.py").write_text(AGENT)
    (tmp_path / "test_shop.py").write_text("from shop import run_agent\n" + blocks("python")[0] + MORE_TESTS)
    command = [sys.executable, "-m", "pytest", "-q", f"--basetemp={tmp_path / 'kept'}"]
    out = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "1 failed, 3 passed" in out, out
    assert re.search(r"(?s)refund \(\w+\) is forbidden.*└─", out), out
    path = re.search(r"tracetui (\S+run\.jsonl)", out)[1]
    assert "Refund order C3" in tracetui("show", path).out


def test_other_test_suites_load_nothing_but_the_plugin():
    code = "import sys, tracetui.pytest_plugin; print(*(m for m in sys.modules if 'tracetui.' in m))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "tracetui.pytest_plugin\n"
