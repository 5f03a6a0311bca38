"""Judging and comparing as the explorer does: before the run is over, and a slice at a time."""

import pytest

from tests.contracts.runs import ANY, agent
from tests.support import T0, append, ended, span, started
from tracetui.contracts.judge import judge
from tracetui.contracts.loading import load_contract
from tracetui.diff.compare import compare_runs
from tracetui.jobs import finish
from tracetui.model.assembler import PendingLimits
from tracetui.model.loader import Loader, load
from tracetui.sources.inputs import Inputs
from tracetui.view.differences import difference_lines
from tracetui.view.text import plain

RULES = """
    run: {required_root: agent, status: ok}
    children: {agent: {require_all: [plan], forbid: [rm]}, plan: {require_any: [search]}}
    descendants: {plan: {require_all: [read]}}
"""


@pytest.fixture
def pending(contract, write):
    """Whether each broken rule is only pending."""

    def pending(*records, settled=False):
        with load([str(write(*records))]) as loader:
            job = judge(
                load_contract(contract(RULES)), loader.forest, loader.forest.traces[0], settled=settled
            )
            return {violation.rule: violation.pending for violation in finish(job).violations}

    return pending


def test_what_an_open_span_lacks_is_pending_until_the_input_is_settled(pending):
    rules = ["integrity.no_open_spans", "run.status", "children.require_all"]
    running = started("agent")
    terminated = {"type": "trace_terminated", "traceId": "t", "timestampMs": T0, "reason": "killed"}
    assert pending(running) == dict.fromkeys(rules, True)
    assert pending(running, settled=True) == pending(running, terminated) == dict.fromkeys(rules, False)


def test_what_cannot_be_undone_fails_at_once(pending):
    found = pending(started("agent"), span("plan", "agent"), started("rm", "agent"))
    assert [rule for rule in found if not found[rule]] == [
        "children.forbid",
        "children.require_any",
        "descendants.require_all",
    ]


def test_descendants_are_pending_while_one_is_open(pending):
    assert pending(agent("plan"), started("search", "c0"))["descendants.require_all"]


def test_children_that_are_written_before_their_root_are_pending(pending):
    found = pending(span("search", "plan"), ended("late"))
    assert len(found) == 5 and all(found.values())


def test_an_end_that_waited_too_long_fails_its_run(contract, write):
    path = write(agent())
    with Loader(Inputs([str(path)], wake=lambda: None), PendingLimits(most=0)) as loader:
        finish(loader.catch_up())
        append(path, ended("x"))
        finish(loader.catch_up())
        job = judge(load_contract(contract(ANY)), loader.forest, loader.forest.traces[0], settled=False)
        assert [(v.span_id, v.pending) for v in finish(job).violations] == [("x", False)]


def test_jobs_pause_often_and_survive_a_growing_trace(contract, write):
    path = write(started("agent"), *(span(f"s{n}", "agent", n, n + 1, name="plan") for n in range(5000)))
    with Loader(Inputs([str(path)], wake=lambda: None)) as loader:
        finish(loader.catch_up())
        forest, (trace,) = loader.forest, loader.forest.traces
        jobs = (
            judge(load_contract(contract(RULES)), forest, trace, settled=False),
            compare_runs(forest, trace, trace),
        )
        for name, job in zip("jc", jobs, strict=True):
            pauses = 0
            for pauses, _ in enumerate(job, 1):
                new = f"{name}{pauses}"
                append(path, span(new, "agent", -pauses), span(new + "-orphan", f"{name}{pauses + 1}"))
                finish(loader.catch_up())
            assert pauses >= 5


def test_two_runs_are_compared_whatever_their_roots_are_called(write):
    with load([str(write(agent("plan"), agent("plan", "rm", trace="u", name="agent2")))]) as loader:
        comparison = finish(compare_runs(loader.forest, *loader.forest.traces))
    heading, root, child = map(plain, difference_lines(comparison))
    assert heading == "DIFFERENT agent  2 differences"
    assert root.startswith("  ~ agent2  root agent → agent2") and child.startswith("  + └─ rm   new")
