"""Gates for runs that succeeded, but badly. They count along the links that the explorer shows."""

from collections import Counter
from collections.abc import Iterator, Sequence

from tracetui.analysis.recovery import Recovery
from tracetui.analysis.retries import Links, find_links
from tracetui.contracts.contract import Gates
from tracetui.contracts.retry_counts import RetryNorm, declared_only, is_fallback, is_retry, second_tries
from tracetui.contracts.verdict import Verdict, Violation, figure, named
from tracetui.jobs import STEP, Job, gather, in_steps
from tracetui.model.diagnostics import clip_name
from tracetui.model.span import Span
from tracetui.model.trace import Trace

# A producer that writes no statuses must not slip through every gate.
_SUCCEEDED = ("ok", "unknown")


def apply_gates(gates: Gates, trace: Trace, verdict: Verdict, settled: bool) -> Job[None]:
    counts_retries = gates.max_attempts is not None or gates.retry_norm is not None
    if not counts_retries and gates.max_fallback_age_ms is None:
        return
    links = yield from find_links(trace)
    declared = yield from declared_only(links)
    if gates.links == "declared":
        links = declared
    elif counts_retries and any((yield from gather(trace.failures, lambda some: _unlinkable(links, some)))):
        verdict.warnings.append("gates cannot infer retries of failed spans that have no times")
    spans = yield from second_tries(trace, links)
    keeper = _Keeper(gates, verdict, links, declared, settled)
    yield from in_steps(spans, keeper.inspect, STEP // 4)
    if gates.retry_norm:
        verdict.violations += keeper.over_norm(gates.retry_norm, trace)
    if keeper.met_ageless_fallback:
        verdict.warnings.append("max_fallback_age_ms cannot judge a fallback that states no cacheAgeMs")


def _unlinkable(links: Links, failures: Sequence[Span]) -> list[bool]:
    return [span.started_at_ms is None and span not in links.followers for span in failures]


class _Keeper:
    def __init__(self, gates: Gates, verdict: Verdict, links: Links, declared: Links, settled: bool) -> None:
        self.met_ageless_fallback = False
        self._gates, self._verdict, self._settled = gates, verdict, settled
        self._links, self._declared = links, declared
        self._chains, self._declared_chains = Recovery(links), Recovery(declared)
        self._retries: dict[str, list[Span]] = {}
        self._declared_retries: Counter[str] = Counter()

    def inspect(self, spans: Sequence[Span]) -> None:
        gates, found = self._gates, self._verdict.violations
        for span in spans:
            if is_retry(self._links, span):
                self._retries.setdefault(span.kind, []).append(span)
                self._declared_retries[span.kind] += is_retry(self._declared, span)
            if span.status in _SUCCEEDED:
                if gates.max_attempts is not None:
                    found += self._over_budget(span, gates.max_attempts)
                if gates.max_fallback_age_ms is not None and is_fallback(self._links, span):
                    found += self._stale(span, gates.max_fallback_age_ms)

    def over_norm(self, norm: RetryNorm, trace: Trace) -> Iterator[Violation]:
        if not (runs := norm.runs_besides(trace)):
            self._verdict.warnings.append("retry_norm has no baseline but the run itself")
            return
        for kind, retries in sorted(self._retries.items()):
            if len(retries) > (allowed := norm.allowed(trace, kind)):
                complaint = (
                    f"is retry {len(retries):,} of kind {clip_name(kind)} in this run, over the norm of "
                    f"{allowed:,} (p{figure(norm.percentile)} of {runs:,} earlier run{'s' * (runs > 1)})"
                )
                inferred = self._declared_retries[kind] <= allowed
                yield Violation.at(max(retries), "gates.retry_norm", complaint, inferred=inferred)

    def _over_budget(self, span: Span, most: int) -> Iterator[Violation]:
        """An operation succeeds by its last attempt, or by the fallback for that attempt."""
        for last in (span, self._links.fallback_for.get(span)):
            if last and (attempts := self._chains.attempt(last)[0]) > most:
                is_declared = self._declared_chains.attempt(last)[0] > most and (
                    last is span or span in self._declared.fallback_for
                )
                rescue = "" if last is span else f" and the fallback {named(span)}"
                complaint = f"took {attempts:,} attempts{rescue}, over max_attempts {most:,}"
                yield Violation.at(last, "gates.max_attempts", complaint, inferred=not is_declared)
                return

    def _stale(self, fallback: Span, most_ms: float) -> Iterator[Violation]:
        age_ms, user = fallback.attributes.cache_age_ms, fallback.parent
        if user and user.status in ("error", "cancelled"):
            return
        if age_ms is None:
            self.met_ageless_fallback |= fallback.kind == "fallback"
        elif age_ms > most_ms:
            yield Violation.at(
                fallback,
                "gates.max_fallback_age_ms",
                f"gave {named(user) if user else 'the run'} data {figure(age_ms)} ms old, "
                f"over max_fallback_age_ms {figure(most_ms)}",
                pending=not self._settled and user is not None and user.status == "open",
                inferred=not is_fallback(self._declared, fallback),
            )
