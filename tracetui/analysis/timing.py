"""Wall time, self time, and the stretch of time that a run plausibly covers."""

import math
from array import array
from collections.abc import Sequence

from tracetui.jobs import STEP, Job, gather
from tracetui.model.span import UNTIMED, Span
from tracetui.model.trace import Trace

# A time this far from all the others is a wrong clock or a wrong zone sooner than a long wait.
_ABSURD_GAP_MS = 50 * 60 * 1000
_ABSURD_FACTOR = 1000
_SAMPLED_SPANS = 1000


def wall_ms(trace: Trace) -> float | None:
    """From the first root's start to the last root's end. Never a sum."""
    ends = [max(root.start, root.ended_at_ms) for root in trace.roots if root.ended_at_ms is not None]
    if not ends or len(ends) < len(trace.roots) or max(ends) >= UNTIMED:
        return None
    return round(max(ends) - trace.roots[0].start, 3)


def self_times(trace: Trace) -> Job[Sequence[float]]:
    """By span number: the duration less the union of the children's intervals. NaN where unknown."""
    times = array("d")
    count, work = len(trace.spans), 0
    for number in range(count):
        span = trace.spans[number]
        end = span.ended_at_ms
        own = math.nan if end is None or span.start >= UNTIMED else 0.0
        covered_to = span.start
        for child in span.children:
            if child.ended_at_ms is None or child.start >= UNTIMED or end is None:
                own = math.nan
                break
            if child.start > covered_to and covered_to < end:
                own += min(child.start, end) - covered_to
            covered_to = max(covered_to, child.start, child.ended_at_ms)
            if not (work := work + 1) % STEP:
                yield number / count
        times.append(own + (end - covered_to) if end is not None and end > covered_to else own)
        if not (work := work + 1) % STEP:
            yield number / count
    return times


def plausible_limits(trace: Trace) -> Job[tuple[float | None, float | None]]:
    """The earliest and the latest believable time, each only if the trace has an absurd one beyond it."""
    if not trace.latest_ms - trace.earliest_ms > _ABSURD_GAP_MS:
        return None, None
    times = sorted(_times(trace.spans[:: len(trace.spans) // _SAMPLED_SPANS + 1]))
    if not times:
        return None, None
    # The narrowest stretch that holds more than half of the times is surely the run's own.
    half = len(times) // 2
    low = min(range(len(times) - half), key=lambda index: times[index + half] - times[index])
    high = low + half

    def reach() -> float:
        return max(_ABSURD_GAP_MS, _ABSURD_FACTOR * (times[high] - times[low]))

    while True:
        if low > 0 and times[low] - times[low - 1] <= reach():
            low -= 1
        elif high < len(times) - 1 and times[high + 1] - times[high] <= reach():
            high += 1
        else:
            break
    floor, ceiling = times[low] - reach(), times[high] + reach()
    if floor <= trace.earliest_ms and trace.latest_ms <= ceiling:
        return None, None

    def extremes(some: Sequence[Span]) -> list[float]:
        believable = [time for time in _times(some) if floor <= time <= ceiling]
        return [min(believable), max(believable)] if believable else []

    found = [times[low], *(yield from gather(trace.spans, extremes))]
    return min(found) if trace.earliest_ms < floor else None, max(
        found
    ) if trace.latest_ms > ceiling else None


def _times(spans: Sequence[Span]) -> list[float]:
    return [time for span in spans for time in (span.started_at_ms, span.ended_at_ms) if time is not None]
