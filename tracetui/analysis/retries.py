"""Retries and fallbacks: the links that a trace declares, and those that its timing implies."""

import math
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from operator import attrgetter

from tracetui.analysis.ancestry import Nearest
from tracetui.jobs import Job, chunks
from tracetui.model.span import Span, SpanAttributes
from tracetui.model.trace import Trace

# JavaScript starts spans on whole milliseconds, so a retry can seem to begin before the failure ends.
CLOCK_SLACK_MS = 1
# A successful call often names the dated release of the model that a failed one only asked for.
_RELEASE_DATE = re.compile(r"[-@]\d{4}-?\d\d-?\d\d$")
_LINKING_STEP = 200
# Of more attempts side by side than this, only so many are weighed, which keeps linking linear.
_LOOKED_AT = 32
_START = attrgetter("sort_key")

Operation = tuple[str, str, str | None]
_Scope = Span | str | None
_Key = tuple[_Scope, Operation]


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
    return _operation(span.name, span.attributes)


def find_links(trace: Trace) -> Job[Links]:
    """Linear in the trace's spans, plus sorting those that share a name with a failure."""
    declaring: list[Span] = []
    for some in chunks(trace.spans):
        declaring += [span for span in some if span.attributes.declares_link]
        yield
    if not (trace.failures or declaring):
        return Links()
    failures = sorted(trace.failures, key=_finish)
    linker = _Linker(trace)
    yield from linker.gather_peers(failures + declaring)
    if declaring:
        linker.gather_for_declared(failures)
        linker.link_declared(sorted(declaring))
    for some in chunks(failures, _LINKING_STEP):
        linker.infer(some)
        yield
    if linker.links.fallback_for and linker.links.inferred:
        linker.drop_needless_retries(reversed(failures))
    return linker.links


class _Linker:
    def __init__(self, trace: Trace) -> None:
        self.links = Links()
        self._trace = trace
        self._runs = Nearest(lambda span: span.attributes.kind == "run" or span.parent is None)
        self._peers: dict[_Key, list[Span]] = defaultdict(list)
        self._model_calls: dict[_Scope, list[Span]] = defaultdict(list)
        self._failed_siblings: dict[_Scope, list[Span]] = defaultdict(list)
        self._numbered: dict[tuple[_Key, int], list[Span]] = defaultdict(list)
        self._skips: dict[Span, int] = {}
        self._success_starts: dict[Span, float] = {}

    def gather_peers(self, spans: list[Span]) -> Job[None]:
        """Sort out the spans that may be another attempt at one of `spans`, or a model to fall back on."""
        names = {name for span in spans for name in (span.label, span.name)}
        has_models = any(span.kind == "model" for span in spans)
        for some in chunks(self._trace.spans):
            for span in [span for span in some if (span.attributes.tool or span.name) in names]:
                self._peers[self._key(span)].append(span)
            for span in [span for span in some if span.attributes.kind == "model"] if has_models else ():
                self._model_calls[self._parent(span)].append(span)
            yield
        for group in (*self._peers.values(), *self._model_calls.values()):
            group.sort()

    def gather_for_declared(self, failures: list[Span]) -> None:
        """Sort out what an attempt's number and the kind `fallback` can refer to."""
        for failed in failures:
            self._failed_siblings[self._parent(failed)].append(failed)
        for key, peers in self._peers.items():
            for peer in peers:
                self._numbered[key, peer.attributes.attempt or 1].append(peer)

    def link_declared(self, spans: Iterable[Span]) -> None:
        links, by_id = self.links, self._trace.by_id
        for span in spans:
            attributes = span.attributes
            retried = by_id.get(attributes.retry_of) if attributes.retry_of else self._previous_attempt(span)
            if retried and retried is not span:
                links.add(links.retry_of, span, retried)
            if attributes.fallback_for:
                replaced = by_id.get(attributes.fallback_for)
            else:
                replaced = (
                    self._last_failure_before(span) if attributes.kind == "fallback" and not retried else None
                )
            if replaced and replaced is not span:
                links.add(links.fallback_for, span, replaced)

    def infer(self, failures: Iterable[Span]) -> None:
        links = self.links
        for failed in failures:
            if failed.started_at_ms is None:
                continue
            if (other_model := self._model_fallback(failed)) and failed not in links.followers:
                links.add(links.fallback_for, other_model, failed, inferred=True)
            if retry := self._next_attempt(failed):
                links.add(links.retry_of, retry, failed, inferred=True)

    def drop_needless_retries(self, failures: Iterable[Span]) -> None:
        """A call is new work too if a fallback failed and what followed that succeeded. Latest end first."""
        links = self.links
        for failed in failures:
            if not (followers := links.followers.get(failed)):
                continue
            fallbacks = [span for span in followers if links.fallback_for.get(span) is failed]
            dealt_with_at = self._first_success(fallbacks)
            # An inferred retry is the last follower to be added.
            retry = followers[-1]
            is_guess = retry in links.inferred and retry not in links.fallback_for
            if is_guess and dealt_with_at <= retry.sort_key:
                del links.retry_of[followers.pop()]
                links.inferred.remove(retry)
            self._success_starts[failed] = self._first_success(followers)

    def _first_success(self, followers: list[Span]) -> float:
        """When the first success began, among `followers` and what follows them."""
        starts = (
            s.sort_key if s.status == "ok" else self._success_starts.get(s, math.inf) for s in followers
        )
        return min(starts, default=math.inf)

    def _previous_attempt(self, span: Span) -> Span | None:
        attempt, key = span.attributes.attempt or 1, self._key(span)
        if attempt == 1:
            return None
        earlier = self._numbered.get((key, attempt - 1), [])
        index = bisect_left(earlier, span)
        index += index < len(earlier) and earlier[index].sort_key == span.sort_key
        # Of several that ran side by side, one that failed and has no retry yet.
        free = [peer for peer in earlier[max(index - _LOOKED_AT, 0) : index] if not self._is_retried(peer)]
        same_parent = [peer for peer in free if peer.parent is span.parent] or free
        return max(same_parent, key=lambda peer: (peer.status == "error", peer), default=None)

    def _last_failure_before(self, fallback: Span) -> Span | None:
        failures = self._failed_siblings.get(self._parent(fallback), [])
        slack = CLOCK_SLACK_MS if fallback.started_at_ms is not None else 0
        index = bisect_left(failures, True, key=lambda failed: _finish(failed)[0] > fallback.sort_key + slack)
        latest_first = (failures[before] for before in range(index - 1, -1, -1))
        return next((f for f in latest_first if f is not fallback and f.sort_key <= fallback.sort_key), None)

    def _model_fallback(self, failed: Span) -> Span | None:
        (kind, _, model), parent = operation(failed), failed.parent
        if not model or kind not in ("model", "span"):
            return None
        calls = self._model_calls.get(self._parent(failed), []) if kind == "model" else []
        following = calls[index] if (index := _first_after(calls, failed)) < len(calls) else None
        if following and following.started_at_ms is not None:
            is_free = following not in self.links.fallback_for and following not in self.links.retry_of
            return following if is_free and operation(following)[2] not in (model, None) else None
        if parent and parent.kind == "model" and parent.status == "ok" and not parent.attributes.fallback_for:
            return parent if operation(parent)[2] not in (model, None) else None
        return None

    def _next_attempt(self, failed: Span) -> Span | None:
        """Failures are taken in order of their ends."""
        links = self.links
        if failed in links.followers and self._is_retried(failed):
            return None
        peers = self._peers[self._key(failed)]
        index = self._unclaimed(peers, _first_after(peers, failed))
        while index < len(peers) and _is_inside(peers[index], failed):
            index = self._unclaimed(peers, index + 1)
        if index == len(peers) or peers[index].started_at_ms is None:
            return None
        retry = peers[index]
        if index + 1 < len(peers) and peers[index + 1].sort_key == retry.sort_key:
            retry = min(
                self._begun_with(peers, index, failed), key=lambda peer: (_finish(peer)[0], peer.status)
            )
        # A later call is new work once a fallback has dealt with the failure, or if it says that it is.
        fallbacks = links.followers.get(failed)
        dealt_with = fallbacks and any(f.status == "ok" and f.sort_key <= retry.sort_key for f in fallbacks)
        is_first = retry.attributes.attempt == 1 and failed.attributes.attempt != 0
        if dealt_with or is_first or retry.attributes.retry_of or retry in links.fallback_for:
            return None
        return retry

    def _begun_with(self, peers: list[Span], index: int, failed: Span) -> list[Span]:
        """The free peers that began together, among which an id is no reason to choose."""
        together = [
            peer for peer in peers[index : index + _LOOKED_AT] if peer.sort_key == peers[index].sort_key
        ]
        return [peer for peer in together if peer not in self.links.retry_of and not _is_inside(peer, failed)]

    def _unclaimed(self, peers: list[Span], index: int) -> int:
        """The first peer from `index` that retries nothing. What is passed is skipped next time."""
        passed = []
        while index < len(peers) and peers[index] in self.links.retry_of:
            passed.append(peers[index])
            index = max(self._skips.get(peers[index], 0), index + 1)
        for peer in passed:
            self._skips[peer] = index
        return index

    def _is_retried(self, span: Span) -> bool:
        return any(
            self.links.retry_of.get(follower) is span for follower in self.links.followers.get(span, ())
        )

    def _parent(self, span: Span) -> _Scope:
        return span.parent or self._trace.parent_id(span)

    def _key(self, span: Span) -> _Key:
        # An agent loop puts each attempt of a tool under a new step.
        run = self._runs.above(span) if span.attributes.kind == "tool" else None
        if run is None:
            scope = self._parent(span)
        else:
            scope = run if run.attributes.kind == "run" else self._trace.parent_id(run) or run
        return scope, _operation(span.name, span.attributes)


def _finish(span: Span) -> tuple[float, Span]:
    """A point ends where it begins."""
    end = span.ended_at_ms
    return span.sort_key if end is None or end < span.sort_key else end, span


def _first_after(spans: list[Span], failed: Span) -> int:
    """The index of the first of `spans` to start once `failed` had ended."""
    index = bisect_left(spans, _finish(failed)[0] - CLOCK_SLACK_MS, key=_START)
    if index < len(spans) and spans[index].sort_key <= failed.sort_key:
        return bisect_left(spans, True, index, key=lambda span: span.sort_key > failed.sort_key)
    return index


def _is_inside(span: Span, other: Span) -> bool:
    """Only what began in the last millisecond of `other` is in doubt, and that is never far down."""
    if not other.children or span.sort_key > _finish(other)[0]:
        return False
    above = span.parent
    for _ in range(32):
        if above is other or above is None or above.sort_key < other.sort_key:
            break
        above = above.parent
    return above is other


@lru_cache(maxsize=2**14)
def _operation(name: str, attributes: SpanAttributes) -> Operation:
    model = attributes.requested_model or attributes.other_model
    return attributes.kind, attributes.label(name), model and _RELEASE_DATE.sub("", model)
