"""What the links add up to: attempt numbers, and which failures were recovered."""

from typing import Any

from tracetui.analysis.retries import Links
from tracetui.formats.conventions import ARGUMENT_KEYS
from tracetui.formats.values import parse_embedded_json
from tracetui.jobs import Job, chunks
from tracetui.model.content import content_of
from tracetui.model.forest import Forest
from tracetui.model.span import Span
from tracetui.model.trace import Trace

# Comparing arguments reads the file.
_COMPARING_STEP = 20


class Recovery:
    __slots__ = ("_attempts", "called_again", "links", "recovered_by")

    def __init__(self, links: Links) -> None:
        self.links = links
        self.recovered_by: dict[Span, Span] = {}
        """For each recovered failure, the span that succeeded in its place."""
        self.called_again: set[Span] = set()
        """Inferred retries with other arguments than the failed call: they recover nothing."""
        self._attempts: dict[Span, tuple[int, list[int]]] = {}

    def attempt(self, span: Span) -> tuple[int, int]:
        """Which attempt the span is, and how many there were."""
        if span not in self._attempts and self.is_linked(span):
            self._number_chain(span)
        number, (last,) = self._attempts.get(span) or (
            span.attributes.attempt or 1,
            [span.attributes.attempt or 1],
        )
        return number, last

    def is_linked(self, span: Span) -> bool:
        links = self.links
        return span in links.followers or span in links.retry_of or span in links.fallback_for

    def _number_chain(self, span: Span) -> None:
        """Number every attempt in the span's chain. A declared chain may be a ring."""
        links, climbed = self.links, {span}
        while (earlier := links.retry_of.get(span)) and earlier not in climbed:
            climbed.add(span := earlier)
        last, pending, counts_from_zero = [1], [(span, 1)], span.attributes.attempt == 0
        while pending:
            span, counted = pending.pop()
            if span not in self._attempts:
                number = span.attributes.attempt + counts_from_zero if span.attributes.attempt else counted
                last[0] = max(last[0], number)
                self._attempts[span] = (number, last)
                for follower in links.followers.get(span, ()):
                    if links.retry_of.get(follower) is span:
                        pending.append((follower, number + 1))


def find_recovery(forest: Forest, trace: Trace, links: Links) -> Job[Recovery]:
    recovery = Recovery(links)
    # Each holds a span and the success that followed it, at once or after further attempts.
    pending: list[tuple[Span, Span]] = []
    for some in chunks(list(links.followers), _COMPARING_STEP):
        for earlier in some:
            for span in links.followers[earlier]:
                is_inferred_retry = span in links.inferred and links.retry_of.get(span) is earlier
                if is_inferred_retry and _arguments_differ(forest, trace, span, earlier):
                    recovery.called_again.add(span)
                elif span.status == "ok":
                    pending.append((earlier, span))
        yield
    pending.reverse()  # Of several successes, the first gets the credit.
    # Each holds another failed try at the same work, and the success that came after it.
    detours: list[tuple[Span, Span]] = []
    replaced: dict[Span, Span] = {}
    while pending or detours:
        span, success = (pending or detours).pop()
        if span.status != "ok" and span not in replaced:
            replaced[span] = success
            if span in links.retry_of and span not in recovery.called_again:
                pending.append((links.retry_of[span], success))
            if span in links.fallback_for:
                pending.append((links.fallback_for[span], success))
            for other in links.followers.get(span, ()):
                is_same_work = other.status == "error" and other not in recovery.called_again
                if is_same_work and other not in replaced and other.sort_key <= success.sort_key:
                    detours.append((other, success))
    # What failed inside an attempt is recovered with it.
    for attempt, success in replaced.items():
        inside = [attempt]
        while inside:
            if (span := inside.pop()).status == "error":
                recovery.recovered_by[span] = success
            inside += [child for child in span.children if child not in replaced]
    return recovery


def _arguments_differ(forest: Forest, trace: Trace, span: Span, other: Span) -> bool:
    if span.attributes.kind != "tool" or not (
        span.attributes.has_arguments and other.attributes.has_arguments
    ):
        return False
    return bool(_arguments(forest, trace, span) != _arguments(forest, trace, other))


def _arguments(forest: Forest, trace: Trace, span: Span) -> Any:
    metadata = content_of(forest, trace, span).metadata
    return next((parse_embedded_json(metadata[key]) for key in ARGUMENT_KEYS if key in metadata), None)
