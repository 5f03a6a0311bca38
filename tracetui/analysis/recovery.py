"""What the links add up to: attempt numbers, and which failures were made good."""

from collections.abc import Iterable
from typing import Any

from tracetui.analysis.links import Links, find_links
from tracetui.formats.conventions import ARGUMENT_KEYS
from tracetui.formats.values import unfolded
from tracetui.jobs import Job, in_steps
from tracetui.model.content import content_of
from tracetui.model.forest import Forest
from tracetui.model.span import Span
from tracetui.model.trace import Trace


class Recovery:
    __slots__ = ("_attempts", "called_again", "links", "saved_by")

    def __init__(self, links: Links) -> None:
        self.links = links
        self.saved_by: dict[Span, Span] = {}
        """For each recovered failure, the span that succeeded in its place."""
        self.called_again: set[Span] = set()
        """Inferred retries with other arguments than the failed call: they recover nothing."""
        self._attempts: dict[Span, tuple[int, list[int]]] = {}

    def attempt(self, span: Span) -> tuple[int, int]:
        """Which attempt the span is, and how many there were."""
        if span not in self._attempts:
            self._number_chain(span)
        number, (last,) = self._attempts.get(span) or (span.facts.attempt or 1, [span.facts.attempt or 1])
        return number, last

    def is_linked(self, span: Span) -> bool:
        links = self.links
        return span in links.followers or span in links.retry_of or span in links.fallback_for

    def _number_chain(self, span: Span) -> None:
        """Number every attempt in the span's chain at once. A declared chain may be a ring."""
        links = self.links
        if span not in links.retry_of and span not in links.followers:
            return
        climbed = {span}
        while (earlier := links.retry_of.get(span)) and earlier not in climbed:
            climbed.add(span := earlier)
        last = [1]
        pending = [(span, 1)]
        while pending:
            span, counted = pending.pop()
            if span not in self._attempts:
                number = span.facts.attempt or counted
                last[0] = max(last[0], number)
                self._attempts[span] = (number, last)
                retries = (f for f in links.followers.get(span, ()) if links.retry_of.get(f) is span)
                pending += ((retry, number + 1) for retry in retries)


def find_recovery(forest: Forest, trace: Trace) -> Job[Recovery]:
    links = yield from find_links(trace)
    recovery = Recovery(links)
    if not links.followers:
        return recovery
    followed: dict[Span, list[Span]] = {}
    replaced: dict[Span, Span] = {}

    def compare(earlier_spans: Iterable[Span]) -> None:
        for earlier in earlier_spans:
            for span in links.followers[earlier]:
                is_inferred_retry = span in links.inferred and links.retry_of.get(span) is earlier
                if is_inferred_retry and _arguments_differ(forest, trace, span, earlier):
                    recovery.called_again.add(span)
                else:
                    followed.setdefault(span, []).append(earlier)

    def credit(followers: Iterable[Span]) -> None:
        for saviour in followers:
            pending = followed[saviour].copy() if saviour.status == "ok" else []
            while pending:
                span = pending.pop()
                if span.status != "ok" and span not in replaced:
                    replaced[span] = saviour
                    pending += followed.get(span, ())

    yield from in_steps(list(links.followers), compare, 50)
    yield from in_steps(list(followed), credit)
    # What failed inside an attempt is made good with it.
    covered: set[Span] = set()
    pending = list(replaced.items())
    while pending:
        span, saviour = pending.pop()
        if span.status == "error":
            recovery.saved_by[span] = saviour
        pending += ((child, saviour) for child in span.children if child not in replaced)
        covered.add(span)
        if not len(covered) % 1000:
            yield 1
    return recovery


def _arguments_differ(forest: Forest, trace: Trace, span: Span, other: Span) -> bool:
    if span.facts.kind != "tool" or not (span.facts.has_arguments and other.facts.has_arguments):
        return False
    return bool(_arguments(forest, trace, span) != _arguments(forest, trace, other))


def _arguments(forest: Forest, trace: Trace, span: Span) -> Any:
    metadata = content_of(forest, trace, span).metadata
    return next((unfolded(metadata[key]) for key in ARGUMENT_KEYS if key in metadata), None)
