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
from tracetui.jobs import STEP, Job, gather, in_steps
from tracetui.model.forest import Forest
from tracetui.model.span import Span
from tracetui.model.trace import Trace


@dataclass
class Answers:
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
    fatal: list[Span] = field(default_factory=list)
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


def find_answers(forest: Forest, trace: Trace) -> Job[Answers]:
    version = trace.version
    outline = yield from make_outline(trace)
    recovery = yield from find_recovery(forest, trace)
    usage = yield from count_usage(trace)
    limits = yield from plausible_limits(trace)
    times = yield from self_times(trace)
    summary = summary_of(trace, recovery, usage)
    answers = Answers(version, summary, outline, recovery, usage, Reasons(forest, trace), limits, times)
    yield from _list_trouble(answers)
    if recovery.links.followers:
        yield from _list_attempts(answers)
    if summary.tokens or summary.cost_usd:
        yield from _total_usage(answers)
    return answers


def _list_trouble(answers: Answers) -> Job[None]:
    outline = answers.outline

    def sort_out(some: Sequence[Span]) -> None:
        for span in [span for span in some if span.status != "ok"]:
            answers.reasons.of(span)  # Climbs now, so that no key has to.
            if span.status == "open":
                if answers.open_leaves and outline.position(span) in outline.beneath(answers.open_leaves[-1]):
                    answers.open_leaves.pop()
                answers.open.append(span)
                answers.open_leaves.append(span)
            elif span.status == "error":
                answers.failures.append(span)
                if span not in answers.recovery.saved_by:
                    answers.fatal.append(span)
                    if answers.worst is None or _gravity(answers, span) >= _gravity(answers, answers.worst):
                        answers.worst = span

    yield from in_steps(outline.spans, sort_out, STEP // 2)


def _gravity(answers: Answers, span: Span) -> tuple[bool, int]:
    """A failure that its parent shared explains the run better than one that was shrugged off."""
    return span.parent is None or span.parent.status != "ok", answers.outline.depth(span)


def _list_attempts(answers: Answers) -> Job[None]:
    links = answers.recovery.links
    followed = yield from gather(
        answers.outline.spans, lambda some: [s for s in some if s in links.followers]
    )
    starts = [span for span in followed if span not in links.retry_of and span not in links.fallback_for]

    def follow(some: Sequence[Span]) -> None:
        for start in some:
            pending = [start]
            while pending:
                span = pending.pop()
                if span not in answers.attempt_index:
                    answers.attempt_index[span] = len(answers.attempts)
                    answers.attempts.append(span)
                    pending += sorted(links.followers.get(span, ()), reverse=True)

    answers.chain_starts = starts or followed
    # A ring of declared retries has no start, so every followed span gets its turn after the starts.
    yield from in_steps(starts + followed, follow, STEP // 4)


def _total_usage(answers: Answers) -> Job[None]:
    answers._running_totals = (array("d", [0]), array("d", [0]), array("d", [0]))

    def add(some: Sequence[Span]) -> None:
        users = [span for span in some if span.input_tokens or span.output_tokens or span.cost_usd]
        answers._users += users
        amounts = zip(*map(answers.usage.counted, users), strict=True)
        for totals, column in zip(answers._running_totals, amounts, strict=False):
            totals.extend(accumulate(column, initial=totals.pop()))

    yield from in_steps(answers.outline.spans, add)
