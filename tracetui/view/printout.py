"""A run as plain lines: what `show` prints and `Y` copies."""

from collections.abc import Iterator

from tracetui.analysis.critical_path import CriticalPath
from tracetui.analysis.headline import headline
from tracetui.analysis.trace_analysis import TraceAnalysis
from tracetui.jobs import finish
from tracetui.model.content import content_of
from tracetui.model.diagnostics import Diagnostics
from tracetui.model.forest import Forest
from tracetui.model.span import Span
from tracetui.model.trace import Trace
from tracetui.view.cursor import Row
from tracetui.view.details import Details, title_of
from tracetui.view.run_header import headline_line, totals
from tracetui.view.text import Line, clean, clip, joined
from tracetui.view.time_axis import TimeAxis
from tracetui.view.tree_rows import RowRenderer, extent
from tracetui.view.visible_spans import VisibleSpans, filter_spans


class Printout:
    def __init__(
        self,
        forest: Forest,
        trace: Trace,
        analysis: TraceAnalysis,
        width: int,
        path: CriticalPath | None = None,
        matches: list[Span] | None = None,
    ) -> None:
        """With `matches`, only they and their ancestors get rows."""
        self._forest, self._trace, self._analysis, self._path = forest, trace, analysis, path
        self._matches = matches
        pruned = finish(filter_spans(trace, matches)) if matches else None
        self._spans = pruned.spans if pruned else analysis.outline.spans
        start_ms, until_ms = extent(forest, trace, analysis)
        axis = TimeAxis()
        axis.cover(start_ms, until_ms)
        drawn_path = path if path and path.basis else None
        self._renderer = RowRenderer(
            forest,
            pruned or VisibleSpans(trace),
            analysis,
            axis,
            width,
            until_ms,
            drawn_path,
            set(matches or ()),
        )

    def lines(self) -> Iterator[Line]:
        trace, renderer = self._trace, self._renderer
        title: Line = [(" " + clip(trace.name, 80), "bold"), ("  " + clip(trace.id, 64), "muted")]
        yield joined([title, *totals(trace, self._analysis, renderer.until_ms)], ("  ", ""))
        yield [(" ", ""), *headline_line(headline(self._forest, trace, self._analysis))]
        if self._path:
            yield [
                (
                    " █ " + self._path.title if self._path.basis else " No critical path: no root has ended",
                    "critical",
                )
            ]
        yield renderer.header()
        for span in self._spans:
            row = Row(span, self._analysis.outline.depth(span))
            if renderer.shape.needs_heading(span):
                yield renderer.line(row._replace(is_heading=True))
            yield renderer.line(row)

    def detail_lines(self) -> Iterator[Line]:
        forest, trace, renderer = self._forest, self._trace, self._renderer
        for span in self._matches or self._spans:
            content = content_of(forest, trace, span)
            details = Details(
                forest,
                trace,
                self._analysis,
                self._path,
                span,
                content,
                renderer.axis.origin,
                renderer.until_ms,
            )
            yield from ([], [(f" ━━ {title_of(span)}", "bold")])
            yield from ([(" ", ""), *line] for line in details.lines(renderer.width - 2, full=True))


def diagnostic_lines(diagnostics: Diagnostics) -> Iterator[Line]:
    if not diagnostics.counts:
        return
    yield from ([], [(f" Diagnostics {diagnostics.counts.total():,}", "bold")])
    for found in diagnostics.in_order():
        yield [
            (f" {found.code:<18}", "warning"),
            (clean(f"{found.file}:{found.line}  "), "muted"),
            (clean(found.message), ""),
        ]
    for code, count in diagnostics.not_kept():
        yield [(f" {code:<18}", "warning"), (f"and {count:,} more", "muted")]
