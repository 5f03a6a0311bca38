"""The table of runs."""

from collections.abc import Hashable

from tracetui.analysis.query import Query
from tracetui.analysis.search import Search
from tracetui.analysis.summary import Summary
from tracetui.jobs import Job
from tracetui.model.trace import Trace
from tracetui.tui.keys import key
from tracetui.tui.widgets.table import Table
from tracetui.view import units
from tracetui.view.palette import OUTCOME_ROLES
from tracetui.view.tables import RUN_COLUMNS
from tracetui.view.text import Line, clip


class RunsTable(Table[Summary]):
    BINDINGS = [key("enter", "open_run", footer="open")]
    columns, first_sorted_by = RUN_COLUMNS, "Started"
    search_query: Query | None = None

    def open(self) -> None:
        self.start_at(self.state.run and self.state.run.trace.id)

    def search(self, query: Query | None) -> None:
        self.search_query = query
        self.restart()

    def accept(self) -> None:
        self.action_first()

    def identity(self, item: Summary) -> Hashable:
        return item.trace_id

    def basis(self) -> object:
        return self.state.feed.forest.version

    def heading(self) -> Line:
        total = units.counted(len(self.state.feed.forest.traces), "run")
        if not self.search_query:
            return [(total, "bold")]
        query = clip(self.search_query.text, 40)
        return [(f"{self.row_count:,} of {total}", "bold"), (" / ", "faint"), (query, "accent")]

    async def action_open_run(self) -> None:
        if self.chosen:
            self.state.open_trace(self.state.feed.forest.by_id[self.chosen.trace_id])
            await self.run_action("screen.show_tree")

    def find(self, into: list[Summary]) -> Job[None]:
        query = self.search_query
        searches: dict[tuple[str, ...], Search] = {}
        for trace in self.state.feed.forest.traces[::-1]:
            analysis = self.state.analyses.of(trace)
            yield from analysis.prepare("summary")
            if not query or (yield from self._matches(query, trace, analysis.summary, searches)):
                into.append(analysis.summary)
            yield

    def _matches(
        self, query: Query, trace: Trace, summary: Summary, searches: dict[tuple[str, ...], Search]
    ) -> Job[bool]:
        """A word may be found in the run's own row. The other terms have to hold of one of its spans."""
        row = f"{summary.trace_id}\n{summary.name}\n{summary.status}\n{summary.outcome}".lower()
        rest = query._replace(words=[word for word in query.words if word not in row])
        if not (rest.words or rest.tests or rest.pairs):
            return True
        if not OUTCOME_ROLES.keys().isdisjoint(rest.words):
            return False
        if (words := tuple(rest.words)) not in searches:
            searches[words] = Search(self.state.feed.forest, rest)
        return bool((yield from searches[words].among(trace, trace.spans)))
