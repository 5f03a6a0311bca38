"""Compares runs by what should outlast a re-run: kinds, relations, second tries and outcomes."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import reduce
from operator import and_, attrgetter
from statistics import median
from typing import Literal

from msgspec import Struct

from tracetui.analysis.patterns import pattern_of
from tracetui.analysis.trace_analysis import TraceAnalysis
from tracetui.diff.path_tree import KIND_BITS, Branch, PathTree
from tracetui.jobs import Job
from tracetui.model.diagnostics import Diagnostic, clip_name
from tracetui.model.forest import Forest
from tracetui.model.trace import Trace

Invariant = Literal["run", "relation", "kind", "attempts", "retries", "fallbacks", "outcome"]
Change = Literal["missing", "new", "changed"]
_Pair = tuple[Branch, Branch]
# Whole paths would cost the square of a chain's depth.
_LONGEST_PATH = 12
# The root, and the branches directly beneath it.
_OUTCOME_DEPTH = 2
_SECOND_TRIES: tuple[Invariant, ...] = ("attempts", "retries", "fallbacks")
_TRAITS = attrgetter("kinds", "count", *_SECOND_TRIES)
_MEASURES = {"wallMs": "wall_ms", "tokens": "tokens", "costUsd": "cost_usd"}


class Difference(Struct, rename="camel", gc=False):
    invariant: Invariant
    change: Change
    path: list[str]
    message: str
    runs: int
    """How many runs differ so. The remaining fields point at one of them."""
    trace_id: str
    span_id: str
    file: str
    line: int


class Drift(Struct, rename="camel", gc=False):
    """A change that is only information. Figures are medians over the runs."""

    measure: str
    path: list[str]
    baseline: float
    candidate: float


class Pairing(Struct, rename="camel"):
    """The baseline runs and the candidate runs that have one root name."""

    name: str
    baseline_runs: int
    candidate_runs: int
    differences: list[Difference]
    information: list[Drift]


class Comparison(Struct):
    pairings: list[Pairing]

    @property
    def differs(self) -> bool:
        return any(pairing.differences for pairing in self.pairings)


def compare_runs(baselines: Iterable[TraceAnalysis | None], candidate: TraceAnalysis) -> Job[Comparison]:
    before, after = PathTree(), PathTree()
    name = ""
    for baseline in baselines:
        if baseline:
            before.add(baseline)
            name = baseline.trace.name
        yield
    after.add(candidate)
    return Comparison([_Comparer(name, before, after).compare()])


def compare_files(baseline: Forest, candidate: Forest, chosen: Sequence[Trace] | None = None) -> Comparison:
    """With `chosen` runs of the candidate, baseline runs of other names are not missed."""
    before = _trees_by_root(baseline, baseline.traces)
    after = _trees_by_root(candidate, chosen or candidate.traces)
    if len(before) == len(after) == 1:
        after = dict(zip(before, after.values(), strict=True))
    pairings = []
    for name in after if chosen else before | after:
        if name in before and name in after:
            pairings.append(_Comparer(name, before[name], after[name]).compare())
        else:
            pairings.append(_unpaired(name, before.get(name), after.get(name)))
    for side, forest, traces in (
        ("baseline", baseline, baseline.traces),
        ("candidate", candidate, chosen or candidate.traces),
    ):
        if repeats := [forest.duplicates[trace.id] for trace in traces if trace.id in forest.duplicates]:
            pairings[0].differences.append(_not_compared(side, repeats))
    return Comparison(pairings)


def _not_compared(side: str, repeats: list[Diagnostic]) -> Difference:
    """Two runs that share an id look like the first alone."""
    first, message = repeats[0], f"the {side} repeats span ids, and those spans could not be compared"
    where = first.trace_id or "", first.span_id or "", first.file, first.line
    return Difference("run", "changed", ["(duplicates)"], message, len(repeats), *where)


def _trees_by_root(forest: Forest, traces: Sequence[Trace]) -> dict[str, PathTree]:
    by_name: dict[str, PathTree] = defaultdict(PathTree)
    for trace in traces:
        # Of several roots, not the earliest: their order must not count.
        name = min((pattern_of(root.name, root.kind) for root in trace.roots), default="(no root)")
        by_name[name].add(TraceAnalysis(forest, trace))
    return by_name


def _unpaired(name: str, before: PathTree | None, after: PathTree | None) -> Pairing:
    tree = before or after
    assert tree
    change: Change = "missing" if before else "new"
    message = f"no {'candidate' if before else 'baseline'} run has this root"
    runs, span = len(tree.runs), tree.rooted.visits[0].span
    where = tree.runs[0].trace_id, span.id, span.ref.file, span.ref.line
    difference = Difference("run", change, [name], message, runs, *where)
    return Pairing(name, runs if before else 0, runs if after else 0, [difference], [])


class _Comparer:
    """What every baseline run has is required of each candidate run, and what any has is allowed."""

    def __init__(self, name: str, before: PathTree, after: PathTree) -> None:
        self._before, self._after = before, after
        self._pairing = Pairing(name, len(before.runs), len(after.runs), [], [])
        self._trail: list[str] = []

    def compare(self) -> Pairing:
        self._note_measures()
        self._descend(self._pair_roots(), has_outcomes=True)
        self._descend(self._pair_children(self._before.loose, self._after.loose), has_outcomes=False)
        return self._pairing

    def _pair_roots(self) -> list[_Pair]:
        old, new = self._before.rooted, self._after.rooted
        if len(old.children) == len(new.children) == 1 and old.children.keys() != new.children.keys():
            (was,), (now,) = old.children.values(), new.children.values()
            message = f"root {clip_name(was.label)} → {clip_name(now.label)}"
            self._differ("run", "changed", message, now, list(now.visits), child=now.label)
            return [(was, now)]
        return self._pair_children(old, new)

    def _descend(self, pairs: list[_Pair], *, has_outcomes: bool) -> None:
        pending = [(pair, 0) for pair in reversed(pairs)]
        while pending:
            (old, new), depth = pending.pop()
            self._trail[depth:] = (new.label,)
            self._compare_branch(old, new, has_outcomes and depth < _OUTCOME_DEPTH)
            pending += [(pair, depth + 1) for pair in reversed(self._pair_children(old, new))]
        self._trail.clear()

    def _pair_children(self, old: Branch, new: Branch) -> list[_Pair]:
        """Reports the children that are missing or new, at their tops alone."""
        pairs = []
        for label in sorted(old.children | new.children):
            was, now = old.children.get(label), new.children.get(label)
            has = now.visits if now else {}
            if was and self._is_required(was) and (lacking := len(new.visits) - len(has)):
                example = next(run for run in new.visits if run not in has)
                self._differ(
                    "relation", "missing", "missing" + _size(was), new, [example], child=label, count=lacking
                )
            if was and now:
                pairs.append((was, now))
            elif now:
                what = "new fallback" if any(visit.fallbacks for visit in has.values()) else "new"
                self._differ("relation", "new", what + _size(now), now, list(has), child=label)
        return pairs

    def _compare_branch(self, old: Branch, new: Branch, with_outcome: bool) -> None:
        was, now = old.visits.values(), new.visits.values()
        if len(was) > 1:
            self._compare_kinds_beneath(old, new)
        if with_outcome:
            allowed = {visit.outcome for visit in was}
            for outcome in sorted({visit.outcome for visit in now} - allowed):
                runs = [run for run, visit in new.visits.items() if visit.outcome == outcome]
                self._differ("outcome", "changed", f"{' or '.join(sorted(allowed))} → {outcome}", new, runs)
        if len(was) == len(now) == 1 and _TRAITS(*was) == _TRAITS(*now):
            return
        self._compare_kinds(old, new)
        for name in _SECOND_TRIES:
            self._compare_count(name, old, new)
        counts, new_counts = [visit.count for visit in was], [visit.count for visit in now]
        if not min(counts) <= (usual := median(new_counts)) <= max(counts):
            self._pairing.information.append(Drift("repeats", self._path(), median(counts), usual))

    def _compare_kinds(self, old: Branch, new: Branch) -> None:
        kinds = [visit.kinds for visit in old.visits.values()]
        allowed = set().union(*kinds)
        required = allowed.intersection(*kinds) if self._is_required(old) else set()
        odd = [run for run, visit in new.visits.items() if not required <= visit.kinds <= allowed]
        if odd:
            was, now = (clip_name(", ".join(sorted(some))) for some in (allowed, new.visits[odd[0]].kinds))
            self._differ("kind", "changed", f"kind {was} → {now}", new, odd)

    def _compare_kinds_beneath(self, old: Branch, new: Branch) -> None:
        """For a kind that every baseline run has beneath the branch, but not all in the same place."""
        required = reduce(and_, (visit.kinds_beneath for visit in old.visits.values()))
        if not required or not self._is_required(old):
            return
        children = [child.visits.values() for child in old.children.values() if self._is_required(child)]
        for kind, bit in KIND_BITS.items():
            runs = [run for run, visit in new.visits.items() if required & bit & ~visit.kinds_beneath]
            if runs and not any(
                all(kind in v.kinds for v in visits) or all(v.kinds_beneath & bit for v in visits)
                for visits in children
            ):
                self._differ("kind", "changed", f"no {kind} span beneath it", new, runs)

    def _compare_count(self, name: Invariant, old: Branch, new: Branch) -> None:
        count = attrgetter(name)
        counts = list(map(count, old.visits.values()))
        least, most = min(counts), max(counts)
        odd = {run: visit for run, visit in new.visits.items() if not least <= count(visit) <= most}
        if odd:
            message = f"{name} {_range(counts)} → {_range(list(map(count, odd.values())))}"
            if any(visit.inferred for visit in (*old.visits.values(), *odd.values())):
                message += " (inferred)"
            self._differ(name, "changed", message, new, list(odd))

    def _note_measures(self) -> None:
        for measure, field in _MEASURES.items():
            was, now = (
                [value for run in tree.runs if (value := getattr(run, field)) is not None]
                for tree in (self._before, self._after)
            )
            if was and now and median(was) != median(now):
                self._pairing.information.append(Drift(measure, [], median(was), median(now)))

    def _is_required(self, old: Branch) -> bool:
        return len(old.visits) == len(self._before.runs)

    def _differ(
        self,
        invariant: Invariant,
        change: Change,
        message: str,
        at: Branch,
        runs: Sequence[int],
        *,
        child: str | None = None,
        count: int | None = None,
    ) -> None:
        span = at.visits[runs[0]].span
        where = self._after.runs[runs[0]].trace_id, span.id, span.ref.file, span.ref.line
        path = self._path() + ([] if child is None else [child])
        difference = Difference(invariant, change, path, message, count or len(runs), *where)
        self._pairing.differences.append(difference)

    def _path(self) -> list[str]:
        trail = self._trail
        if len(trail) <= _LONGEST_PATH:
            return trail.copy()
        return [*trail[:2], f"… {len(trail) - 4:,} levels …", *trail[-2:]]


def _size(branch: Branch) -> str:
    """Names what goes with a branch that is missing or new."""
    labels = sorted(branch.children)
    more = f" and {len(labels) - 3:,} more" if len(labels) > 3 else ""
    return f", with {', '.join(map(clip_name, labels[:3]))}{more} beneath it" if labels else ""


def _range(counts: Sequence[int]) -> str:
    least, most = min(counts), max(counts)
    return f"{least:,}" if least == most else f"{least:,}–{most:,}"
