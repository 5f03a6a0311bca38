"""The lines above a run's tree: its totals and its headline."""

from collections.abc import Sequence

from tracetui.analysis.critical_path import CriticalPath
from tracetui.analysis.headline import Clause
from tracetui.view import units
from tracetui.view.palette import GLYPHS
from tracetui.view.run_view import RunView
from tracetui.view.text import Line, Piece, clip, joined

# Finding the status of a trace reads every root.
_FEW_ROOTS = 1000


def totals(run: RunView) -> list[Line]:
    """The most telling first. Counts are live; the rest is as of the last `analysis`."""
    trace, summary = run.trace, run.analysis.summary if run.analysis else None
    status = trace.status if len(trace.roots) <= _FEW_ROOTS else summary.status if summary else "unknown"
    parts: list[Line] = [[(f"{GLYPHS[status]} {status}", f"{status} bold")]]
    if summary and summary.outcome == "incomplete" and status != "open":
        parts[0].append((", incomplete", "open"))
    if status == "open" and trace.first.started_at_ms is not None:
        parts.append([(units.estimate(run.until_ms - trace.first.started_at_ms), "open")])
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


def path_legend(path: CriticalPath) -> Piece:
    return f"█ {path.title}" if path.basis else path.title, "critical"


def headline_line(clauses: Sequence[Clause]) -> Line:
    return joined(
        [[(f"{GLYPHS[clause.tone]} {clip(clause.text, 300)}", clause.tone)] for clause in clauses],
        ("   ", ""),
    )
