"""One line of facts on what went wrong, or where the run is."""

from typing import Literal, NamedTuple

from tracetui.analysis.reasons import COMPLETION_MISSING
from tracetui.analysis.trace_analysis import TraceAnalysis
from tracetui.model.content import content_of
from tracetui.model.diagnostics import clip_name
from tracetui.model.forest import Forest
from tracetui.model.span import Span
from tracetui.model.trace import Trace

_NAMED_OPEN_SPANS = 3
_VAGUE = ("", "Error", "Exception", "error", "_OTHER")


class Clause(NamedTuple):
    tone: Literal["ok", "error", "open", "recovered", "cancelled", "unknown", "warning"]
    text: str


def headline(forest: Forest, trace: Trace, analysis: TraceAnalysis) -> list[Clause]:
    summary, clauses = analysis.summary, []
    if analysis.open_leaves:
        clauses.append(_open(analysis))
    if analysis.worst:
        clauses.append(_fatal(forest, trace, analysis, analysis.worst))
    if summary.status == "cancelled":
        reason = next((analysis.reasons.of(root) for root in trace.roots if root.status == "cancelled"), None)
        clauses.append(Clause("cancelled", f"Cancelled: {clip_name(reason)}" if reason else "Cancelled"))
    if analysis.recovery.recovered_by:
        clauses.append(_recovered(forest, trace, analysis))
    if summary.unattached:
        count = f"{summary.unattached:,} unattached {'span' if summary.unattached == 1 else 'spans'}"
        # An exporter that writes only finished spans leaves no open one to carry the reason.
        if (death := forest.terminations.get(trace.id)) and death.reason and not analysis.open_leaves:
            count += f" ({clip_name(death.reason)})"
        clauses.append(Clause("warning", count if trace.roots else f"No root, {count}"))
    if clauses:
        return clauses
    return [
        Clause("ok", "No failures")
        if summary.status == "ok"
        else Clause("unknown", "No outcome was recorded")
    ]


def cause(forest: Forest, trace: Trace, span: Span) -> str:
    """Why the span failed in a word or two, if its category says that much."""
    category = _brief(span.attributes.error_category or "")
    return why_failed(forest, trace, span) if category in _VAGUE else category


def why_failed(forest: Forest, trace: Trace, span: Span) -> str:
    """The category and the first line of the message, as far as the trace gives them."""
    message = (content_of(forest, trace, span).error_message or "").strip()[:200].partition("\n")[0]
    category = _brief(span.attributes.error_category or "")
    if not message:
        return category
    return message if category in _VAGUE or message.startswith(category) else f"{category}: {message}"


def _brief(category: str) -> str:
    """An exception's class without its module."""
    name = category.rpartition(".")[2]
    return name if name[:1].isupper() and " " not in category else category


def _open(analysis: TraceAnalysis) -> Clause:
    leaves = analysis.open_leaves
    names = ", ".join(clip_name(span.label) for span in leaves[:_NAMED_OPEN_SPANS])
    more = f" and {len(leaves) - _NAMED_OPEN_SPANS:,} more" if len(leaves) > _NAMED_OPEN_SPANS else ""
    reason = analysis.reasons.of(leaves[0])
    why = f" ({clip_name(reason)})" if reason and reason != COMPLETION_MISSING else ""
    return Clause("open", f"Open in {names}{more}{why}")


def _failed(label: str, times: int) -> str:
    return f"{label} failed {times}×" if times > 1 else f"{label} failed"


def _fatal(forest: Forest, trace: Trace, analysis: TraceAnalysis, span: Span) -> Clause:
    recovery = analysis.recovery
    attempt, _ = recovery.attempt(span)
    text = _failed(clip_name(span.label), attempt)
    if why := why_failed(forest, trace, span):
        text += f" ({why})"
    if any(follower in recovery.called_again for follower in recovery.links.followers.get(span, ())):
        text += ", called again with other arguments"
    return Clause("error", text)


def _recovered(forest: Forest, trace: Trace, analysis: TraceAnalysis) -> Clause:
    recovery = analysis.recovery
    links = recovery.links
    recovered_by = next(iter(recovery.recovered_by.values()))
    first = next((span for span in analysis.chain_starts[:100] if span in recovery.recovered_by), None)
    recovered_by = recovery.recovered_by[first] if first else recovered_by
    last = links.retry_of.get(recovered_by) or links.fallback_for[recovered_by]
    failures, _ = recovery.attempt(last)
    by_model = last.model and recovered_by.model and last.model != recovered_by.model
    failed, saved = (clip_name((by_model and span.model) or span.label) for span in (last, recovered_by))
    text = _failed(failed, failures)
    if why := cause(forest, trace, last):
        text += f" ({clip_name(why)})"
    if recovered_by in links.retry_of:
        text += f", recovered on attempt {recovery.attempt(recovered_by)[0]}"
    else:
        text += f", recovered by {saved}"
    if recovered_by in links.inferred:
        text += " (inferred)"
    others = len(recovery.recovered_by) - failures
    return Clause("recovered", f"{text} · {others:,} more recovered" if others > 0 else text)
