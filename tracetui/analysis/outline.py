"""A trace in display order, which turns questions about subtrees into questions about ranges."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from typing import Any

from tracetui.jobs import STEP, Job
from tracetui.model.span import Span
from tracetui.model.trace import Trace


class _Rearranged(Sequence[Span]):
    """Spans by their numbers: unlike a list of a million, nothing to free or for the collector to visit."""

    def __init__(self, spans: Sequence[Span], numbers: Sequence[int]) -> None:
        self._span, self._numbers = spans.__getitem__, numbers

    def __len__(self) -> int:
        return len(self._numbers)

    def __iter__(self) -> Iterator[Span]:
        return map(self._span, self._numbers)

    def __getitem__(self, at: int | slice) -> Any:
        if isinstance(at, slice):
            return list(map(self._span, self._numbers[at]))
        return self._span(self._numbers[at])


class Outline:
    """Spans that arrived after it was made have no position."""

    def __init__(self, spans: Sequence[Span]) -> None:
        count = len(spans)
        self._numbers = array("i")
        self.spans: Sequence[Span] = _Rearranged(spans, self._numbers)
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
    outline = Outline(trace.spans)
    numbers, depths, positions, ends = outline._numbers, outline.depths, outline._positions, outline._ends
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
            numbers.append(number)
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
