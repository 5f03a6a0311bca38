"""Runs that several test modules share."""

from tests.support import SAMPLES, span

CONTRACT = SAMPLES / "coding_agent.contract.yaml"
PASSING = SAMPLES / "coding_agent_pass.jsonl"
NO_SEARCH = SAMPLES / "coding_agent_no_search.jsonl"
ANY = "run: {max_depth: 32}"


def agent(*children, trace="t", status="ok", name="agent"):
    """A root `a` over children that are names, or (name, status), one after another."""
    events = span("a", None, 0, 1000, status, name=name, kind="run", trace=trace)
    for index, child in enumerate(children):
        child_name, child_status = (child, "ok") if isinstance(child, str) else child
        start = 10 + 20 * index
        events += span(f"c{index}", "a", start, start + 10, child_status, name=child_name, trace=trace)
    return events


def attempts(count, *, declared=False, trace="t", kind="tool", last="ok"):
    """A root over `count` attempts at one call, of which all but the last fail."""
    events = agent(trace=trace)
    for number in range(1, count + 1):
        said = {"attempt": number} if declared else {}
        status = last if number == count else "error"
        start = 20 * number
        events += span(
            f"x{number}", "a", start, start + 10, status, name="fetch", kind=kind, trace=trace, **said
        )
    return events


def flat(span_id, parent=None, *, name=None, run="t", status="ok", **rest):
    ids = {"run_id": run, "span_id": span_id, "parent_id": parent}
    return {**ids, "name": span_id if name is None else name, "kind": "tool", "status": status, **rest}
