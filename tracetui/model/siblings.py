"""Sequences of spans that stay in order, whatever order the spans arrive in."""

from bisect import bisect_left
from collections.abc import Sequence

from sortedcontainers import SortedList

from tracetui.model.span import Span

# A plain list is smaller and faster, until a change has to shift more spans than this.
_WIDE = 2000


def insert(siblings: Sequence[Span], span: Span) -> Sequence[Span]:
    """`siblings` with `span` in its place, in amortised O(log n). The caller keeps what is returned."""
    if not siblings:
        return [span]
    if type(siblings) is list:
        if siblings[-1].sort_key < span.sort_key:
            siblings.append(span)
            return siblings
        at = bisect_left(siblings, span)
        if len(siblings) - at < _WIDE:
            siblings.insert(at, span)
            return siblings
        siblings = SortedList(siblings)
    assert isinstance(siblings, SortedList)
    siblings.add(span)
    return siblings


def remove(siblings: Sequence[Span], span: Span) -> Sequence[Span]:
    """`siblings` without `span`. The caller keeps what is returned."""
    at = len(siblings) - 1 if siblings[-1] is span else index(siblings, span)
    if type(siblings) is list and len(siblings) - at > _WIDE:
        siblings = SortedList(siblings)
    assert isinstance(siblings, list | SortedList)
    del siblings[at]
    return siblings or ()


def index(siblings: Sequence[Span], span: Span) -> int:
    return siblings.bisect_left(span) if type(siblings) is SortedList else bisect_left(siblings, span)
