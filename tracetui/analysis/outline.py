"""A trace in display order, which turns questions about subtrees into questions about ranges."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from tracetui.jobs import STEP, Job
from tracetui.model.span import Span
from tracetui.model.trace import Trace


class Outline:
    """Spans that arrived after it was made have no position."""

    def __init__(self, count: int) -> None:
        self.spans: list[Span] = []
        self.depths = array("i")
        """By position."""
        self._positions = array("i", [-1]) * count
        self._ends = array("i", [0]) * count

    def position(self, span: Span) -> int:
        return self._positions[span.number] if span.number < len(self._positions) else -1

    def depth(self, span: Span) -> int:
        return self.depths[self.position(span)] if self.position(span) >= 0 else 0

    def beneath(self, span: Span) -> range:
        """The positions of the span's descendants."""
        position = self.position(span)
        return range(position + 1, self._ends[span.number]) if position >= 0 else range(0)

    def after(self, span: Span) -> Span | None:
        """The first span that follows the span and all beneath it."""
        position = max(self._ends[span.number], self.position(span) + 1)
        return self.spans[position] if position < len(self.spans) else None

    def count_beneath(self, span: Span, marked: Sequence[Span]) -> int:
        """How many of `marked`, which is in display order, are descendants of the span."""
        positions = self.beneath(span)
        return self.rank(marked, positions.stop) - self.rank(marked, positions.start) if positions else 0

    def rank(self, marked: Sequence[Span], position: int) -> int:
        return bisect_left(marked, position, key=self.position)

    def step(self, marked: Sequence[Span], span: Span, direction: int) -> int:
        """The index of the next or previous of `marked` as seen from the span, wrapping around."""
        position = self.position(span) if self.position(span) >= 0 else len(self.spans)
        if direction > 0:
            return bisect_right(marked, position, key=self.position) % len(marked)
        return (self.rank(marked, position) - 1) % len(marked)


def make_outline(trace: Trace) -> Job[Outline]:
    count = len(trace.spans)
    outline = Outline(count)
    spans, depths, positions, ends = outline.spans, outline.depths, outline._positions, outline._ends
    parents: list[int] = []
    stack = [trace.tops()]
    position, pause_at = 0, STEP
    while stack:
        depth = len(parents)
        for span in stack[-1]:
            number = span.number
            if number >= count or positions[number] >= 0:
                continue
            positions[number] = position
            position += 1
            spans.append(span)
            depths.append(depth)
            if span.children:
                parents.append(number)
                stack.append(iter(span.children))
                break
            if position >= pause_at:
                break
        else:
            stack.pop()
            if parents:
                ends[parents.pop()] = position
            pause_at -= 1
        if position >= pause_at:
            pause_at = position + STEP
            yield
    return outline
