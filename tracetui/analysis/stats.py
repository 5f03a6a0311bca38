"""Counts, times and usage by operation."""

import math
from array import array
from collections.abc import Iterable, Sequence

from msgspec import Struct

from tracetui.analysis.retries import Links, Operation, operation
from tracetui.analysis.search import Search
from tracetui.analysis.trace_analysis import TraceAnalysis
from tracetui.analysis.usage import Usage
from tracetui.jobs import Job, chunks
from tracetui.model.span import Span, SpanAttributes
from tracetui.model.trace import Trace


class OperationStats(Struct, rename="camel"):
    """Open spans are counted, but have no duration to add to any time."""

    kind: str
    label: str
    model: str | None
    count: int = 0
    errors: int = 0
    retries: int = 0
    open: int = 0
    p50_ms: float | None = None
    p95_ms: float | None = None
    self_ms: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None

    @property
    def tokens(self) -> int | None:
        return None if self.input_tokens is None else self.input_tokens + (self.output_tokens or 0)


class Tally:
    def __init__(self, key: Operation, trace: Trace, span: Span) -> None:
        self.stats = OperationStats(*key)
        self.slowest = self.costliest = (trace, span)
        """The span with the most self time, and the one with the most tokens."""
        self._most_self_ms = self._most_tokens = -1.0
        self._durations = array("d")

    def add(self, trace: Trace, span: Span, self_ms: float, links: Links, usage: Usage) -> None:
        stats = self.stats
        stats.count += 1
        stats.errors += span.status == "error"
        stats.open += span.status == "open"
        if span in links.retry_of or span.attributes.declares_link:
            stats.retries += span in links.retry_of or (span.attributes.attempt or 1) > 1
        if span.ended_at_ms is not None and span.started_at_ms is not None:
            self._durations.append(span.ended_at_ms - span.started_at_ms)
        if self_ms >= 0:
            stats.self_ms = (stats.self_ms or 0) + self_ms
            if self_ms > self._most_self_ms:
                self._most_self_ms, self.slowest = self_ms, (trace, span)
        if span.input_tokens or span.output_tokens or span.cost_usd:
            self._add_usage(trace, span, *usage.counted(span))

    def close(self) -> None:
        stats = self.stats
        if durations := sorted(self._durations):
            stats.p50_ms, stats.p95_ms = (max(round(percentile(durations, p), 3), 0) for p in (50, 95))
        stats.self_ms = stats.self_ms and round(stats.self_ms, 3)
        stats.cost_usd = stats.cost_usd and round(stats.cost_usd, 9)
        del self._durations[:]

    def _add_usage(self, trace: Trace, span: Span, tokens_in: int, tokens_out: int, cost: float) -> None:
        stats = self.stats
        if tokens_in or tokens_out:
            stats.input_tokens = (stats.input_tokens or 0) + tokens_in
            stats.output_tokens = (stats.output_tokens or 0) + tokens_out
            if tokens_in + tokens_out > self._most_tokens:
                self._most_tokens, self.costliest = tokens_in + tokens_out, (trace, span)
        if cost:
            stats.cost_usd = (stats.cost_usd or 0) + cost


def find_stats(analyses: Iterable[TraceAnalysis], where: Search | None = None) -> Job[list[Tally]]:
    """The operation with the most self time first."""
    tallies: dict[Operation, Tally] = {}
    known: dict[tuple[str, SpanAttributes], Tally] = {}
    for analysis in analyses:
        yield from analysis.prepare("links", "usage", "self_times")
        trace, links, usage, times = analysis.trace, analysis.links, analysis.usage, analysis.self_times
        for some in chunks((yield from where.among(trace, trace.spans)) if where else trace.spans):
            for span in some:
                tally = known.get((span.name, span.attributes))
                if tally is None:
                    key = operation(span)
                    tally = tallies.get(key) or tallies.setdefault(key, Tally(key, trace, span))
                    if len(known) < 2**16:
                        known[span.name, span.attributes] = tally
                self_ms = times[span.number] if span.number < len(times) else math.nan
                tally.add(trace, span, self_ms, links, usage)
            yield
    for tally in tallies.values():
        tally.close()
        yield
    return sorted(tallies.values(), key=lambda tally: -(tally.stats.self_ms or 0))


def percentile(ordered: Sequence[float], share: float) -> float:
    """By nearest rank, so always a value that occurred."""
    return ordered[math.ceil(share * len(ordered) / 100) - 1]
