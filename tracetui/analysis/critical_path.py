"""The spans that a run was actually waiting for."""

from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import Literal

from tracetui.jobs import STEP, Job, gather
from tracetui.model.span import UNTIMED, Span
from tracetui.model.trace import Trace


class CriticalPath:
    def __init__(self) -> None:
        self.basis: Literal["declared", "inferred"] | None = None
        """None when no root has a duration."""
        self.stretches: dict[Span, list[float]] = {}
        """For each span on the path, when the run waited for it alone: end, start, end, start…"""

    def critical_ms(self, span: Span) -> float | None:
        edges = self.stretches.get(span)
        if edges is None:
            return None
        return round(sum(end - start for end, start in zip(edges[::2], edges[1::2], strict=True)), 3)

    @property
    def title(self) -> str:
        return "critical path" if self.basis == "declared" else "likely critical path (inferred from timing)"


def find_critical_path(trace: Trace) -> Job[CriticalPath]:
    path = CriticalPath()
    pending = [(root, root.start, end) for root in trace.roots if (end := _end(root)) is not None]
    any_child = any_undeclared = False
    work = 0
    while pending:
        span, start, cursor = pending.pop()
        edges = path.stretches[span] = []
        if span.children:
            any_child = True
            blockers, undeclared = yield from _blockers(span.children, start, cursor)
            any_undeclared |= undeclared
            allowed: tuple[str, ...] | None = None
            for child_end, child_start, child in reversed(blockers):
                if child_end <= cursor and (allowed is None or child.id in allowed):
                    if child_end < cursor:
                        edges += (cursor, child_end)
                    pending.append((child, child_start, child_end))
                    cursor, allowed = child_start, child.facts.depends_on
                if not (work := work + 1) % STEP:
                    yield work / 2 / len(trace.spans)
        if start < cursor:
            edges += (cursor, start)
        if not (work := work + 1) % STEP:
            yield work / 2 / len(trace.spans)
    if path.stretches:
        path.basis = "declared" if any_child and not any_undeclared else "inferred"
    return path


def _blockers(
    children: Sequence[Span], start: float, end: float
) -> Job[tuple[list[tuple[float, float, Span]], bool]]:
    """The children that can block, clipped to their parent and in order of their ends."""
    undeclared = False

    def clipped(some: Sequence[Span]) -> Iterator[tuple[float, float, Span]]:
        nonlocal undeclared
        for child in some:
            dependency, child_end = child.facts.dependency, _end(child)
            undeclared |= dependency is None
            if dependency == "optional" or (dependency == "alternative" and child.status == "cancelled"):
                continue
            if child_end is None or child_end < start or child.start > end:
                continue
            # Merely touching the parent's edge from outside is no overlap.
            if child.start == child_end or (child_end > start and child.start < end):
                yield min(child_end, end), max(child.start, start), child

    blockers = yield from gather(children, clipped)
    blockers.sort(key=itemgetter(0))
    return blockers, undeclared


def _end(span: Span) -> float | None:
    return None if span.ended_at_ms is None or span.start >= UNTIMED else max(span.start, span.ended_at_ms)
