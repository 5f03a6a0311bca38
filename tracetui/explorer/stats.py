"""The table of operations, with the two steps that cost the most above it."""

from collections.abc import Hashable, Sequence

from tracetui.analysis.stats import OperationStats, Tally, find_stats
from tracetui.explorer.run import RunView
from tracetui.explorer.table import Table
from tracetui.explorer.work import Work
from tracetui.jobs import STEP, Job, in_steps
from tracetui.model.span import Span
from tracetui.model.trace import Trace
from tracetui.view import units
from tracetui.view.tables import STATS_COLUMNS
from tracetui.view.text import Line, clip


class StatsTable(Table[OperationStats]):
    def __init__(self, work: Work, run: RunView) -> None:
        super().__init__(
            work, STATS_COLUMNS, next(each for each in STATS_COLUMNS if each.title == "Self time")
        )
        self._run, self._forest, self._trace = run, run.forest, run.trace
        self._all_runs = False
        self._tallies: dict[Hashable, Tally] = {}
        self._preamble: list[Line] = []

    @property
    def hints(self) -> tuple[tuple[str, str], ...]:  # type: ignore[override]
        return (
            ("enter", "costliest span" if self._is_by_usage() else "slowest span"),
            ("esc", "back"),
            ("←→", "sort"),
            ("a", "this run" if self._all_runs else "all runs"),
            ("space", "reverse"),
        )

    def extreme(self) -> tuple[Trace, Span] | None:
        """The span that adds most to the chosen row, by the measure that the table is sorted on."""
        tally = self.chosen and self._tallies.get(self.identity(self.chosen))
        return (tally.costliest if self._is_by_usage() else tally.slowest) if tally else None

    def identity(self, item: OperationStats) -> Hashable:
        return item.kind, item.label, item.model

    def basis(self) -> object:
        return self._forest.version if self._all_runs else self._trace.version

    def title(self) -> Line:
        runs = units.counted(len(self._forest.traces), "run")
        scope = f"all {runs}" if self._all_runs else clip(self._trace.name, 60)
        return [("Statistics", ""), (" · ", "faint"), (scope, "")]

    def preamble(self) -> list[Line]:
        return self._preamble if self.is_complete else []

    def press(self, key: str) -> bool:
        if key == "a":
            self._all_runs = not self._all_runs
            self.restart()
        return key == "a" or super().press(key)

    def find(self, into: list[OperationStats]) -> Job[None]:
        found = yield from find_stats(self._forest.traces if self._all_runs else [self._trace])
        tallies: dict[Hashable, Tally] = {}
        time, tokens, open_counts = _Leader(), _Leader(), []

        def add(some: Sequence[Tally]) -> None:
            open_counts.append(sum(tally.stats.open for tally in some))
            for tally in some:
                tallies[self.identity(tally.stats)] = tally
                into.append(tally.stats)
                time.offer(tally.stats, tally.stats.self_ms)
                tokens.offer(tally.stats, tally.stats.tokens)

        yield from in_steps(found, add)
        self._tallies = tallies
        self._preamble = [
            time.line("Most time", f"{units.duration(time.most)} self time", "No span has a duration"),
            tokens.line("Most tokens", f"{units.compact(tokens.most)} tokens", "No span reports tokens"),
            self._untimed(sum(open_counts)) if any(open_counts) else [],
        ]

    def _untimed(self, count: int) -> Line:
        """Open spans enter no statistic, though one of them may well have taken longest."""
        line: Line = [(f" {'Not counted':<13}{units.counted(count, 'open span')}", "muted")]
        leaves = self._run.analysis.open_leaves[:STEP] if self._run.analysis and not self._all_runs else []
        if leaves and (longest := min(leaves)).started_at_ms is not None:
            lasted = units.estimate(self._run.until_ms - longest.start)
            line += [(", such as ", "muted"), (clip(longest.label, 40), "bold"), (f"  {lasted}", "open")]
        return line

    def _is_by_usage(self) -> bool:
        return self.sorted_by.title in ("Tokens", "Cost")


class _Leader:
    def __init__(self) -> None:
        self.stats: OperationStats | None = None
        self.most = self.total = 0.0

    def offer(self, stats: OperationStats, amount: float | None) -> None:
        self.total += amount or 0
        if amount and amount > self.most:
            self.stats, self.most = stats, amount

    def line(self, title: str, amount: str, otherwise: str) -> Line:
        if not self.stats:
            return [(f" {title:<13}", "muted"), (otherwise, "faint")]
        calls = units.counted(self.stats.count, "span")
        rest = f" in {calls}, {self.most / self.total:.0%} of the total"
        return [
            (f" {title:<13}", "muted"),
            (clip(self.stats.label, 40), "bold"),
            (f"  {amount}", ""),
            (rest, "muted"),
        ]
