"""Draws the rows of a trace, tree and timeline side by side, for the explorer and for `show`."""

from collections.abc import Container
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from tracetui.analysis.critical_path import CriticalPath
from tracetui.analysis.headline import cause
from tracetui.analysis.reasons import COMPLETION_MISSING
from tracetui.analysis.trace_analysis import TraceAnalysis
from tracetui.model import siblings
from tracetui.model.diagnostics import clip_id
from tracetui.model.forest import Forest
from tracetui.model.span import Span
from tracetui.model.trace import Trace
from tracetui.view import timeline, units
from tracetui.view.cursor import Row
from tracetui.view.palette import SHADED, kind_role
from tracetui.view.text import Line, Piece, cells, clip, fit, pad, width_of, with_role
from tracetui.view.time_axis import TimeAxis
from tracetui.view.visible_spans import VisibleSpans

GLYPHS = {
    "ok": "✓",
    "error": "✗",
    "recovered": "×",
    "open": "○",
    "cancelled": "⊘",
    "unknown": "?",
    "warning": "!",
}
_INDENT = 2
_NAME_CELLS = 28
# Cut any shorter, a note says nothing.
_SHORTEST_NOTE = 10
_TIME_CELLS = 8
_ESTIMATE_CELLS = 14
_KIND_CELLS = 10
_TOKEN_CELLS = 7
# More stretches than a timeline has cells add nothing to the picture.
_DRAWN_STRETCHES = 200


def tone(span: Span, analysis: TraceAnalysis | None) -> str:
    return "recovered" if analysis and span in analysis.recovery.recovered_by else span.status


def extent(forest: Forest, trace: Trace, analysis: TraceAnalysis | None) -> tuple[float, float]:
    """The run's first and last believable times."""
    earliest, latest = analysis.limits if analysis else (None, None)
    return trace.earliest_ms if earliest is None else earliest, forest.latest_ms(
        trace
    ) if latest is None else latest


@dataclass
class RowRenderer:
    forest: Forest
    shape: VisibleSpans
    analysis: TraceAnalysis | None
    axis: TimeAxis
    width: int
    until_ms: float
    """How far open spans are known to have lasted."""
    path: CriticalPath | None = None
    matches: Container[Span] = ()
    settled: bool = True
    grid_lines: bool = False
    whys: dict[Span, str] = field(default_factory=dict)
    """Why spans failed, for as long as the caller keeps it: finding out reads the file."""

    def __post_init__(self) -> None:
        self._trace = self.shape.trace
        roomy = self.width >= 110
        self._time_cells = _ESTIMATE_CELLS if self._trace.open_count else _TIME_CELLS
        self._kind_cells = _KIND_CELLS if roomy else 0
        self._token_cells = _TOKEN_CELLS if roomy and self.analysis and self.analysis.summary.tokens else 0
        self.tree_cells = min(int(self.width * (0.56 if roomy else 0.7)), 100)
        self._name_cells = max(
            self.tree_cells - self._time_cells - self._kind_cells - self._token_cells - 1, 8
        )
        self._timeline_cells = max(self.width - self.tree_cells - 1, 0)
        self._most_levels = max((self._name_cells - 22) // _INDENT, 3)

    def header(self) -> Line:
        titles = (
            pad(" Span", self._name_cells)
            + pad(" Kind", self._kind_cells)
            + pad("Tokens", self._token_cells, right=True)
            + pad("Time", self._time_cells, right=True)
        )
        return [(titles + "  ", "muted"), *timeline.ruler(self.axis, self._timeline_cells)]

    def line(self, row: Row, *, folded: bool = False, cursor: str = "") -> Line:
        """`cursor` is the role of the highlight on this row, if it has one."""
        if row.is_heading:
            return self._heading(row.span)
        span = row.span
        left = [*fit(self._name(row, folded), self._name_cells), *self._columns(span), (" ", "")]
        right = [("│", "grid"), *self._timeline(span, folded)]
        if not cursor:
            return left + right
        return with_role(left, cursor) + with_role(right, "cursor-bar" if cursor == "cursor" else "bar")

    def blank(self) -> Line:
        return [(" " * self.tree_cells, ""), ("│", "grid"), *timeline.Lane(self.axis, self._grid).line()]

    def fold_mark_cell(self, row: Row) -> int:
        return min(row.depth, self._most_levels) * _INDENT + 1

    def _heading(self, span: Span) -> Line:
        parent = clip(clip_id(self._trace.parent_id(span) or ""), 20)
        if self._trace.why_unattached(span) == "cycle_detected":
            why = "their parents form a cycle"
        else:
            why = f"parent {parent} is missing" if self.settled else f"waiting for parent {parent}"
        role = "warning" if self.settled else "muted"
        line: Line = [(" ── ", "faint"), ("Unattached", f"{role} bold"), (" · ", "faint"), (why + " ", role)]
        return fit([*line, ("─" * (self.width - width_of(line)), "grid")], self.width)

    def _name(self, row: Row, folded: bool) -> Line:
        span, role = row.span, tone(row.span, self.analysis)
        has_children = bool(self.shape.children(span))
        mark = "▸" if folded else "▾" if has_children else "─" if row.depth else " "
        line: Line = [(self._guides(row), "guide"), (mark + " ", "muted" if has_children else "guide")]
        line.append((GLYPHS[role] + " ", role))
        notes = (self._hidden(row) if folded else []) + self._notes(span)
        room = self._name_cells - width_of(line)
        # A long name gives way to the first of its notes.
        room -= min(width_of(notes[:1]), max(room - _NAME_CELLS, 0))
        emphasis = "bold" if has_children and span.attributes.kind == "run" else ""
        if span in self.matches:
            emphasis = "match"
        elif self.path and span not in self.path.stretches:
            emphasis = "muted"
        elif role == "error":
            emphasis += " error"
        line.append((clip(span.label or "(unnamed)", room), emphasis))
        for note in notes:
            if width_of(line) + min(cells(note[0]), _SHORTEST_NOTE) > self._name_cells:
                break
            line.append(note)
        return line

    def _guides(self, row: Row) -> str:
        """Past a depth that would push the name out of sight, a number stands in for the outer guides."""
        levels = min(row.depth, self._most_levels)
        guides, span = [], row.span
        for level in range(levels):
            last = self.shape.is_last_child(span)
            own = ("└" if last else "├").ljust(_INDENT, "─")
            guides.append((" " if last else "│").ljust(_INDENT) if level else own)
            span = span.parent or span
        text = "".join(reversed(guides))
        number = f"{row.depth}⋯" if row.depth > levels else ""
        return " " + number + text[len(number) :]

    def _notes(self, span: Span) -> Line:
        notes: list[Piece] = []
        if (analysis := self.analysis) and (
            analysis.recovery.is_linked(span) or span.attributes.declares_link
        ):
            notes += link_notes(analysis, span)
        if span.status == "error":
            if span not in self.whys:
                self.whys[span] = cause(self.forest, self._trace, span)
            notes.append((clip(self.whys[span], 60), tone(span, analysis)))
            notes.append(("recovered" if tone(span, analysis) == "recovered" else "", "muted"))
        elif span.status != "ok" and analysis and (reason := analysis.reasons.of(span)):
            ordinary = reason == COMPLETION_MISSING and not self.settled
            notes.append(("" if ordinary else clip(reason, 60), span.status))
        if span.attributes.kind == "model" and span.model and span.model not in span.label:
            notes.append((clip(span.model, 40), "faint"))
        return [("  " + text, role) for text, role in notes if text]

    def _hidden(self, row: Row) -> Line:
        """What a folded row hides, in brackets so that it is not taken for the row's own state."""
        analysis, span = self.analysis, row.span
        if not analysis or not (hidden := len(analysis.outline.beneath(span))):
            return [("  [+…]", "muted")]
        failed, unrecovered, open_ = (
            analysis.outline.count_beneath(span, marked)
            for marked in (analysis.failures, analysis.unrecovered, analysis.open)
        )
        counts = ((unrecovered, "error"), (failed - unrecovered, "recovered"), (open_, "open"))
        marks = [(f" {GLYPHS[role]}{units.compact(count)}", role) for count, role in counts if count]
        return [(f"  [+{units.compact(hidden)}", "muted"), *marks, ("]", "muted")]

    def _columns(self, span: Span) -> Line:
        line: Line = []
        if self._kind_cells:
            line.append((" " + pad(span.kind, self._kind_cells - 1), kind_role(span.kind)))
        if self._token_cells and self.analysis:
            tokens = sum(self.analysis.subtree_usage(span)[:2])
            own = any(self.analysis.usage.counted(span)[:2])
            line.append(
                (pad(units.compact(tokens or None), self._token_cells, right=True), "" if own else "faint")
            )
        if span.status == "open" and span.started_at_ms is not None:
            time, role = units.estimate(self.until_ms - span.start), "open"
        else:
            time, role = units.duration(span.duration_ms), "faint" if span.duration_ms is None else ""
        return [*line, (" " * max(self._time_cells - cells(time), 0) + time, role)]

    def _timeline(self, span: Span, folded: bool) -> Line:
        lane = timeline.Lane(self.axis, self._grid)
        start, end = span.started_at_ms, span.ended_at_ms
        if start is None:
            return lane.line()
        role = tone(span, self.analysis)
        role = kind_role(span.kind) if role in ("ok", "unknown") else role
        if span.status == "open":
            lane.unfinished(start, self.until_ms, role)
        elif end is None:
            lane.mark(start, timeline.POINT, role)
        elif self.path and folded and span in self.path.stretches:
            lane.block(start, end, "critical")  # What is not its own time is that of the spans it hides.
        elif self.path:
            lane.rule(start, end, "faint", "╶─╴")
            edges = self.path.stretches.get(span, [])
            stride = 2 * (len(edges) // (2 * _DRAWN_STRETCHES) + 1)
            for index in range(0, len(edges), stride):
                if self.axis.cell(edges[index], 1) > 0 and self.axis.cell(edges[index + 1], 1) < 1:
                    lane.block(edges[index + 1], edges[index], "critical")
        elif span.children and not folded:
            lane.rule(start, end, role)
        else:
            lane.block(start, end, f"{role} {SHADED}" if _needs_shading(span) else role)
        if (first_output := self.forest.first_output_ms(self._trace, span)) is not None:
            lane.mark(start + first_output, timeline.FIRST_OUTPUT, "text")
        return lane.line()

    @cached_property
    def _grid(self) -> list[Piece]:
        return timeline.grid(self.axis, self._timeline_cells, lines=self.grid_lines)


def _needs_shading(span: Span) -> bool:
    """Every other one of some parallel calls of one kind does, or their bars would merge into a slab."""
    group = span.parent.children if span.parent else ()
    if not group or not (index := siblings.index(group, span)) % 2:
        return False
    pairs = pairwise(group[index - 1 : index + 2])
    return any(one.kind == other.kind and (one.ended_at_ms or 0) > other.start for one, other in pairs)


def link_notes(analysis: TraceAnalysis, span: Span) -> list[Piece]:
    recovery, notes = analysis.recovery, []
    inferred = " inferred" if span in recovery.links.inferred else ""
    number, total = recovery.attempt(span)
    if span in recovery.called_again:
        notes.append(("↻ called again", "accent"))
    elif total > 1:
        notes.append((f"↻ {number}/{total}{inferred}", "accent"))
    if span in recovery.links.fallback_for or span.kind == "fallback":
        notes.append((f"↳ fallback{inferred}", "fallback"))
    return notes
