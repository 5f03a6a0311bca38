"""One run: its spans, and how they hang together."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from tracetui.formats.values import NO_PARENT
from tracetui.model import siblings
from tracetui.model.span import Span, Status

_STATUS_PRECEDENCE: tuple[Status, ...] = ("open", "error", "cancelled", "unknown", "ok")


class Trace:
    __slots__ = (
        "_ancestor_hints",
        "_earliest_rootless",
        "_parent_ids",
        "_roots_for_now",
        "by_id",
        "earliest_ms",
        "ended",
        "failures",
        "group_heads",
        "id",
        "latest_ms",
        "moves",
        "roots",
        "spans",
        "unattached",
        "version",
    )

    def __init__(self, trace_id: str) -> None:
        self.id = trace_id
        self.spans: list[Span] = []
        self.by_id: dict[str, Span] = {}
        self.roots: Sequence[Span] = ()
        self.unattached: dict[str, Sequence[Span]] = {}
        """The tops of unattached subtrees, grouped by the id of the parent that they name."""
        self.group_heads: Sequence[Span] = ()
        """The first span of each of those groups."""
        self.failures: list[Span] = []
        self.ended = 0
        self.earliest_ms = math.inf
        self.latest_ms = -math.inf
        self.version = 0
        """Changes whenever anything in the trace does."""
        self.moves = 0
        """Changes whenever a span that was there already comes to hang somewhere else."""
        self._earliest_rootless: Span | None = None
        """None when it has to be looked for."""
        self._parent_ids: dict[str, str] = {}
        self._ancestor_hints: dict[str, Span] = {}
        self._roots_for_now: dict[str, list[Span]] | None = None
        """Roots that name a parent which need not be in the input, by that parent's id."""

    @property
    def first(self) -> Span:
        """The span on the first row: the earliest root, or else the earliest unattached span."""
        return (self.roots or self.group_heads)[0]

    @property
    def is_log(self) -> bool:
        """Whether its spans are the steps of a log, which count as siblings and not as so many roots."""
        return len(self.roots) == len(self.spans) > 0 and self.roots[0].attributes.is_logged_step

    @property
    def deciding_roots(self) -> Sequence[Span]:
        """Those whose status is the run's. Of a log, that is its last step."""
        return [self.roots[-1]] if self.is_log else self.roots

    @property
    def name(self) -> str:
        if self.is_log:
            return self.id
        if self.roots:
            # The OpenAI Agents SDK calls every root so.
            return self.roots[0].label if self.roots[0].name == "task" else self.roots[0].name
        self._earliest_rootless = self._earliest_rootless or min(self.spans)
        return self._earliest_rootless.name

    @property
    def status(self) -> Status:
        if self.is_log and self.open_count:
            return "open"
        statuses = {root.status for root in self.deciding_roots}
        return next((status for status in _STATUS_PRECEDENCE if status in statuses), "unknown")

    @property
    def open_count(self) -> int:
        return len(self.spans) - self.ended

    @property
    def unattached_count(self) -> int:
        return len(self._parent_ids)

    def parent_id(self, span: Span) -> str | None:
        """The parent that the span names, whether or not it hangs there."""
        return span.parent.id if span.parent else self._parent_ids.get(span.id)

    def why_unattached(self, span: Span) -> str | None:
        parent_id = self._parent_ids.get(span.id)
        if parent_id is None:
            return None
        return "cycle_detected" if parent_id in self.by_id else "parent_missing"

    def unattached_tops(self) -> Iterator[Span]:
        groups = [self.unattached[self._parent_ids[head.id]] for head in self.group_heads]
        return chain.from_iterable(groups)

    def tops(self) -> Iterator[Span]:
        """The roots and then the unattached spans, in display order."""
        return chain(self.roots, self.unattached_tops())

    def add(self, span: Span, parent_id: str | None) -> None:
        """Put a new span in its place, and the spans that waited for it beneath it."""
        by_id = self.by_id
        parent = by_id.get(parent_id)  # type: ignore[arg-type]
        by_id[span.id] = span
        self.spans.append(span)
        if span.id in self.unattached:
            self._adopt(span)
            parent = None
        if parent is None or parent_id in NO_PARENT:
            self._attach(span, parent_id)
        else:
            # A span with nothing beneath it closes no cycle, and mostly began after all its siblings.
            span.parent = parent
            children = parent.children
            if type(children) is list and children[-1].sort_key < span.sort_key:
                children.append(span)
            else:
                parent.children = siblings.insert(children, span)
        if self._roots_for_now:
            for child in self._roots_for_now.pop(span.id, ()):
                if self.parent_id(child) is None:
                    self.move(child, None, span.id)
        if not self.roots:
            earliest = self._earliest_rootless
            if span.number == 0 or (earliest and span.sort_key <= earliest.sort_key and span < earliest):
                self._earliest_rootless = span

    def move(self, span: Span, start: float | None, parent_id: str | None) -> None:
        """Give a span another start or parent, because a later record of it says so."""
        sort_key = span.sort_key if start is None else start
        if start is not None:
            span.started_at_ms = start
            self.earliest_ms, self.latest_ms = min(start, self.earliest_ms), max(start, self.latest_ms)
        if self.roots or (span is self._earliest_rootless and sort_key > span.sort_key):
            self._earliest_rootless = None
        cycle = self._cycle_through(span)
        parent_ids = [self._detach(member) for member in cycle]
        if len(cycle) > 1 or parent_ids[0] != parent_id:
            self._ancestor_hints.clear()
            self.moves += 1
        span.sort_key, parent_ids[0] = sort_key, parent_id
        for member, member_parent_id in zip(cycle, parent_ids, strict=True):
            self._attach(member, member_parent_id)
        if self._earliest_rootless:
            self._earliest_rootless = min(span, self._earliest_rootless)

    def release(self) -> None:
        """Unlink the spans: the garbage collector does not track them, so it cannot."""
        for span in self.spans:
            span.parent, span.children = None, ()

    def _attach(self, span: Span, parent_id: str | None) -> None:
        if parent_id is None or parent_id in NO_PARENT:
            self.roots = siblings.insert(self.roots, span)
        elif (parent := self.by_id.get(parent_id)) is None:
            # Datadog writes 0 for no parent, and other programs count their spans from 0.
            if parent_id == "0" or span.attributes.has_remote_parent:
                self.roots = siblings.insert(self.roots, span)
                self._roots_for_now = self._roots_for_now or {}
                self._roots_for_now.setdefault(parent_id, []).append(span)
            else:
                self._set_aside(span, parent_id)
        elif parent is span or (span.children and self._top_above(parent) is span):
            self._break_cycle(span, parent)
        else:
            span.parent = parent
            parent.children = siblings.insert(parent.children, span)

    def _detach(self, span: Span) -> str | None:
        if parent := span.parent:
            parent.children = siblings.remove(parent.children, span)
            span.parent = None
            return parent.id
        parent_id = self._parent_ids.pop(span.id, None)
        if parent_id is None:
            self.roots = siblings.remove(self.roots, span)
            return None
        group = self.unattached[parent_id]
        self.group_heads = siblings.remove(self.group_heads, group[0])
        group = siblings.remove(group, span)
        if group:
            self.unattached[parent_id] = group
            self.group_heads = siblings.insert(self.group_heads, group[0])
        else:
            del self.unattached[parent_id]
        return parent_id

    def _set_aside(self, span: Span, parent_id: str) -> None:
        self._parent_ids[span.id] = parent_id
        group = self.unattached.get(parent_id, ())
        head = group[0] if group else None
        group = self.unattached[parent_id] = siblings.insert(group, span)
        if group[0] is span:
            heads = siblings.remove(self.group_heads, head) if head else self.group_heads
            self.group_heads = siblings.insert(heads, span)

    def _adopt(self, parent: Span) -> None:
        self.moves += 1
        parent.children = self.unattached.pop(parent.id)
        self.group_heads = siblings.remove(self.group_heads, parent.children[0])
        for child in parent.children:
            child.parent = parent
            del self._parent_ids[child.id]

    def _top_above(self, span: Span) -> Span:
        """Amortised O(log n): each climb leaves hints that let later ones skip it."""
        climbed = []
        while span.parent:
            climbed.append(span.id)
            span = self._ancestor_hints.get(span.id) or span.parent
        for span_id in climbed[:-2]:
            self._ancestor_hints[span_id] = span
        return span

    def _break_cycle(self, span: Span, parent: Span) -> None:
        self._set_aside(span, parent.id)
        member = parent
        while above := member.parent:
            self._detach(member)
            self._set_aside(member, above.id)
            member = above

    def _cycle_through(self, span: Span) -> list[Span]:
        """The span, and the other members of its cycle if it is in one."""
        members = [span]
        if self.why_unattached(span) == "cycle_detected":
            while (member := self.by_id[self._parent_ids[members[-1].id]]) is not span:
                members.append(member)
        return members


def walk(tops: Iterable[Span]) -> Iterator[tuple[Span, int]]:
    """Every span at or beneath `tops` with its depth, in display order."""
    stack = [iter(tops)]
    while stack:
        depth = len(stack) - 1
        for span in stack[-1]:
            yield span, depth
            if span.children:
                stack.append(iter(span.children))
                break
        else:
            stack.pop()
