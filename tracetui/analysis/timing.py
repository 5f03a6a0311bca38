"""Wall time, self time, and the stretch of time that a run plausibly covers."""

import math
from array import array
from collections.abc import Sequence
from itertools import islice

from tracetui.jobs import STEP, Job, gather
from tracetui.model.span import UNTIMED, Span
from tracetui.model.trace import Trace

# A time this far from all the others is a wrong clock or a wrong zone sooner than a long wait.
_ABSURD_GAP_MS = 50 * 60 * 1000
_ABSURD_FACTOR = 1000
_SAMPLED_SPANS = 1000


def wall_ms(roots: Sequence[Span]) -> Job[float | None]:
    """From the first root's start to the last root's end. Never a sum."""
    if not roots:
        return None
    start = roots[0].start
    end = max((yield from gather(roots, lambda some: [max(map(_end, some), default=start)])))
    return round(end - start, 3) if end < UNTIMED else None


def _end(span: Span) -> float:
    return UNTIMED if span.ended_at_ms is None else max(span.start, span.ended_at_ms)


def self_times(trace: Trace) -> Job[Sequence[float]]:
    """By span number: the duration less the union of the children's intervals. NaN where unknown."""
    times = array("d")
    count, work = len(trace.spans), 0
    for span in islice(trace.spans, count):
        covered_to, end = span.start, span.ended_at_ms
        if end is None or covered_to >= UNTIMED:
            own = math.nan
        else:
            own = 0.0
            for child in span.children:
                child_start, child_end = child.start, child.ended_at_ms
                if child_end is None or child_start >= UNTIMED:
                    own = math.nan
                    break
                if child_start > covered_to:
                    if covered_to < end:
                        own += (child_start if child_start < end else end) - covered_to
                    covered_to = child_start
                if child_end > covered_to:
                    covered_to = child_end
                if not (work := work + 1) % STEP:
                    yield len(times) / count
            if end > covered_to:
                own += end - covered_to
        times.append(own)
        if not (work := work + 1) % STEP:
            yield len(times) / count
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
    earliest = min(found) if trace.earliest_ms < floor else None
    return earliest, max(found) if trace.latest_ms > ceiling else None


def _times(spans: Sequence[Span]) -> list[float]:
    return [time for span in spans for time in (span.started_at_ms, span.ended_at_ms) if time is not None]
