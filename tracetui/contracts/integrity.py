"""Whether a run was recorded whole. Read from the forest itself, since stored diagnostics are capped."""

from collections.abc import Collection, Iterable, Sequence

from tracetui.analysis.reasons import COMPLETION_MISSING, Reasons
from tracetui.contracts.verdict import Violation, named
from tracetui.jobs import Job, gather, in_steps
from tracetui.model.diagnostics import clip_id, clip_name
from tracetui.model.forest import Forest, WaitingEnd
from tracetui.model.span import Span
from tracetui.model.trace import Trace


def ends_by_run(forest: Forest) -> Job[dict[str, list[WaitingEnd]]]:
    """The ends without a start, by trace id."""
    by_run: dict[str, list[WaitingEnd]] = {}

    def sort_out(ends: Sequence[WaitingEnd]) -> None:
        for end in ends:
            by_run.setdefault(end.event.trace_id, []).append(end)

    yield from in_steps(list(forest.waiting_ends.values()), sort_out)
    return by_run


def integrity_violations(
    rules: Collection[str], forest: Forest, trace: Trace, ends: Sequence[WaitingEnd], settled: bool
) -> Job[list[Violation]]:
    found: list[Violation] = []
    if "no_open_spans" in rules and trace.open_count:
        reasons = Reasons(forest, trace)
        found += yield from gather(
            trace.spans, lambda some: [_left_open(s, reasons, settled) for s in some if s.status == "open"]
        )
    if trace.unattached:
        found += yield from gather(
            list(trace.unattached_tops()), lambda some: _unattached(rules, trace, some, settled)
        )
    if "single_root" in rules and len(trace.roots) != 1:
        found += yield from _roots(trace, ends, settled)
    if "unique_span_ids" in rules and trace.id in forest.duplicates:
        found.append(Violation.of(forest.duplicates[trace.id], "integrity.unique_span_ids"))
    if "no_unmatched_ends" in rules:
        found += yield from _unmatched_ends(forest, trace, ends, settled)
    return found


def rootless(rule: str, complaint: str, trace: Trace, ends: Sequence[WaitingEnd], settled: bool) -> Violation:
    """No span is to blame for a root that is absent, so this points at a record of the run."""
    ref = trace.spans[0].ref if trace.spans else ends[0].ref
    return Violation(rule, complaint, None, ref.file, ref.line, not settled)


def _left_open(span: Span, reasons: Reasons, settled: bool) -> Violation:
    reason = reasons.of(span) or COMPLETION_MISSING
    why = "" if reason == COMPLETION_MISSING else f" ({clip_name(reason)})"
    complaint = f"never ended{why}" if settled else "has not ended yet"
    return Violation.at(span, "integrity.no_open_spans", complaint, pending=not settled)


def _unattached(
    rules: Collection[str], trace: Trace, tops: Sequence[Span], settled: bool
) -> Iterable[Violation]:
    for span in tops:
        why, parent_id = trace.why_unattached(span), trace.parent_id(span) or ""
        if why == "parent_missing" and "parent_must_exist" in rules:
            complaint = f"names the parent {clip_id(parent_id)}, which is not in the input"
            yield Violation.at(span, "integrity.parent_must_exist", complaint, pending=not settled)
        elif why == "cycle_detected" and "no_cycles" in rules:
            parent = trace.by_id[parent_id]
            complaint = "is its own parent" if parent is span else f"is in a cycle with {named(parent)}"
            yield Violation.at(span, "integrity.no_cycles", complaint)


def _roots(trace: Trace, ends: Sequence[WaitingEnd], settled: bool) -> Job[list[Violation]]:
    rule = "integrity.single_root"
    if not trace.roots:
        return [rootless(rule, "the run has no root", trace, ends, settled)]
    first, *others = trace.roots
    complaint = f"is another root beside {named(first)}"
    return (yield from gather(others, lambda some: [Violation.at(span, rule, complaint) for span in some]))


def _unmatched_ends(
    forest: Forest, trace: Trace, ends: Sequence[WaitingEnd], settled: bool
) -> Job[list[Violation]]:
    rule = "integrity.no_unmatched_ends"
    found = yield from gather(
        ends, lambda some: [Violation.of(end.diagnostic(), rule, pending=not settled) for end in some]
    )
    # Only a live view gives up on ends, and a diagnostic is all that it keeps of them.
    if forest.diagnostics.counts["end_without_start"]:
        evicted = (d for d in forest.diagnostics.kept if d.code == "end_without_start")
        found += (Violation.of(fault, rule) for fault in evicted if fault.trace_id == trace.id)
    return found
