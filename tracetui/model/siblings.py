"""Sequences of spans that stay in order, whatever order the spans arrive in."""

from bisect import bisect_left, insort
from collections.abc import Sequence

from sortedcontainers import SortedList

from tracetui.model.span import Span

# Up to here a plain list is smaller and faster; beyond, inserting far from its end is not.
_WIDE = 2000


def insert(siblings: Sequence[Span], span: Span) -> Sequence[Span]:
    """`siblings` with `span` in its place, in O(log n). The caller keeps what is returned."""
    if type(siblings) is list:
        insort(siblings, span)
        return siblings if len(siblings) < _WIDE else SortedList(siblings)
    if not siblings:
        return [span]
    assert isinstance(siblings, SortedList)
    siblings.add(span)
    return siblings


def remove(siblings: Sequence[Span], span: Span) -> None:
    assert isinstance(siblings, list | SortedList)
    del siblings[index(siblings, span)]


def index(siblings: Sequence[Span], span: Span) -> int:
    return siblings.bisect_left(span) if type(siblings) is SortedList else bisect_left(siblings, span)
