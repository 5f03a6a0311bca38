"""Gates for runs that succeeded, but badly. They count along the links that the explorer shows."""

from collections.abc import Iterator
from pathlib import Path

from tracetui.analysis.links import Links
from tracetui.analysis.recovery import Recovery
from tracetui.analysis.retry_counts import RetryHistory, is_fallback, is_retry
from tracetui.contracts.judge import JudgedRun
from tracetui.contracts.rule import Cap, Examples, Learned, Rule, home_of
from tracetui.contracts.verdict import Violation, figure, named
from tracetui.contracts.yaml_values import Value
from tracetui.errors import TracetuiError
from tracetui.model.diagnostics import clip_name
from tracetui.model.loader import load
from tracetui.model.span import Span

_LINKS = ("all", "declared")
_SPARE_ATTEMPTS = 1
_DEFAULT_PERCENTILE = 95


class Gate(Rule):
    sections = ("gates",)

    @property
    def is_declared_only(self) -> bool:
        value = self.place.values.get("links")
        return value is not None and value.word(_LINKS) == "declared"

    def links(self, run: JudgedRun) -> Links:
        return run.declared_links if self.is_declared_only else run.analysis.links

    def warn_of_untimed_failures(self, run: JudgedRun) -> None:
        untimed = [span for span in run.trace.failures if span.started_at_ms is None]
        if any(span not in run.analysis.links.followers for span in untimed) and not self.is_declared_only:
            run.warn("gates cannot infer retries of failed spans that have no times")


class MaxAttempts(Cap, Gate):
    key = "max_attempts"

    def check(self, run: JudgedRun) -> Iterator[Violation]:
        self.warn_of_untimed_failures(run)
        links, most = self.links(run), self.setting
        counted = Recovery(links)
        declared = None
        for span in _successes(run):
            # An operation succeeds by its last attempt, or by the fallback for that attempt.
            for last in (span, links.fallback_for.get(span)):
                if last and (attempts := counted.attempt(last)[0]) > most:
                    declared = declared or Recovery(run.declared_links)
                    is_declared = declared.attempt(last)[0] > most and (
                        last is span or span in run.declared_links.fallback_for
                    )
                    rescue = "" if last is span else f" and the fallback {named(span)}"
                    complaint = f"took {attempts:,} attempts{rescue}, over max_attempts {most:,}"
                    yield self.violation(last, complaint, inferred=not is_declared)
                    break

    @classmethod
    def learn(cls, seen: Examples) -> Iterator[Learned]:
        most = max(visit.attempts for branch in seen.tree.branches() for visit in branch.visits.values())
        if most > 1:
            yield Learned(most + _SPARE_ATTEMPTS, f"most seen {most:,}, plus {_SPARE_ATTEMPTS}")


class MaxFallbackAge(Gate):
    key = "max_fallback_age_ms"

    def parse(self, value: Value) -> float | None:
        return None if value.is_null else value.number(whole=False)

    def check(self, run: JudgedRun) -> Iterator[Violation]:
        links = self.links(run)
        for span in _successes(run):
            age_ms, user = span.attributes.cache_age_ms, span.parent
            if not is_fallback(links, span) or (user and user.status in ("error", "cancelled")):
                continue
            if age_ms is None and span.kind == "fallback":
                run.warn("max_fallback_age_ms cannot judge a fallback that states no cacheAgeMs")
            elif age_ms is not None and age_ms > self.setting:
                yield self.violation(
                    span,
                    f"gave {named(user) if user else 'the run'} data {figure(age_ms)} ms old, "
                    f"over max_fallback_age_ms {figure(self.setting)}",
                    pending=not run.settled and user is not None and user.status == "open",
                    inferred=not is_fallback(run.declared_links, span),
                )


class RetryNorm(Gate):
    key, inner_keys = "retry_norm", ("baseline", "percentile")

    def parse(self, value: Value) -> RetryHistory:
        values = value.fields(self.inner_keys, home_of)
        stated = values.get("percentile")
        percentile = stated.number(1, 100, whole=False) if stated else _DEFAULT_PERCENTILE
        if "baseline" not in values:
            value.refuse("retry_norm needs a baseline: the file or folder that holds the earlier runs.")
        baseline = values["baseline"]
        name = baseline.text("a path")
        if not name or not name.isprintable():
            baseline.refuse(f"{name!r:.60} is not a path.")
        try:
            loader = load([str(Path(value.file).absolute().parent / name)])
        except TracetuiError as error:
            baseline.refuse(f"the baseline cannot be used. {error}")
        with loader:
            self.files = [source.name for source in loader.inputs.sources]
            return RetryHistory(loader.forest, percentile, declared=self.is_declared_only)

    def check(self, run: JudgedRun) -> Iterator[Violation]:
        self.warn_of_untimed_failures(run)
        history, links = self.setting, self.links(run)
        if not (runs := history.runs_besides(run.trace)):
            run.warn("retry_norm has no baseline but the run itself")
            return
        earlier = "1 earlier run" if runs == 1 else f"{runs:,} earlier runs"
        by_kind: dict[str, list[Span]] = {}
        for span in run.second_tries:
            if is_retry(links, span):
                by_kind.setdefault(span.kind, []).append(span)
        for kind, retries in sorted(by_kind.items()):
            if len(retries) > (allowed := history.allowed(run.trace, kind)):
                complaint = (
                    f"is retry {len(retries):,} of kind {clip_name(kind)} in this run, over the norm of "
                    f"{allowed:,} (p{figure(history.percentile)} of {earlier})"
                )
                inferred = sum(is_retry(run.declared_links, span) for span in retries) <= allowed
                yield self.violation(max(retries), complaint, inferred=inferred)


class WhichLinks(Gate):
    """Checks nothing itself: the other gates read it."""

    key = "links"

    def parse(self, value: Value) -> None:
        value.word(_LINKS)


def _successes(run: JudgedRun) -> list[Span]:
    """A producer that writes no statuses must not slip through every gate."""
    return [span for span in run.second_tries if span.status in ("ok", "unknown")]
