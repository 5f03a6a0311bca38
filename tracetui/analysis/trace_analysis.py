"""Everything that is derived from one trace, as the explorer and `show` both present it."""

import math
from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from tracetui.analysis.outline import Outline, make_outline
from tracetui.analysis.reasons import Reasons
from tracetui.analysis.recovery import Recovery, find_recovery
from tracetui.analysis.summary import Summary, summary_of
from tracetui.analysis.timing import plausible_limits, self_times
from tracetui.analysis.usage import Usage, count_usage
from tracetui.jobs import STEP, Job, gather, in_steps, part_of
from tracetui.model.forest import Forest
from tracetui.model.span import Span
from tracetui.model.trace import Trace


@dataclass
class TraceAnalysis:
    """As of `version` of the trace. The lists of spans are in display order."""

    version: int
    summary: Summary
    outline: Outline
    recovery: Recovery
    usage: Usage
    reasons: Reasons
    limits: tuple[float | None, float | None]
    self_times: Sequence[float]
    failures: list[Span] = field(default_factory=list)
    unrecovered: list[Span] = field(default_factory=list)
    """The failures that nothing made good."""
    open: list[Span] = field(default_factory=list)
    attempts: list[Span] = field(default_factory=list)
    """Chain after chain, each from its first attempt through to its fallback."""
    chain_starts: list[Span] = field(default_factory=list)
    attempt_index: dict[Span, int] = field(default_factory=dict)
    worst: Span | None = None
    """The deepest failure that nothing made good."""
    open_leaves: list[Span] = field(default_factory=list)
    """The open spans with none beneath them: where the run is, or was."""
    _users: list[Span] = field(default_factory=list)
    _running_totals: tuple["array[float]", ...] = ()

    def self_ms(self, span: Span) -> float | None:
        known = span.number < len(self.self_times) and not math.isnan(self.self_times[span.number])
        return round(self.self_times[span.number], 3) if known else None

    def subtree_usage(self, span: Span) -> tuple[int, int, float]:
        """Input tokens, output tokens and cost of the span and all beneath it, each counted once."""
        own_in, own_out, own_cost = self.usage.counted(span)
        positions = self.outline.beneath(span)
        if not positions or not self._users:
            return own_in, own_out, own_cost
        first, last = (self.outline.rank(self._users, edge) for edge in (positions.start, positions.stop))
        below_in, below_out, below_cost = (totals[last] - totals[first] for totals in self._running_totals)
        return own_in + int(below_in), own_out + int(below_out), round(own_cost + below_cost, 9)


def find_answers(forest: Forest, trace: Trace) -> Job[TraceAnalysis]:
    version = trace.version
    outline = yield from part_of(make_outline(trace), 0, 0.3)
    recovery = yield from part_of(find_recovery(forest, trace), 0.3, 0.55)
    usage = yield from part_of(count_usage(trace), 0.55, 0.6)
    limits = yield from part_of(plausible_limits(trace), 0.6, 0.6)
    times = yield from part_of(self_times(trace), 0.6, 0.8)
    summary = yield from part_of(summary_of(trace, recovery, usage), 0.8, 0.8)
    analysis = TraceAnalysis(
        version, summary, outline, recovery, usage, Reasons(forest, trace), limits, times
    )
    yield from part_of(_list_trouble(analysis), 0.8, 0.85)
    if recovery.links.followers:
        yield from part_of(_list_attempts(analysis), 0.85, 0.9)
    if summary.tokens or summary.cost_usd:
        yield from part_of(_total_usage(analysis), 0.9, 1)
    return analysis


def _list_trouble(analysis: TraceAnalysis) -> Job[None]:
    outline, leaves = analysis.outline, analysis.open_leaves

    def sort_out(some: Sequence[Span]) -> None:
        for span in some:
            if span.status == "open":
                if leaves and (
                    span.parent is leaves[-1] or outline.position(span) in outline.beneath(leaves[-1])
                ):
                    leaves.pop()
                analysis.open.append(span)
                leaves.append(span)
            elif span.status == "error":
                analysis.failures.append(span)
                if span not in analysis.recovery.recovered_by:
                    analysis.unrecovered.append(span)
                    if analysis.worst is None or _gravity(analysis, span) >= _gravity(
                        analysis, analysis.worst
                    ):
                        analysis.worst = span

    troubled = yield from gather(outline.spans, lambda some: [span for span in some if span.status != "ok"])
    yield from analysis.reasons.prepare(troubled)  # Climbs now, so that no key has to.
    yield from in_steps(troubled, sort_out)


def _gravity(analysis: TraceAnalysis, span: Span) -> tuple[bool, int]:
    """A failure that its parent shared explains the run better than one that was shrugged off."""
    return span.parent is None or span.parent.status != "ok", analysis.outline.depth(span)


def _list_attempts(analysis: TraceAnalysis) -> Job[None]:
    links = analysis.recovery.links
    followed = yield from gather(
        analysis.outline.spans, lambda some: [s for s in some if s in links.followers]
    )
    starts = yield from gather(
        followed, lambda some: [s for s in some if s not in links.retry_of and s not in links.fallback_for]
    )
    analysis.chain_starts = starts or followed
    # A ring of declared retries has no start, so every followed span gets its turn after the starts.
    pending, work = (starts + followed)[::-1], 0
    while pending:
        span = pending.pop()
        if span not in analysis.attempt_index:
            analysis.attempt_index[span] = len(analysis.attempts)
            analysis.attempts.append(span)
            if span in links.followers:
                yield from analysis.recovery.number_chain(span)  # Now, so that no key has to.
                pending += sorted(links.followers[span], reverse=True)
        if not (work := work + 1) % (STEP // 4):
            yield 1


def _total_usage(analysis: TraceAnalysis) -> Job[None]:
    analysis._running_totals = (array("d", [0]), array("d", [0]), array("d", [0]))

    def add(some: Sequence[Span]) -> None:
        users = [span for span in some if span.input_tokens or span.output_tokens or span.cost_usd]
        analysis._users += users
        amounts = zip(*map(analysis.usage.counted, users), strict=True)
        for totals, column in zip(analysis._running_totals, amounts, strict=False):
            totals.extend(accumulate(column, initial=totals.pop()))

    yield from in_steps(analysis.outline.spans, add)
