"""A run as plain lines: what `show` prints and `Y` copies."""

from collections.abc import Iterator

from tracetui.analysis.answers import Answers
from tracetui.analysis.critical_path import CriticalPath
from tracetui.analysis.headline import headline
from tracetui.jobs import finish
from tracetui.model.content import content_of
from tracetui.model.diagnostics import Diagnostics
from tracetui.model.forest import Forest
from tracetui.model.span import Span
from tracetui.model.trace import Trace
from tracetui.view.axis import Axis
from tracetui.view.details import Details, title_of
from tracetui.view.masthead import headline_line, totals
from tracetui.view.rows import Painter, extent
from tracetui.view.shape import Shape, prune
from tracetui.view.text import Line, clean, clip, joined
from tracetui.view.tree import Row


class Printout:
    def __init__(
        self,
        forest: Forest,
        trace: Trace,
        answers: Answers,
        width: int,
        path: CriticalPath | None = None,
        matches: list[Span] | None = None,
    ) -> None:
        """With `matches`, only they and their ancestors get rows."""
        self._forest, self._trace, self._answers, self._path = forest, trace, answers, path
        self._matches = matches
        pruned = finish(prune(trace, matches)) if matches else None
        self._spans = pruned.spans if pruned else answers.outline.spans
        start_ms, until_ms = extent(forest, trace, answers)
        axis = Axis()
        axis.cover(start_ms, until_ms)
        drawn_path = path if path and path.basis else None
        self._painter = Painter(
            forest, pruned or Shape(trace), answers, axis, width, until_ms, drawn_path, set(matches or ())
        )

    def lines(self) -> Iterator[Line]:
        trace, painter = self._trace, self._painter
        title: Line = [(" " + clip(trace.name, 80), "bold"), ("  " + clip(trace.id, 64), "muted")]
        yield joined([title, *totals(trace, self._answers, painter.until_ms)], ("  ", ""))
        yield [(" ", ""), *headline_line(headline(self._forest, trace, self._answers))]
        if self._path:
            yield [
                (
                    " █ " + self._path.title if self._path.basis else " No critical path: no root has ended",
                    "critical",
                )
            ]
        yield painter.header()
        for span in self._spans:
            row = Row(span, self._answers.outline.depth(span))
            if painter.shape.needs_heading(span):
                yield painter.line(row._replace(is_heading=True))
            yield painter.line(row)

    def detail_lines(self) -> Iterator[Line]:
        forest, trace, painter = self._forest, self._trace, self._painter
        for span in self._matches or self._spans:
            content = content_of(forest, trace, span)
            details = Details(
                forest, trace, self._answers, self._path, span, content, painter.axis.origin, painter.until_ms
            )
            yield from ([], [(f" ━━ {title_of(span)}", "bold")])
            yield from ([(" ", ""), *line] for line in details.lines(painter.width - 2, full=True))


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
