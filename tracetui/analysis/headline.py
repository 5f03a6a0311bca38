"""One line of facts on what went wrong, or where the run is."""

from typing import Literal, NamedTuple

from tracetui.analysis.answers import Answers
from tracetui.analysis.reasons import COMPLETION_MISSING
from tracetui.model.content import content_of
from tracetui.model.diagnostics import called
from tracetui.model.forest import Forest
from tracetui.model.span import Span
from tracetui.model.trace import Trace

_NAMED_OPEN_SPANS = 3
_VAGUE = ("", "Error", "Exception", "error", "_OTHER")


class Fact(NamedTuple):
    tone: Literal["ok", "error", "open", "recovered", "cancelled", "unknown", "warning"]
    text: str


def headline(forest: Forest, trace: Trace, answers: Answers) -> list[Fact]:
    summary, facts = answers.summary, []
    if answers.open_leaves:
        facts.append(_open(answers))
    if answers.worst:
        facts.append(_fatal(forest, trace, answers, answers.worst))
    if summary.status == "cancelled":
        reason = next((answers.reasons.of(root) for root in trace.roots if root.status == "cancelled"), None)
        facts.append(Fact("cancelled", f"Cancelled: {called(reason)}" if reason else "Cancelled"))
    if answers.recovery.saved_by:
        facts.append(_recovered(forest, trace, answers))
    if summary.unattached:
        count = f"{summary.unattached:,} unattached {'span' if summary.unattached == 1 else 'spans'}"
        # An exporter that writes only finished spans leaves no open one to carry the reason.
        if (death := forest.terminations.get(trace.id)) and death.reason and not answers.open_leaves:
            count += f" ({called(death.reason)})"
        facts.append(Fact("warning", count if trace.roots else f"No root, {count}"))
    if facts:
        return facts
    return [
        Fact("ok", "No failures") if summary.status == "ok" else Fact("unknown", "No outcome was recorded")
    ]


def cause(forest: Forest, trace: Trace, span: Span) -> str:
    """Why the span failed in a word or two, if its category says that much."""
    category = _brief(span.facts.error_category or "")
    return why_failed(forest, trace, span) if category in _VAGUE else category


def why_failed(forest: Forest, trace: Trace, span: Span) -> str:
    """The category and the first line of the message, as far as the trace gives them."""
    message = (content_of(forest, trace, span).error_message or "").strip()[:200].partition("\n")[0]
    category = _brief(span.facts.error_category or "")
    if not message:
        return category
    return message if category in _VAGUE or message.startswith(category) else f"{category}: {message}"


def _brief(category: str) -> str:
    """An exception's class without its module."""
    name = category.rpartition(".")[2]
    return name if name[:1].isupper() and " " not in category else category


def _open(answers: Answers) -> Fact:
    leaves = answers.open_leaves
    names = ", ".join(called(span.label) for span in leaves[:_NAMED_OPEN_SPANS])
    more = f" and {len(leaves) - _NAMED_OPEN_SPANS:,} more" if len(leaves) > _NAMED_OPEN_SPANS else ""
    reason = answers.reasons.of(leaves[0])
    why = f" ({called(reason)})" if reason and reason != COMPLETION_MISSING else ""
    return Fact("open", f"Open in {names}{more}{why}")


def _failed(label: str, times: int) -> str:
    return f"{label} failed {times}×" if times > 1 else f"{label} failed"


def _fatal(forest: Forest, trace: Trace, answers: Answers, span: Span) -> Fact:
    recovery = answers.recovery
    attempt, _ = recovery.attempt(span)
    text = _failed(called(span.label), attempt)
    if why := why_failed(forest, trace, span):
        text += f" ({why})"
    if any(follower in recovery.called_again for follower in recovery.links.followers.get(span, ())):
        text += ", called again with other arguments"
    return Fact("error", text)


def _recovered(forest: Forest, trace: Trace, answers: Answers) -> Fact:
    recovery = answers.recovery
    links = recovery.links
    saviour = next(iter(recovery.saved_by.values()))
    first = next((span for span in answers.chain_starts[:100] if span in recovery.saved_by), None)
    saviour = recovery.saved_by[first] if first else saviour
    last = links.retry_of.get(saviour) or links.fallback_for[saviour]
    failures, _ = recovery.attempt(last)
    by_model = last.model and saviour.model and last.model != saviour.model
    failed, saved = (called((by_model and span.model) or span.label) for span in (last, saviour))
    text = _failed(failed, failures)
    if why := cause(forest, trace, last):
        text += f" ({called(why)})"
    if saviour in links.retry_of:
        text += f", recovered on attempt {recovery.attempt(saviour)[0]}"
    else:
        text += f", recovered by {saved}"
    if saviour in links.inferred:
        text += " (inferred)"
    others = len(recovery.saved_by) - failures
    return Fact("recovered", f"{text} · {others:,} more recovered" if others > 0 else text)
