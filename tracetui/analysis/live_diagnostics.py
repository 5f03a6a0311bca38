"""The diagnostics that a later event could still clear, found by looking at the forest as it stands."""

from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from tracetui.analysis.reasons import COMPLETION_MISSING, Reasons
from tracetui.jobs import Job, gather
from tracetui.model.diagnostics import KEPT_PER_CODE, Code, Diagnostic, Diagnostics, clip_id, clip_name
from tracetui.model.forest import Forest, WaitingEnd
from tracetui.model.loader import Loader
from tracetui.model.span import Span
from tracetui.model.trace import Trace


class LiveDiagnostics(NamedTuple):
    faults: Diagnostics
    waiting: Diagnostics
    """What would be a fault if nothing more came, and is ordinary while events keep coming."""


def find_diagnostics(
    loader: Loader, traces: Sequence[Trace], *, settled: bool = True
) -> Job[LiveDiagnostics]:
    """The diagnostics of `traces`, and those that belong to no trace."""
    forest = loader.forest
    found = LiveDiagnostics(forest.diagnostics_of(traces), Diagnostics())
    for torn in loader.torn_lines():
        if settled:
            found.faults.add(torn)
        else:
            found.waiting.add(
                Diagnostic(torn.code, None, None, torn.file, torn.line, "Waiting for the rest of the line.")
            )
    yield from _add_waiting_ends(found, forest, traces, settled)
    untidy = yield from gather(traces, lambda some: [trace for trace in some if _has_faults(trace)])
    for trace in untidy:
        is_settled = settled or trace.id in forest.terminations
        yield from add_unfinished(found.faults if is_settled else found.waiting, forest, trace, is_settled)
        yield from _add_suspect_time(found.faults, trace)
        _add_cycles(found.faults, trace)
        yield
    return found


def add_unfinished(into: Diagnostics, forest: Forest, trace: Trace, settled: bool) -> Job[None]:
    """Open spans, and spans whose parent is missing."""
    reasons = Reasons(forest, trace)

    def still_open(span: Span) -> str:
        reason = reasons.of(span) or ""
        if not settled:
            return "has not ended yet"
        return "started and never ended" + ("" if reason == COMPLETION_MISSING else f" ({clip_name(reason)})")

    def parentless(span: Span) -> str:
        parent_id = clip_id(trace.parent_id(span) or "")
        return (
            f"names the parent {parent_id}, which is not in the input"
            if settled
            else f"is waiting for parent {parent_id}"
        )

    if trace.open_count:
        spans = yield from gather(trace.spans, lambda some: [span for span in some if span.status == "open"])
        _add_all(into, "span_left_open", trace, spans, len(spans), still_open)
    groups = [group for parent_id, group in trace.unattached.items() if parent_id not in trace.by_id]
    orphans = (span for group in groups for span in group)
    _add_all(into, "parent_missing", trace, orphans, sum(map(len, groups)), parentless)


def _add_cycles(into: Diagnostics, trace: Trace) -> None:
    members = [group[0] for parent_id, group in trace.unattached.items() if parent_id in trace.by_id]

    def circular(span: Span) -> str:
        parent = trace.by_id[trace.parent_id(span) or ""]
        return (
            "is its own parent"
            if parent is span
            else f"is an ancestor of its own parent, {clip_name(parent.name)}"
        )

    _add_all(into, "cycle_detected", trace, members, len(members), circular)


def _add_suspect_time(into: Diagnostics, trace: Trace) -> Job[None]:
    def unit(span: Span) -> str | None:
        return _likelier_unit(span.started_at_ms) or _likelier_unit(span.ended_at_ms)

    def complaint(span: Span) -> str:
        return f"has times that look like {unit(span)} where milliseconds belong; they are shown as written"

    if _likelier_unit(trace.earliest_ms) or _likelier_unit(trace.latest_ms):
        spans = yield from gather(trace.spans, lambda some: islice(filter(unit, some), 1))
        _add_all(into, "suspect_time", trace, spans[:1], len(spans[:1]), complaint)


def _add_waiting_ends(
    found: LiveDiagnostics, forest: Forest, traces: Sequence[Trace], settled: bool
) -> Job[None]:
    ends: Collection[WaitingEnd] = forest.waiting_ends.values()
    if ends and len(traces) < len(forest.traces):
        ids = {trace.id for trace in traces}

        def is_wanted(end: WaitingEnd) -> bool:
            return end.event.trace_id in ids or end.event.trace_id not in forest.by_id

        ends = yield from gather(list(ends), lambda some: filter(is_wanted, some))
    count = len(ends)
    for end in islice(ends, KEPT_PER_CODE):
        count -= 1
        if settled or end.event.trace_id in forest.terminations:
            found.faults.add(end.diagnostic())
        else:
            found.waiting.add(end.diagnostic("is waiting for its start"))
    if count:
        (found.faults if settled else found.waiting).counts["end_without_start"] += count


def _add_all(
    into: Diagnostics, code: Code, trace: Trace, spans: Iterable[Span], count: int, say: Callable[[Span], str]
) -> None:
    room = max(KEPT_PER_CODE - into.counts[code], 0)
    for span in islice(spans, room):
        ref = span.ref
        into.add(
            Diagnostic(code, trace.id, span.id, ref.file, ref.line, f"{clip_name(span.name)} {say(span)}.")
        )
    if count > room:
        into.counts[code] += count - room


def _has_faults(trace: Trace) -> bool:
    return bool(
        trace.open_count
        or trace.unattached
        or _likelier_unit(trace.earliest_ms)
        or _likelier_unit(trace.latest_ms)
    )


def _likelier_unit(time_ms: float | None) -> str | None:
    """The unit in which the number would be a date in this century, if that is not milliseconds."""
    if time_ms is None:
        return None
    units = (("seconds", 1e9), ("microseconds", 1e15), ("nanoseconds", 1e18))
    return next((unit for unit, year_2001 in units if year_2001 <= time_ms < 4 * year_2001), None)
