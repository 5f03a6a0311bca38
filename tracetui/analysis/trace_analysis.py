"""Everything that is derived from one run. Every view, rule and command reads it from here."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Generic, TypeVar

from tracetui.analysis.critical_path import CriticalPath, find_critical_path
from tracetui.analysis.landmarks import Landmarks, find_landmarks
from tracetui.analysis.outline import Outline, make_outline
from tracetui.analysis.reasons import Reasons
from tracetui.analysis.recovery import Recovery, find_recovery
from tracetui.analysis.retries import Links, find_links
from tracetui.analysis.summary import Summary, summarise
from tracetui.analysis.timing import plausible_limits, self_times
from tracetui.analysis.usage import SubtreeUsage, Usage, count_usage, total_subtrees
from tracetui.jobs import Job, finish
from tracetui.model.content import Content, content_of
from tracetui.model.forest import Forest
from tracetui.model.span import Span
from tracetui.model.trace import Trace

T = TypeVar("T")


class cached_job(Generic[T]):
    """A `cached_property` whose work is a job, which `TraceAnalysis.prepare` can also run in steps."""

    def __init__(self, start: Callable[["TraceAnalysis"], Job[T]]) -> None:
        self.start = start

    def __get__(self, analysis: "TraceAnalysis", owner: object = None) -> T:
        finish(analysis.prepare(self.start.__name__))
        value: T = vars(analysis)[self.start.__name__]
        return value


class TraceAnalysis:
    """Of one version of a trace. Each part is worked out once, when it is first read."""

    def __init__(self, forest: Forest, trace: Trace) -> None:
        self.forest, self.trace, self.version = forest, trace, trace.version
        self._under_way: dict[str, Job[Any]] = {}

    def prepare(self, *parts: str) -> Job[None]:
        """Work out the parts in steps, so that reading them does not wait. Dropping the job loses no work."""
        done, under_way = vars(self), self._under_way
        for part in parts:
            while part not in done:
                if part not in under_way:
                    under_way[part] = vars(TraceAnalysis)[part].start(self)
                try:
                    yield next(under_way[part])
                except StopIteration as finished:
                    done[part] = finished.value
                    del under_way[part]

    def has(self, part: str) -> bool:
        return part in vars(self)

    @cached_job
    def outline(self) -> Job[Outline]:
        return make_outline(self.trace)

    @cached_job
    def links(self) -> Job[Links]:
        return find_links(self.trace)

    @cached_job
    def recovery(self) -> Job[Recovery]:
        yield from self.prepare("links")
        return (yield from find_recovery(self.forest, self.trace, self.links))

    @cached_job
    def usage(self) -> Job[Usage]:
        return count_usage(self.trace)

    @cached_job
    def subtree_usage(self) -> Job[SubtreeUsage]:
        yield from self.prepare("usage", "outline")
        return (yield from total_subtrees(self.usage, self.outline))

    @cached_job
    def summary(self) -> Job[Summary]:
        yield from self.prepare("usage")
        # Links matter to a summary only where there is a failure to recover from.
        if not self.trace.failures:
            return summarise(self.trace, None, self.usage)
        yield from self.prepare("recovery")
        return summarise(self.trace, self.recovery, self.usage)

    @cached_job
    def landmarks(self) -> Job[Landmarks]:
        yield from self.prepare("outline", "recovery")
        return (yield from find_landmarks(self.outline, self.recovery))

    @cached_job
    def self_times(self) -> Job[Sequence[float]]:
        return self_times(self.trace)

    @cached_job
    def time_limits(self) -> Job[tuple[float | None, float | None]]:
        return plausible_limits(self.trace)

    @cached_job
    def critical_path(self) -> Job[CriticalPath]:
        return find_critical_path(self.trace)

    @cached_property
    def reasons(self) -> Reasons:
        return Reasons(self.forest, self.trace)

    def content(self, span: Span) -> Content:
        """Read from the input each time, so that memory does not grow with prompts."""
        return content_of(self.forest, self.trace, span)

    def self_ms(self, span: Span) -> float | None:
        times = self.self_times
        known = span.number < len(times) and not math.isnan(times[span.number])
        return round(times[span.number], 3) if known else None


class AnalysisCache:
    """The analysis of each run, for as long as the run does not change."""

    def __init__(self, forest: Forest) -> None:
        self.forest = forest
        self._analyses: dict[Trace, TraceAnalysis] = {}

    def of(self, trace: Trace) -> TraceAnalysis:
        analysis = self._analyses.get(trace)
        if analysis is None or analysis.version != trace.version:
            analysis = self._analyses[trace] = TraceAnalysis(self.forest, trace)
        return analysis
