"""The keys that take the cursor to a span of some sort."""

from collections.abc import Sequence
from typing import Literal

from tracetui.analysis.query import Query
from tracetui.analysis.trace_analysis import TraceAnalysis
from tracetui.explorer.explorer import Explorer
from tracetui.explorer.run import RunView
from tracetui.model.span import Span

Target = Literal["failure", "open span"]


def to_next(explorer: Explorer, target: Target, direction: int) -> None:
    def jump(run: RunView, analysis: TraceAnalysis) -> None:
        spans = analysis.failures if target == "failure" else analysis.open
        if spans:
            _visit(explorer, run, spans, analysis.outline.step(spans, run.span, direction), target)
        elif analysis.open:
            explorer.say("No failure, but spans are open: o goes to them", "warning")
        else:
            _say_none(explorer, target)

    explorer.when_answered(jump)


def to_attempt(explorer: Explorer, direction: int) -> None:
    """Through each chain from its first attempt to its fallback, wherever in the tree they are."""

    def jump(run: RunView, analysis: TraceAnalysis) -> None:
        if not analysis.attempts:
            _say_none(explorer, "retry or fallback")
            return
        index = analysis.attempt_index.get(run.span)
        if index is None:
            next_chain = analysis.chain_starts[analysis.outline.step(analysis.chain_starts, run.span, 1)]
            index = analysis.attempt_index[next_chain] - (direction > 0)
        _visit(explorer, run, analysis.attempts, (index + direction) % len(analysis.attempts), "retry step")

    explorer.when_answered(jump)


def to_match(explorer: Explorer, direction: int | None) -> None:
    """Without a direction, to the first."""

    def attempt() -> bool:
        run = explorer.run
        if not run:
            return True
        found, analysis = run.finder.matches.value, run.latest.value
        if not found or not analysis:
            return False
        if not found.spans:
            if found.is_complete:
                _say_none(explorer, "match")
            return found.is_complete
        index = analysis.outline.step(found.spans, run.span, direction) if direction else 0
        is_ahead = analysis.outline.position(found.spans[index]) > analysis.outline.position(run.span)
        if direction and not found.is_complete and is_ahead != (direction > 0):
            return False  # Wrapping around now would skip the matches that are still to be found.
        _visit(explorer, run, found.spans, index, "match")
        return True

    if explorer.lens.query:
        explorer.deferred = attempt
    else:
        explorer.say("Search with / first")


class SpanSearch:
    """What the prompt searches when the tree is on show."""

    def __init__(self, explorer: Explorer, *, then_filter: bool = False) -> None:
        self._explorer = explorer
        self._then_filter = then_filter
        self._former = explorer.lens.query

    @property
    def query(self) -> Query | None:
        return self._explorer.lens.query

    def search(self, query: Query | None) -> None:
        lens = self._explorer.lens
        lens.query, lens.is_draft = query, query is not self._former
        lens.only_matches &= query is not None

    def accept(self) -> None:
        self._explorer.lens.is_draft = False
        self._explorer.lens.only_matches |= self._then_filter
        to_match(self._explorer, None)


def _visit(explorer: Explorer, run: RunView, spans: Sequence[Span], index: int, noun: str) -> None:
    run.go_to(spans[index])
    explorer.say(f"{noun} {index + 1:,} of {len(spans):,}")


def _say_none(explorer: Explorer, noun: str) -> None:
    others = "; t lists the others" * (len(explorer.feed.forest.traces) > 1)
    explorer.say(f"No {noun} in this run{' so far' if explorer.feed.is_loading else others}", "warning")
