"""Retries and fallbacks: the links that a trace declares, and those that its timing implies."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import islice
from operator import attrgetter

from tracetui.analysis.ancestry import Nearest
from tracetui.jobs import Job, gather, in_steps
from tracetui.model.span import UNTIMED, Span
from tracetui.model.trace import Trace

# JavaScript starts spans on whole milliseconds, so a retry can seem to begin before the failure ends.
CLOCK_SLACK_MS = 1
# A successful call often names the dated release of the model that a failed one only asked for.
_RELEASE_DATE = re.compile(r"[-@]\d{4}-?\d\d-?\d\d$")
_LINKING_STEP = 200
_START = attrgetter("start")

Operation = tuple[str, str, str | None]
_Scope = Span | str | None


class Links:
    __slots__ = ("fallback_for", "followers", "inferred", "retry_of")

    def __init__(self) -> None:
        self.retry_of: dict[Span, Span] = {}
        self.fallback_for: dict[Span, Span] = {}
        self.followers: dict[Span, list[Span]] = {}
        """The spans that retry or stand in for each span."""
        self.inferred: set[Span] = set()
        """The spans whose link rests on timing alone."""

    def add(self, table: dict[Span, Span], span: Span, earlier: Span, *, inferred: bool = False) -> None:
        table[span] = earlier
        self.followers.setdefault(earlier, []).append(span)
        if inferred:
            self.inferred.add(span)


def operation(span: Span) -> Operation:
    return span.facts.kind, span.label, _model_family(span.model)


def find_links(trace: Trace) -> Job[Links]:
    """Linear in the trace's spans, plus sorting those that share a name with a failure."""
    linker = _Linker(trace)
    failures = trace.failures.copy()
    declaring = yield from gather(trace.spans, lambda some: [s for s in some if s.facts.declares_link])
    if failures or declaring:
        yield from linker.gather_peers(failures + declaring)
        yield from in_steps(declaring, linker.link_declared, _LINKING_STEP)
        failures.sort(key=_finish)
        yield from in_steps(failures, linker.infer, _LINKING_STEP)
    return linker.links


class _Linker:
    def __init__(self, trace: Trace) -> None:
        self.links = Links()
        self._trace = trace
        self._runs = Nearest(lambda span: span.facts.kind == "run" or span.parent is None)
        self._peers: dict[tuple[_Scope, Operation], list[Span]] = defaultdict(list)
        self._model_calls: dict[_Scope, list[Span]] = defaultdict(list)
        self._failed_siblings: dict[_Scope, list[Span]] = {}
        self._numbered: dict[tuple[_Scope, Operation], dict[int, list[Span]]] = {}
        self._unclaimed_from: dict[tuple[_Scope, Operation], int] = {}

    def gather_peers(self, spans: list[Span]) -> Job[None]:
        """Sort out the spans that may be another attempt at one of `spans`, or a model to fall back on."""
        names = {name for span in spans for name in (span.label, span.name)}
        kind = "model" if any(span.kind == "model" for span in spans) else None

        def sort_out(some: Sequence[Span]) -> None:
            for span in [s for s in some if (s.facts.tool or s.name) in names]:
                self._peers[self._key(span)].append(span)
            for span in [s for s in some if s.facts.kind == kind] if kind else ():
                self._model_calls[self._parent(span)].append(span)

        yield from in_steps(self._trace.spans, sort_out)
        for group in (*self._peers.values(), *self._model_calls.values()):
            if len(group) > 1:
                group.sort()
                if len(group) > _LINKING_STEP:
                    yield 1

    def link_declared(self, spans: Iterable[Span]) -> None:
        links, by_id = self.links, self._trace.by_id
        for span in spans:
            facts = span.facts
            retried = by_id.get(facts.retry_of) if facts.retry_of else self._previous_attempt(span)
            if retried and retried is not span:
                links.add(links.retry_of, span, retried)
            if facts.fallback_for:
                replaced = by_id.get(facts.fallback_for)
            else:
                replaced = (
                    self._last_failure_before(span) if facts.kind == "fallback" and not retried else None
                )
            if replaced and replaced is not span:
                links.add(links.fallback_for, span, replaced)

    def infer(self, failures: Iterable[Span]) -> None:
        links = self.links
        for failed in failures:
            if failed.start >= UNTIMED:
                continue
            if (other_model := self._model_fallback(failed)) and failed not in links.followers:
                links.add(links.fallback_for, other_model, failed, inferred=True)
            if retry := self._next_attempt(failed):
                links.add(links.retry_of, retry, failed, inferred=True)

    def _previous_attempt(self, span: Span) -> Span | None:
        attempt, key = span.facts.attempt or 1, self._key(span)
        if attempt == 1:
            return None
        if key not in self._numbered:
            self._numbered[key] = defaultdict(list)
            for peer in self._peers[key]:
                self._numbered[key][peer.facts.attempt or 1].append(peer)
        earlier = self._numbered[key][attempt - 1]
        index = bisect_left(earlier, span)
        index += index < len(earlier) and earlier[index].start == span.start
        # Of several that ran side by side, one that failed and has no retry yet.
        free = [peer for peer in earlier[max(index - 32, 0) : index] if not self._is_retried(peer)]
        same_parent = [peer for peer in free if peer.parent is span.parent] or free
        return max(same_parent, key=lambda peer: (peer.status == "error", peer), default=None)

    def _last_failure_before(self, fallback: Span) -> Span | None:
        if not self._failed_siblings:
            for failed in sorted(self._trace.failures, key=_finish):
                self._failed_siblings.setdefault(self._parent(failed), []).append(failed)
        failures = self._failed_siblings.get(self._parent(fallback), [])
        slack = CLOCK_SLACK_MS if fallback.start < UNTIMED else 0
        index = bisect_left(failures, True, key=lambda failed: _finish(failed)[0] > fallback.start + slack)
        latest_first = (failures[before] for before in range(index - 1, -1, -1))
        return next((f for f in latest_first if f is not fallback and f.start <= fallback.start), None)

    def _model_fallback(self, failed: Span) -> Span | None:
        model, parent = _model_family(failed.model), failed.parent
        if not model or failed.kind not in ("model", "span"):
            return None
        calls = self._model_calls.get(self._parent(failed), []) if failed.kind == "model" else []
        following = calls[index] if (index := _first_after(calls, failed)) < len(calls) else None
        if following and following.start < UNTIMED:
            is_free = following not in self.links.fallback_for and following not in self.links.retry_of
            return following if is_free and _model_family(following.model) not in (model, None) else None
        if parent and parent.kind == "model" and parent.status == "ok" and not parent.facts.fallback_for:
            return parent if _model_family(parent.model) not in (model, None) else None
        return None

    def _next_attempt(self, failed: Span) -> Span | None:
        """Failures are taken in order of their ends, so no peer is passed over twice."""
        links, key = self.links, self._key(failed)
        if self._is_retried(failed):
            return None
        peers = self._peers[key]
        index = max(_first_after(peers, failed), self._unclaimed_from.get(key, 0))
        while index < len(peers) and (peers[index] in links.retry_of or _is_inside(peers[index], failed)):
            index += 1
        if index == len(peers) or peers[index].start >= UNTIMED:
            return None
        retry = peers[index]
        # A later call is new work once a fallback has dealt with the failure, or if it says that it is.
        dealt_with = any(f.status == "ok" and f.start <= retry.start for f in links.followers.get(failed, ()))
        if dealt_with or retry.facts.attempt == 1 or retry.facts.retry_of or retry in links.fallback_for:
            return None
        self._unclaimed_from[key] = index + 1
        return retry

    def _is_retried(self, span: Span) -> bool:
        return any(
            self.links.retry_of.get(follower) is span for follower in self.links.followers.get(span, ())
        )

    def _parent(self, span: Span) -> _Scope:
        return span.parent or self._trace.parent_id(span)

    def _key(self, span: Span) -> tuple[_Scope, Operation]:
        # An agent loop puts each attempt of a tool under a new step.
        run = self._runs.above(span) if span.facts.kind == "tool" else None
        if run is None:
            return self._parent(span), operation(span)
        return run if run.facts.kind == "run" else self._trace.parent_id(run) or run, operation(span)


def _finish(span: Span) -> tuple[float, Span]:
    """A point ends where it begins."""
    return max(span.start, span.start if span.ended_at_ms is None else span.ended_at_ms), span


def _first_after(spans: list[Span], failed: Span) -> int:
    """The index of the first of `spans` to start once `failed` had ended."""
    index = bisect_left(spans, _finish(failed)[0] - CLOCK_SLACK_MS, key=_START)
    if index < len(spans) and spans[index].start <= failed.start:
        return bisect_left(spans, True, index, key=lambda span: span.start > failed.start)
    return index


def _is_inside(span: Span, other: Span) -> bool:
    """Only what began in the last millisecond of `other` is in doubt, and that is never far down."""

    def ancestors() -> Iterable[Span]:
        above = span.parent
        while above and above.start >= other.start:
            yield above
            above = above.parent

    return span.start <= _finish(other)[0] and any(above is other for above in islice(ancestors(), 32))


@lru_cache(maxsize=1024)
def _model_family(model: str | None) -> str | None:
    return model and _RELEASE_DATE.sub("", model)
