"""The spans of one run that match a query, kept up as the run grows."""

from dataclasses import dataclass, field

from tracetui.analysis.query import Query
from tracetui.analysis.search import Search
from tracetui.analysis.trace_analysis import TraceAnalysis
from tracetui.jobs import Job, chunks
from tracetui.model.forest import Forest
from tracetui.model.span import Span
from tracetui.model.trace import Trace
from tracetui.view.state.scheduler import Derived, Scheduler
from tracetui.view.visible_spans import FilteredSpans, filter_spans


@dataclass(eq=False)
class Matches:
    spans: list[Span] = field(default_factory=list)
    """In display order."""
    members: set[int] = field(default_factory=set)
    is_complete: bool = False

    def __contains__(self, span: object) -> bool:
        return isinstance(span, Span) and span.number in self.members


class MatchFinder:
    def __init__(self, scheduler: Scheduler, forest: Forest, trace: Trace) -> None:
        self.query: Query | None = None
        self.matches: Derived[Matches] = Derived(scheduler)
        self.filtered: Derived[FilteredSpans] = Derived(scheduler)
        self._forest, self._trace = forest, trace

    def keep(self, query: Query | None, only_matches: bool, analysis: TraceAnalysis | None) -> None:
        if query is not self.query:
            self.query = query
            self.matches.clear()
            self.filtered.clear()
        if query and analysis:
            self.matches.keep(analysis.version, lambda: self._find(query, analysis), "Searching")
        found = self.matches.value
        if not (query and only_matches) or (found and found.is_complete and not found.spans):
            self.filtered.clear()
        elif found and found.is_complete:
            self.filtered.keep(found, lambda: filter_spans(self._trace, found.spans), "Filtering")

    def pause(self) -> None:
        self.matches.pause()
        self.filtered.pause()

    def _find(self, query: Query, analysis: TraceAnalysis) -> Job[Matches]:
        found, search, spans = Matches(), Search(self._forest, query), analysis.outline.spans
        if self.matches.basis is None:
            self.matches.value = found  # The first matches can be visited while the rest are sought.
        for chunk in chunks(spans):
            some = yield from search.among(self._trace, chunk)
            found.spans += some
            found.members.update(span.number for span in some)
            yield
        found.is_complete = True
        return found
