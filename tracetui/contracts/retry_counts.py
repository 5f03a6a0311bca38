"""Counting a run's retries and fallbacks, and how many retries earlier runs make normal."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

from tracetui.analysis.retries import Links, find_links
from tracetui.jobs import Job, finish, gather, in_steps
from tracetui.model.span import Span
from tracetui.model.trace import Trace


def is_retry(links: Links, span: Span) -> bool:
    """A second attempt is a retry even where the first left no span."""
    return span in links.retry_of or (span.attributes.attempt or 1) > 1


def is_fallback(links: Links, span: Span) -> bool:
    return span in links.fallback_for or span.attributes.kind == "fallback"


def second_tries(trace: Trace, links: Links) -> Job[list[Span]]:
    """Every span that may be a retry or a fallback."""
    return gather(
        trace.spans, lambda some: [s for s in some if s.attributes.declares_link or s in links.inferred]
    )


def declared_only(links: Links) -> Job[Links]:
    if not links.inferred:
        return links
    declared = Links()

    def keep(spans: Sequence[Span]) -> None:
        for span in spans:
            # A span with both links has one mark for the two, so its own record decides.
            if span in links.retry_of and (span not in links.inferred or _states_retry(links, span)):
                declared.add(declared.retry_of, span, links.retry_of[span])
            if span in links.fallback_for and span not in links.inferred:
                declared.add(declared.fallback_for, span, links.fallback_for[span])

    yield from in_steps(list(links.retry_of | links.fallback_for), keep)
    return declared


def _states_retry(links: Links, span: Span) -> bool:
    return span in links.fallback_for and bool(span.attributes.retry_of or (span.attributes.attempt or 1) > 1)


class RetryNorm:
    """For each kind of span, a percentile of the number of retries in a run."""

    def __init__(
        self, baseline: Iterable[Trace], percentile: float, files: Sequence[str], links: str
    ) -> None:
        self.percentile = percentile
        self.files = files
        self._retries: dict[object, Counter[str]] = {}
        self._counts: dict[str, list[int]] = {}
        """Most first, without the runs that have none."""
        for trace in baseline:
            found = finish(find_links(trace))
            found = finish(declared_only(found)) if links == "declared" else found
            retries = Counter(s.kind for s in finish(second_tries(trace, found)) if is_retry(found, s))
            self._retries[_identity(trace)] = retries
            for kind, count in retries.items():
                self._counts.setdefault(kind, []).append(count)
        for counts in self._counts.values():
            counts.sort(reverse=True)

    def runs_besides(self, trace: Trace) -> int:
        """A baseline that has had the run appended to it must not vouch for that run."""
        return len(self._retries) - (_identity(trace) in self._retries)

    def allowed(self, trace: Trace, kind: str) -> int:
        """By nearest rank, so always a count that some other run had."""
        runs, counts = self.runs_besides(trace), self._counts.get(kind, [])
        index = runs - max(math.ceil(round(runs * self.percentile / 100, 9)), 1)
        own = self._retries.get(_identity(trace), Counter())[kind]
        index += index < len(counts) and own >= counts[index]
        return counts[index] if index < len(counts) else 0


def _identity(trace: Trace) -> object:
    """Simple loggers call every run `run_1`, so an id alone does not tell runs apart."""
    return trace.id, trace.earliest_ms, len(trace.spans)
