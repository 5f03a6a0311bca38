"""One run as it is being looked at: its tree and timeline, and what has been worked out about it."""

import time
from dataclasses import dataclass

from tracetui.analysis.critical_path import CriticalPath, find_critical_path
from tracetui.analysis.query import Query
from tracetui.analysis.trace_analysis import TraceAnalysis, find_answers
from tracetui.explorer.finder import Finder
from tracetui.explorer.pane import Pane
from tracetui.explorer.work import Derived, Work
from tracetui.model.forest import Forest
from tracetui.model.loader import QUIET_SECONDS
from tracetui.model.span import Span
from tracetui.view import units
from tracetui.view.cursor import Row, TreeCursor
from tracetui.view.text import Line, clip, joined
from tracetui.view.time_axis import TimeAxis
from tracetui.view.tree_rows import RowRenderer, extent
from tracetui.view.visible_spans import VisibleSpans

# A run of up to this many spans is analysed within a frame or two, so even while loading.
_SMALL = 2000
_REMEMBERED_WHYS = 1000


@dataclass
class ViewOptions:
    """What the person has asked to see. It stays when they turn to another run."""

    query: Query | None = None
    is_draft: bool = False
    """Whether the query is still being typed. Filtering by it could take the cursor's span away."""
    only_matches: bool = False
    critical_path: bool = False


@dataclass(frozen=True)
class InputState:
    """How things stand outside the forest."""

    is_loading: bool
    is_quiet: bool
    alive_since_ms: float | None
    """Since when the producer is known to have been running, if it still is."""


class RunView(Pane):
    def __init__(self, work: Work, forest: Forest, index: int, lens: ViewOptions) -> None:
        super().__init__()
        self.forest, self.index, self.trace = forest, index, forest.traces[index]
        self.tree = TreeCursor(VisibleSpans(self.trace))
        self.axis = TimeAxis()
        self.finder = Finder(work, forest, self.trace)
        self.latest: Derived[TraceAnalysis] = Derived(work)
        self.path: Derived[CriticalPath] = Derived(work)
        self.analysis: TraceAnalysis | None = None
        """Those that are fit to show: a run that is half loaded has none."""
        self.is_settled = False
        self.is_ticking = False
        self.is_worth_analysing = False
        self.until_ms = 0.0
        self._lens = lens
        self._version = -1
        self._whys: dict[Span, str] = {}
        self._drawn: tuple[RowRenderer, list[Row]] | None = None

    @property
    def span(self) -> Span:
        return self.tree.cursor.span

    def keep(self, moment: InputState, *, awaited: bool) -> None:
        """Take in what has arrived, and start whatever work that calls for."""
        trace, lens = self.trace, self._lens
        awaited = awaited or lens.query is not None
        self.is_settled = moment.is_quiet or trace.id in self.forest.terminations
        self.is_worth_analysing = not moment.is_loading or len(trace.spans) <= _SMALL
        if self.is_worth_analysing or awaited:
            self.latest.keep(trace.version, lambda: find_answers(self.forest, trace), "Analysing" * awaited)
        else:
            self.latest.clear()
        analysis = self.latest.value
        is_fresh = analysis is not None and analysis.version == trace.version
        self.analysis = analysis if self.is_worth_analysing else None
        self.tree.outline = analysis.outline if analysis and is_fresh else None
        if lens.critical_path:
            self.path.keep(trace.version, lambda: find_critical_path(trace), "Finding the critical path")
        else:
            self.path.clear()
        self.finder.keep(lens.query, lens.only_matches and not lens.is_draft, analysis)
        self._keep_tree()
        self._keep_time(moment)

    def close(self) -> None:
        self.latest.pause()
        self.path.pause()
        self.finder.pause()

    def go_to(self, span: Span) -> None:
        if span not in self.tree.shape:
            self._lens.only_matches = False
            self.tree.reshape(VisibleSpans(self.trace))
        self.tree.go_to(span)

    def fit_span(self) -> bool:
        span = self.span
        if span.started_at_ms is not None:
            end = self.until_ms if span.status == "open" else span.ended_at_ms
            self.axis.fit(span.start, max(span.start, span.start if end is None else end))
        return span.started_at_ms is not None

    def zoom(self, factor: float) -> None:
        self.axis.zoom(factor, self.span.started_at_ms)

    def renderer(self, width: int, shape: VisibleSpans | None = None) -> RowRenderer:
        path = self.path.value
        return RowRenderer(
            self.forest,
            shape or self.tree.shape,
            self.analysis,
            self.axis,
            width,
            self.until_ms,
            path if path and path.basis else None,
            self.finder.matches.value or (),
            self.is_settled,
            grid_lines=shape is None,
            whys=self._whys,
        )

    def lines(self, width: int, height: int, focused: bool) -> list[Line]:
        modes = joined(self._modes(), ("   ", ""))
        self.height = max(height - 1 - bool(modes), 1)
        tree, renderer = self.tree, self.renderer(width)
        rows = tree.window(self.height)
        self._drawn = renderer, rows
        cursor = "cursor" if focused else "resting"
        lines = [
            renderer.line(row, folded=tree.is_folded(row), cursor=cursor * (row == tree.cursor))
            for row in rows
        ]
        lines += [renderer.blank()] * (self.height - len(lines))
        return [renderer.header(), *lines, *([[(" ", ""), *modes]] if modes else [])]

    def extent(self) -> tuple[float, float] | None:
        analysis, rows = self.latest.value, self._drawn[1] if self._drawn else []
        if not analysis or len(rows) < self.height or not analysis.outline.spans:
            return None
        total = len(analysis.outline.spans)
        first, last = (analysis.outline.position(row.span) % (total + 1) for row in (rows[0], rows[-1]))
        return None if first == 0 and last >= total - 1 else (first / total, (last + 1) / total)

    def move(self, steps: int) -> None:
        self.tree.move(steps)

    def scroll(self, steps: int) -> None:
        self.tree.scroll(steps)

    def page(self, direction: int) -> None:
        self.tree.page(direction)

    def go_first(self) -> None:
        self.tree.go_first()

    def go_last(self) -> None:
        self.tree.go_last()

    def click(self, x: int, y: int) -> bool:
        if not self._drawn or not 1 <= y <= len(self._drawn[1]):
            return False
        renderer, rows = self._drawn
        row = rows[y - 1]
        self.go_to(row.span)
        if not row.is_heading and abs(x - renderer.fold_mark_cell(row)) <= 1 and row.span.children:
            self.tree.toggle()
            return False
        return True

    def _keep_tree(self) -> None:
        pruned, tree = self.finder.pruned.value, self.tree
        wanted = pruned if pruned and pruned.moves == self.trace.moves else None
        if wanted and tree.shape is not wanted:
            tree.reshape(wanted)
        elif not wanted and type(tree.shape) is not VisibleSpans:
            tree.reshape(VisibleSpans(self.trace))
        elif self._version != self.trace.version:
            tree.refresh()
        self._version = self.trace.version
        if len(self._whys) > _REMEMBERED_WHYS:
            self._whys.clear()

    def _keep_time(self, moment: InputState) -> None:
        """Open spans have lasted until now only if the run's clock is ours, and it is still being written."""
        start_ms, latest_ms = extent(self.forest, self.trace, self.latest.value)
        now_ms = time.time() * 1000
        since_ms = moment.alive_since_ms or now_ms - QUIET_SECONDS * 1000
        self.is_ticking = (
            bool(self.trace.open_count) and not self.is_settled and since_ms <= latest_ms <= now_ms
        )
        self.until_ms = now_ms if self.is_ticking else latest_ms
        self.axis.cover(start_ms, self.until_ms)

    def _modes(self) -> list[Line]:
        modes: list[Line] = []
        if path := self.path.value:
            title = f"█ {path.title}" if path.basis else "No critical path: no root has a duration"
            modes.append([(title, "critical")])
        if query := self._lens.query:
            modes.append([("/ ", "accent bold"), (clip(query.text, 30), "match"), *self.match_count()])
            if self.finder.pruned.value:
                modes.append([("filtered", "accent")])
        if (magnification := self.axis.magnification) > 1.05:
            times = units.compact(magnification) if magnification >= 10 else f"{magnification:.2g}"
            modes.append([(f"zoom {times}×", "accent"), ("  Z fits the run", "faint")])
        return modes

    def match_count(self) -> Line:
        found = self.finder.matches.value
        if not found:
            return []
        count = f"{len(found.spans):,} {'match' if len(found.spans) == 1 else 'matches'}"
        return [(f"  {count}{'' if found.is_complete else ' so far'}", "muted")]
