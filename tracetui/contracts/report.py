"""The result of a whole check: a verdict on each run, and what concerns them all."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import islice
from typing import Any

from tracetui.contracts.contract import Contract
from tracetui.contracts.integrity import ends_by_run
from tracetui.contracts.judge import Judge
from tracetui.contracts.selectors import KIND_PREFIX, STANDARD_KINDS, Selector
from tracetui.contracts.verdict import Verdict
from tracetui.jobs import finish
from tracetui.model.diagnostics import Code, Diagnostic, clip_id, clip_name
from tracetui.model.forest import Forest, WaitingEnd, recency
from tracetui.model.trace import Trace

_UNREAD: tuple[Code, ...] = ("bad_line", "torn_line")
# Looking for a likelier spelling is slow, and only a courtesy.
_SPANS_SEARCHED = 20_000
_NAMES_SEARCHED = 300
_MOST_SUGGESTIONS = 20


@dataclass(frozen=True, repr=False)
class Report:
    contract: str
    runs: list[Verdict]
    unread_lines: list[Diagnostic]
    """The first thousand bad lines and torn lines."""
    unread_count: int
    warnings: list[str]

    @property
    def failed_runs(self) -> list[Verdict]:
        return [run for run in self.runs if not run.passed]

    @property
    def passed(self) -> bool:
        """A line that cannot be read may have held the very span that breaks a rule."""
        return not self.unread_count and all(run.passed for run in self.runs)

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        failed, unread = len(self.failed_runs), self.unread_count
        return f"<Report: {failed} of {len(self.runs)} runs failed, {unread} lines unread>"

    def as_json(self) -> dict[str, Any]:
        runs = [
            {
                "traceId": run.trace_id,
                "name": run.name,
                "passed": run.passed,
                "spanCount": run.span_count,
                "violations": run.violations,
            }
            for run in self.runs
        ]
        return {
            "passed": self.passed,
            "contract": self.contract,
            "runs": runs,
            "unreadCount": self.unread_count,
            "unreadLines": self.unread_lines,
            "warnings": self.warnings,
        }


def check_runs(
    contract: Contract, forest: Forest, prefix: str | None = None, *, last: bool = False
) -> Report:
    ends = finish(ends_by_run(forest))
    judge = Judge(contract, forest, ends)
    traces = _chosen(forest, ends, prefix, last)
    runs = [finish(judge.verdict(trace)) for trace in traces]
    warnings = [*_unmatched(contract, judge.matched, traces), *_unjudged(runs)]
    unread = [found for found in forest.diagnostics.in_order() if found.code in _UNREAD]
    unread_count = sum(forest.diagnostics.counts[code] for code in _UNREAD)
    return Report(contract.file, runs, unread, unread_count, warnings)


def _chosen(
    forest: Forest, ends: Mapping[str, Sequence[WaitingEnd]], prefix: str | None, last: bool
) -> list[Trace]:
    """A run that left only ends is no trace in the forest, but it ran, so it is judged as an empty one."""
    spanless = [trace_id for trace_id in ends if trace_id not in forest.by_id]
    if prefix is not None:
        return [Trace(prefix) if prefix in spanless else forest.find(prefix)]
    if not last:
        return forest.traces + [Trace(trace_id) for trace_id in spanless]
    newest = forest.newest()

    def may_be_newer(trace_id: str) -> bool:
        times = (end.event.timestamp_ms for end in ends[trace_id])
        return any(at_ms is None or at_ms >= recency(newest) for at_ms in times)

    return [newest, *map(Trace, filter(may_be_newer, spanless))]


def _unmatched(contract: Contract, matched: set[Selector], traces: Sequence[Trace]) -> Iterator[str]:
    """A misspelt key, or a misspelt kind to forbid, would otherwise pass for ever in silence."""
    names: list[str] = []
    idle = [rules for rules in contract.span_rules if rules.key not in matched]
    if idle:
        spans = islice((span for trace in traces for span in trace.spans), _SPANS_SEARCHED)
        names = list(dict.fromkeys(span.label[:100] for span in spans))[:_NAMES_SEARCHED]
    for index, rules in enumerate(idle):
        advice = _advice(rules.key, names) if index < _MOST_SUGGESTIONS else ""
        key = clip_name(rules.key.text)
        complaint = f"{key!r} under {rules.scope} matched no span, so its rules were not applied"
        yield f"{contract.file}:{rules.line}: {complaint}{advice or '.'}"
    for selector, line in contract.selectors.items():
        is_odd_kind = selector.of_kind and not any(map(selector.fits, STANDARD_KINDS))
        if is_odd_kind and selector not in matched and selector not in contract.rules_by_key:
            complaint = f"{clip_name(selector.text)!r} is no standard kind, and matched no span"
            yield f"{contract.file}:{line}: {complaint}{_advice(selector, ()) or '.'}"


def _advice(selector: Selector, names: Sequence[str]) -> str:
    word = selector.text.removeprefix(KIND_PREFIX)[:100]
    if selector.of_kind and any(map(selector.fits, STANDARD_KINDS)):
        return ""
    nearest = get_close_matches(word, STANDARD_KINDS if selector.of_kind else names, 1, 0.7)
    return f"; did you mean {KIND_PREFIX * selector.of_kind + nearest[0]!r}?" if nearest else ""


def _unjudged(runs: Sequence[Verdict]) -> Iterator[str]:
    counts = Counter(warning for run in runs for warning in run.warnings)
    firsts = {warning: run.trace_id for run in reversed(runs) for warning in run.warnings}
    for warning, count in counts.items():
        others = f" and {count - 1:,} more" if count > 1 else ""
        yield f"{warning} (run {clip_id(firsts[warning])}{others})."
