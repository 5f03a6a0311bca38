"""The table of runs."""

from collections.abc import Hashable

from tracetui.analysis.query import Query
from tracetui.analysis.search import Search
from tracetui.analysis.summary import Summary, summarise
from tracetui.explorer.table import Table
from tracetui.explorer.work import Work
from tracetui.jobs import Job, part_of
from tracetui.model.forest import Forest
from tracetui.model.trace import Trace
from tracetui.view import units
from tracetui.view.tables import OUTCOME_ROLES, RUN_COLUMNS
from tracetui.view.text import Line, clip


class RunsTable(Table[Summary]):
    hints = (("enter", "open"), ("esc", "back"), ("/", "search"), ("←→", "sort"), ("space", "reverse"))

    def __init__(self, work: Work, forest: Forest) -> None:
        super().__init__(work, RUN_COLUMNS, next(each for each in RUN_COLUMNS if each.title == "Started"))
        self.query: Query | None = None
        self._forest = forest
        self._summaries: dict[Trace, tuple[int, Summary]] = {}
        self._searches: dict[tuple[str, ...], Search] = {}

    def search(self, query: Query | None) -> None:
        self.query = query
        self.restart()

    def accept(self) -> None:
        self.go_first()

    def identity(self, item: Summary) -> Hashable:
        return item.trace_id

    def basis(self) -> object:
        return self._forest.version

    def title(self) -> Line:
        total = units.counted(len(self._forest.traces), "run")
        if not self.query:
            return [(total, "")]
        return [(f"{len(self):,} of {total}", ""), (" / ", "faint"), (clip(self.query.text, 40), "accent")]

    def find(self, into: list[Summary]) -> Job[None]:
        traces, query, searches = self._forest.traces, self.query, self._searches
        total = len(traces)
        searches.clear()
        for done, index in enumerate(reversed(range(total))):
            trace, shares = traces[index], (done / total, (done + 1) / total)
            version, summary = self._summaries.get(trace, (-1, None))
            if summary is None or version != trace.version:
                version = trace.version
                summary = yield from part_of(summarise(self._forest, trace), *shares)
                self._summaries[trace] = version, summary
            if not query or (yield from part_of(self._matches(query, trace, summary), *shares)):
                into.append(summary)
            yield shares[1]

    def _matches(self, query: Query, trace: Trace, summary: Summary) -> Job[bool]:
        """A word may be found in the run's own row. The other terms have to hold of one of its spans."""
        row = f"{summary.trace_id}\n{summary.name}\n{summary.status}\n{summary.outcome}".lower()
        rest = query._replace(words=[word for word in query.words if word not in row])
        if not (rest.words or rest.tests or rest.pairs):
            return True
        if not OUTCOME_ROLES.keys().isdisjoint(rest.words):
            return False
        if (words := tuple(rest.words)) not in self._searches:
            self._searches[words] = Search(self._forest, rest)
        return bool((yield from self._searches[words].among(trace, trace.spans)))
