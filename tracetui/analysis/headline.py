"""One line of facts on what went wrong, or where the run is."""

from functools import partial
from typing import Literal, NamedTuple

from tracetui.analysis.reasons import COMPLETION_MISSING
from tracetui.analysis.trace_analysis import TraceAnalysis
from tracetui.model.diagnostics import clip_name
from tracetui.model.span import Span

_NAMED_OPEN_SPANS = 3
_VAGUE = ("", "Error", "Exception", "error", "_OTHER")


class Clause(NamedTuple):
    tone: Literal["ok", "error", "open", "recovered", "cancelled", "unknown", "warning"]
    text: str


def headline(analysis: TraceAnalysis) -> list[Clause]:
    forest, trace, summary, clauses = analysis.forest, analysis.trace, analysis.summary, []
    if analysis.landmarks.open_leaves:
        clauses.append(_open(analysis))
    if failures := analysis.landmarks.unrecovered:
        clauses.append(_failure(analysis, max(reversed(failures), key=partial(_gravity, analysis))))
    if summary.status == "cancelled":
        reason = next((analysis.reasons.of(root) for root in trace.roots if root.status == "cancelled"), None)
        clauses.append(Clause("cancelled", f"Cancelled: {clip_name(reason)}" if reason else "Cancelled"))
    if analysis.recovery.recovered_by:
        clauses.append(_recovered(analysis))
    if summary.unattached:
        count = f"{summary.unattached:,} unattached {'span' if summary.unattached == 1 else 'spans'}"
        # An exporter that writes only finished spans leaves no open one to carry the reason.
        if (
            (death := forest.terminations.get(trace.id))
            and death.reason
            and not analysis.landmarks.open_leaves
        ):
            count += f" ({clip_name(death.reason)})"
        clauses.append(Clause("warning", count if trace.roots else f"No root, {count}"))
    if clauses:
        return clauses
    return [
        Clause("ok", "No failures")
        if summary.status == "ok"
        else Clause("unknown", "No outcome was recorded")
    ]


def brief_error(analysis: TraceAnalysis, span: Span) -> str:
    """Why the span failed in a word or two, if its category says that much."""
    category = _brief(span.attributes.error_category or "")
    return error_line(analysis, span) if category in _VAGUE else category


def error_line(analysis: TraceAnalysis, span: Span) -> str:
    """The category and the first line of the message, as far as the trace gives them."""
    message = (analysis.content(span).error_message or "").strip()[:200].partition("\n")[0]
    category = _brief(span.attributes.error_category or "")
    if not message:
        return category
    return message if category in _VAGUE or message.startswith(category) else f"{category}: {message}"


def _brief(category: str) -> str:
    """An exception's class without its module."""
    name = category.rpartition(".")[2]
    return name if name[:1].isupper() and " " not in category else category


def _open(analysis: TraceAnalysis) -> Clause:
    leaves = analysis.landmarks.open_leaves
    names = ", ".join(clip_name(span.label) for span in leaves[:_NAMED_OPEN_SPANS])
    more = f" and {len(leaves) - _NAMED_OPEN_SPANS:,} more" if len(leaves) > _NAMED_OPEN_SPANS else ""
    reason = analysis.reasons.of(leaves[0])
    why = f" ({clip_name(reason)})" if reason and reason != COMPLETION_MISSING else ""
    return Clause("open", f"Open in {names}{more}{why}")


def _gravity(analysis: TraceAnalysis, span: Span) -> tuple[bool, int]:
    """A failure that its parent shared explains the run better than one that was shrugged off."""
    return span.parent is None or span.parent.status != "ok", analysis.outline.depth(span)


def _failed(label: str, times: int) -> str:
    return f"{label} failed {times}×" if times > 1 else f"{label} failed"


def _failure(analysis: TraceAnalysis, span: Span) -> Clause:
    recovery = analysis.recovery
    attempt, _ = recovery.attempt(span)
    text = _failed(clip_name(span.label), attempt)
    if why := error_line(analysis, span):
        text += f" ({why})"
    if any(follower in recovery.called_again for follower in recovery.links.followers.get(span, ())):
        text += ", called again with other arguments"
    return Clause("error", text)


def how_recovered(analysis: TraceAnalysis, success: Span) -> str:
    links = analysis.links
    if success in links.retry_of:
        text = f"recovered on attempt {analysis.recovery.attempt(success)[0]}"
    else:
        text = f"recovered by {told_apart(success, links.fallback_for[success])}"
    return f"{text} (inferred)" if success in links.inferred else text


def told_apart(span: Span, other: Span) -> str:
    """Two calls of one label differ by their models."""
    return clip_name(span.model if span.model and other.model not in (None, span.model) else span.label)


def _recovered(analysis: TraceAnalysis) -> Clause:
    links, recovered_by = analysis.links, analysis.recovery.recovered_by
    starts = (span for span in analysis.landmarks.chain_starts if span in recovered_by)
    success = recovered_by[next(starts, None) or next(iter(recovered_by))]
    last = links.retry_of.get(success) or links.fallback_for[success]
    failures, _ = analysis.recovery.attempt(last)
    text = _failed(told_apart(last, success), failures)
    if why := brief_error(analysis, last):
        text += f" ({clip_name(why)})"
    text += f", {how_recovered(analysis, success)}"
    others = len(recovered_by) - failures
    return Clause("recovered", f"{text} · {others:,} more recovered" if others > 0 else text)
