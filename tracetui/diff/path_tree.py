"""The shape of some runs: their spans merged by path of labels, with no ids, times or order."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice

from msgspec import Struct

from tracetui.analysis.recovery import Recovery
from tracetui.analysis.summary import Summary
from tracetui.analysis.trace_analysis import TraceAnalysis
from tracetui.contracts.retry_counts import is_fallback, is_retry
from tracetui.contracts.selectors import STANDARD_KINDS
from tracetui.formats.events import PLAIN_KIND
from tracetui.jobs import STEP, Job
from tracetui.model.forest import Forest
from tracetui.model.span import Memo, Span
from tracetui.model.trace import Trace, walk

# From best to worst.
OUTCOMES = ("recovered", "ok", "unknown", "cancelled", "error", "open")
KIND_BITS = {kind: 1 << index for index, kind in enumerate(STANDARD_KINDS)}
_RANKS = {outcome: rank for rank, outcome in enumerate(OUTCOMES)}
_ONLY: Memo[str, frozenset[str]] = Memo(lambda kind: frozenset({kind}))


class Visit(Struct, gc=False):
    """What one run has at one path."""

    span: Span
    """One of the spans, to point at."""
    kinds: frozenset[str] | set[str]
    count: int = 0
    attempts: int = 1
    """The highest attempt number."""
    retries: int = 0
    fallbacks: int = 0
    inferred: bool = False
    rank: int = 0
    """Of the worst outcome."""
    kinds_beneath: int = 0
    """The standard kinds further down, as `KIND_BITS`."""
    parents: int = 0
    """How many of the spans one level up have a child here that is neither a failure nor a fallback."""
    last_parent: Span | None = None

    @property
    def outcome(self) -> str:
        return OUTCOMES[self.rank]


class Branch(Struct, eq=False, gc=False):
    label: str
    visits: dict[int, Visit]
    """By the index of the run."""
    children: dict[str, "Branch"]


@dataclass
class PathTree:
    runs: list[Summary] = field(default_factory=list)
    rooted: Branch = field(default_factory=lambda: Branch("", {}, {}))
    """Its children are the roots."""
    unattached: Branch = field(default_factory=lambda: Branch("(unattached)", {}, {}))
    depth: int = 0
    also_named: dict[str, set[Branch]] = field(default_factory=dict)
    """Where spans stand that a selector can name by something else than their branch's label."""

    def add(self, forest: Forest, trace: Trace) -> Job[None]:
        analysis = TraceAnalysis(forest, trace)
        recovery = analysis.recovery
        self.runs.append(analysis.summary)
        yield from self._merge(self.rooted, trace.roots, trace, recovery)
        if trace.unattached:
            yield from self._merge(self.unattached, trace.unattached_tops(), trace, recovery)

    def branches(self) -> Iterator[Branch]:
        """Level by level."""
        found = [*self.rooted.children.values(), *self.unattached.children.values()]
        for branch in found:
            found += branch.children.values()
            yield branch

    def _merge(self, top: Branch, spans: Iterable[Span], trace: Trace, recovery: Recovery) -> Job[None]:
        run, links, done = len(self.runs) - 1, recovery.links, 0
        top.visits[run] = Visit(trace.first, frozenset(), 1)
        trail = [top]
        lineage: list[tuple[Visit, Visit]] = []
        rows = walk(spans)
        while some := list(islice(rows, STEP // 2)):
            for span, depth in some:
                label, other_name, kind, above = span.label, span.name, span.attributes.kind, trail[depth]
                if label != other_name and _is_filled_in(span):
                    label, other_name = other_name, label
                branch = above.children.get(label)
                if branch is None:
                    branch = above.children[label] = Branch(label, {}, {})
                    self.depth = max(self.depth, depth + 1)
                trail[depth + 1 :] = (branch,)
                visit = branch.visits.get(run)
                if visit is None:
                    visit = branch.visits[run] = Visit(span, _ONLY[kind])
                    lineage.append((above.visits[run], visit))
                elif kind not in visit.kinds:
                    visit.kinds = visit.kinds if isinstance(visit.kinds, set) else set(visit.kinds)
                    visit.kinds.add(kind)
                if other_name != label:
                    self.also_named.setdefault(other_name, set()).add(branch)
                visit.count += 1
                above.visits[run].kinds_beneath |= KIND_BITS.get(kind, 0)
                if (rank := _RANKS[span.status]) > visit.rank and span not in recovery.recovered_by:
                    visit.rank, visit.span = rank, span
                if span.attributes.declares_link or span in links.inferred:
                    _count_second_try(visit, span, recovery)
                    if is_fallback(links, span):
                        continue
                if span.parent is not visit.last_parent and span.status != "error":
                    visit.parents, visit.last_parent = visit.parents + 1, span.parent
            if len(some) == STEP // 2:
                yield
        for index, (upper, lower) in enumerate(reversed(lineage), 1):
            upper.kinds_beneath |= lower.kinds_beneath
            if not index % (10 * STEP):
                yield


def _is_filled_in(span: Span) -> bool:
    """`handle request {id}` is a step, and `handle request req-7` only one run's word for it."""
    return span.label == span.attributes.rendered_name and span.attributes.kind == PLAIN_KIND


def _count_second_try(visit: Visit, span: Span, recovery: Recovery) -> None:
    links = recovery.links
    visit.attempts = max(visit.attempts, recovery.attempt(span)[0])
    visit.retries += is_retry(links, span)
    visit.fallbacks += is_fallback(links, span)
    visit.inferred |= span in links.inferred


def path_tree_of(forest: Forest, traces: Iterable[Trace]) -> Job[PathTree]:
    shape = PathTree()
    for trace in traces:
        yield from shape.add(forest, trace)
    return shape
