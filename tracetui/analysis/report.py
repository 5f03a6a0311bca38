"""The JSON forms of traces and spans, as `show --json` prints them and `y` copies them."""

from typing import Any

from msgspec import to_builtins

from tracetui.analysis.answers import Answers
from tracetui.analysis.critical_path import CriticalPath
from tracetui.analysis.headline import headline
from tracetui.model.content import content_of
from tracetui.model.forest import Forest
from tracetui.model.span import Span
from tracetui.model.trace import Trace


def trace_report(forest: Forest, trace: Trace, answers: Answers, path: CriticalPath) -> dict[str, Any]:
    """Everything but the spans."""
    termination = forest.terminations.get(trace.id)
    return {
        **to_builtins(answers.summary),
        "criticalPath": path.basis,
        "terminated": termination.reason if termination else None,
        "headline": " · ".join(fact.text for fact in headline(forest, trace, answers)),
    }


def span_report(
    forest: Forest, trace: Trace, answers: Answers, path: CriticalPath | None, span: Span
) -> dict[str, Any]:
    content, place, facts = content_of(forest, trace, span), span.place, span.facts
    recovery = answers.recovery
    retried, replaced = recovery.links.retry_of.get(span), recovery.links.fallback_for.get(span)
    saviour = recovery.saved_by.get(span)
    input_tokens, output_tokens, cost_usd = answers.subtree_usage(span)
    return {
        "spanId": span.id,
        "parentSpanId": trace.parent_id(span),
        "name": span.name,
        "label": span.label,
        "kind": facts.kind,
        "status": span.status,
        "depth": answers.outline.depth(span),
        "unattached": trace.why_unattached(span),
        "startedAtMs": span.started_at_ms,
        "endedAtMs": span.ended_at_ms,
        "durationMs": span.duration_ms,
        "selfMs": answers.self_ms(span),
        "criticalMs": path.critical_ms(span) if path else None,
        "firstOutputMs": forest.first_output_ms(trace, span),
        "errorCategory": facts.error_category,
        "errorMessage": content.error_message,
        "reason": answers.reasons.of(span),
        "attempt": recovery.attempt(span)[0],
        "retryOf": retried.id if retried else facts.retry_of,
        "fallbackFor": replaced.id if replaced else facts.fallback_for,
        "inferred": span in recovery.links.inferred,
        "calledAgain": span in recovery.called_again,
        "recoveredBy": saviour.id if saviour else None,
        "model": span.model,
        "inputTokens": span.input_tokens,
        "outputTokens": span.output_tokens,
        "costUsd": span.cost_usd,
        "subtree": {"inputTokens": input_tokens, "outputTokens": output_tokens, "costUsd": cost_usd or None},
        "file": place.file,
        "line": place.line,
        "metadata": content.metadata,
        "events": content.events,
        **({"otel": content.otel} if content.otel else {}),
    }
