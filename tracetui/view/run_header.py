"""The lines above a run's tree: its totals and its headline."""

from collections.abc import Sequence

from tracetui.analysis.headline import Clause
from tracetui.analysis.summary import Summary
from tracetui.analysis.trace_analysis import TraceAnalysis
from tracetui.model.trace import Trace
from tracetui.view import units
from tracetui.view.text import Line, clip, joined
from tracetui.view.tree_rows import GLYPHS

# Finding the status of a trace reads every root.
_FEW_ROOTS = 1000


def totals(trace: Trace, analysis: TraceAnalysis | None, until_ms: float) -> list[Line]:
    """The most telling first. Counts are live; the rest is as of the last `analysis`."""
    summary: Summary | None = analysis.summary if analysis else None
    status = trace.status if len(trace.roots) <= _FEW_ROOTS else summary.status if summary else "unknown"
    parts: list[Line] = [[(f"{GLYPHS[status]} {status}", f"{status} bold")]]
    if summary and summary.outcome == "incomplete" and status != "open":
        parts[0].append((", incomplete", "open"))
    if status == "open" and trace.first.started_at_ms is not None:
        parts.append([(units.estimate(until_ms - trace.first.start), "open")])
    elif summary and summary.wall_ms is not None:
        parts.append([(units.duration(summary.wall_ms), ""), (" wall", "muted")])
    parts.append([(units.counted(len(trace.spans), "span"), "muted")])
    if failed := len(trace.failures):
        parts.append(
            [(f"{failed:,} failed", "recovered" if summary and summary.recovered == failed else "error")]
        )
    if trace.open_count:
        parts.append([(f"{trace.open_count:,} open", "open")])
    if summary and summary.tokens:
        parts.append([(f"{units.compact(summary.tokens)} tok", "muted")])
    if summary and summary.cost_usd:
        parts.append([(units.dollars(summary.cost_usd), "muted")])
    return parts


def headline_line(clauses: Sequence[Clause]) -> Line:
    return joined(
        [[(f"{GLYPHS[clause.tone]} {clip(clause.text, 300)}", clause.tone)] for clause in clauses],
        ("   ", ""),
    )
