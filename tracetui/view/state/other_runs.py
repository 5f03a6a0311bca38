"""From the open run to others: its neighbours in time, and the clean runs to compare it with."""

from collections.abc import Sequence

from tracetui.analysis.search import Search
from tracetui.jobs import Job
from tracetui.model.forest import recency
from tracetui.model.trace import Trace
from tracetui.view.state.explorer_state import ExplorerState
from tracetui.view.state.scheduler import ONE_OFF

# Enough to tell what a good run always does from what it may do.
_MOST_COMPARED = 200


def step(state: ExplorerState, trace: Trace, direction: int, *, in_session: bool) -> None:
    """To the run that began next, wrapping around."""
    in_order = sorted(state.feed.forest.traces, key=recency)[::direction]
    at = in_order.index(trace)
    others = in_order[at + 1 :] + in_order[:at]
    session_id = state.analyses.of(trace).session_id if in_session else None
    state.scheduler.start(ONE_OFF, _open_first(state, others, session_id), lambda _: None, "Searching")


def _open_first(state: ExplorerState, others: Sequence[Trace], session_id: str | None) -> Job[None]:
    for trace in others if session_id else ():
        if state.analyses.of(trace).session_id == session_id:
            state.open_trace(trace)
            state.say(f"In session {session_id}")
            return
        yield
    search = state.run_filter and Search(state.feed.forest, state.run_filter)
    for trace in others:
        if not search or (yield from search.matches_run(state.analyses.of(trace))):
            state.open_trace(trace)
            if search:
                state.say(f"Among the runs with {search.query.text}")
            return
        yield
    state.say("No other run matches the filter; t shows it" if search else "This is the only run", "warning")


def clean_runs_like(state: ExplorerState, trace: Trace) -> Job[list[Trace]]:
    """The latest others of its name."""
    found: list[Trace] = []
    for other in sorted(state.feed.forest.traces, key=recency, reverse=True):
        if other is not trace and other.name == trace.name and len(found) < _MOST_COMPARED:
            analysis = state.analyses.of(other)
            yield from analysis.prepare("ending")
            found += [other] * (analysis.ending.outcome == "clean")
    return found
