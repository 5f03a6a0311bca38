"""The keys that take the cursor to a span of some sort."""

from collections.abc import Sequence
from typing import Literal

from tracetui.analysis.query import Query
from tracetui.analysis.trace_analysis import TraceAnalysis
from tracetui.model.span import Span
from tracetui.view.state.explorer_state import ExplorerState
from tracetui.view.state.open_run import OpenRun

Target = Literal["failure", "open span"]


def to_next(state: ExplorerState, target: Target, direction: int) -> None:
    def jump(run: OpenRun, analysis: TraceAnalysis) -> None:
        spans = analysis.landmarks.failures if target == "failure" else analysis.landmarks.open
        if spans:
            _visit(state, run, spans, analysis.outline.step(spans, run.span, direction), target)
        elif analysis.landmarks.open:
            state.say("No failure, but spans are open: o goes to them", "warning")
        else:
            _say_none(state, target)

    state.when_analysed(jump)


def to_attempt(state: ExplorerState, direction: int) -> None:
    """Through each chain from its first attempt to its fallback, wherever in the tree they are."""

    def jump(run: OpenRun, analysis: TraceAnalysis) -> None:
        if not analysis.landmarks.attempts:
            _say_none(state, "retry or fallback")
            return
        index = analysis.landmarks.attempt_index.get(run.span)
        if index is None:
            next_chain = analysis.landmarks.chain_starts[
                analysis.outline.step(analysis.landmarks.chain_starts, run.span, 1)
            ]
            index = analysis.landmarks.attempt_index[next_chain] - (direction > 0)
        _visit(
            state,
            run,
            analysis.landmarks.attempts,
            (index + direction) % len(analysis.landmarks.attempts),
            "retry step",
        )

    state.when_analysed(jump)


def to_match(state: ExplorerState, direction: int | None) -> None:
    """Without a direction, to the first."""

    def attempt() -> bool:
        run = state.run
        if not run:
            return True
        found, analysis = run.finder.matches.value, run.latest.value
        if not found or not analysis:
            return False
        if not found.spans:
            if found.is_complete:
                _say_none(state, "match")
            return found.is_complete
        index = analysis.outline.step(found.spans, run.span, direction) if direction else 0
        is_ahead = analysis.outline.position(found.spans[index]) > analysis.outline.position(run.span)
        if direction and not found.is_complete and is_ahead != (direction > 0):
            return False  # Wrapping around now would skip the matches that are still to be found.
        _visit(state, run, found.spans, index, "match")
        return True

    if state.options.query:
        state.deferred = attempt
    else:
        state.say("Search with / first")


class SpanSearch:
    """What the search box searches when the tree is on show."""

    def __init__(self, state: ExplorerState, *, then_filter: bool = False) -> None:
        self._state = state
        self._then_filter = then_filter
        self._former = state.options.query

    @property
    def search_query(self) -> Query | None:
        return self._state.options.query

    def search(self, query: Query | None) -> None:
        options = self._state.options
        options.query, options.is_draft = query, query is not self._former
        options.only_matches &= query is not None

    def accept(self) -> None:
        self._state.options.is_draft = False
        self._state.options.only_matches |= self._then_filter
        to_match(self._state, None)


def _visit(state: ExplorerState, run: OpenRun, spans: Sequence[Span], index: int, noun: str) -> None:
    run.go_to(spans[index])
    state.say(f"{noun} {index + 1:,} of {len(spans):,}")


def _say_none(state: ExplorerState, noun: str) -> None:
    others = "; t lists the others" * (len(state.feed.forest.traces) > 1)
    state.say(f"No {noun} in this run{' so far' if state.feed.is_loading else others}", "warning")
