"""One run in a line: how it came out, how long it took and what it used."""

from typing import Literal

from msgspec import Struct

from tracetui.analysis.recovery import Recovery, find_recovery
from tracetui.analysis.timing import wall_ms
from tracetui.analysis.usage import Usage, count_usage
from tracetui.jobs import Job, gather, part_of
from tracetui.model.forest import Forest
from tracetui.model.span import Status
from tracetui.model.trace import Trace, status_of_roots

Outcome = Literal["clean", "recovered", "failed", "incomplete"]


class Summary(Struct, rename="camel", gc=False):
    trace_id: str
    name: str
    status: Status
    outcome: Outcome
    started_at_ms: float | None
    wall_ms: float | None
    span_count: int
    failed: int
    recovered: int
    open: int
    unattached: int
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None

    @property
    def tokens(self) -> int | None:
        if self.input_tokens is None and self.output_tokens is None:
            return None
        return (self.input_tokens or 0) + (self.output_tokens or 0)


def summarise(forest: Forest, trace: Trace) -> Job[Summary]:
    # Links matter to a summary only where there is a failure to recover from.
    recovery = (yield from part_of(find_recovery(forest, trace), 0, 0.7)) if trace.failures else None
    usage = yield from part_of(count_usage(trace), 0.7, 0.9)
    return (yield from part_of(summary_of(trace, recovery, usage), 0.9, 1))


def summary_of(trace: Trace, recovery: Recovery | None, usage: Usage) -> Job[Summary]:
    wall = yield from wall_ms(trace.roots)
    status = status_of_roots(set((yield from gather(trace.roots, lambda some: {s.status for s in some}))))
    failed, recovered = len(trace.failures), len(recovery.recovered_by) if recovery else 0
    outcome: Outcome
    if trace.open_count or trace.unattached_count or not trace.roots:
        outcome = "incomplete"
    elif failed > recovered or status == "cancelled":
        outcome = "failed"
    else:
        outcome = "recovered" if failed else "clean"
    return Summary(
        trace.id,
        trace.name,
        status,
        outcome,
        trace.first.started_at_ms,
        wall,
        len(trace.spans),
        failed,
        recovered,
        trace.open_count,
        trace.unattached_count,
        usage.input_tokens,
        usage.output_tokens,
        usage.cost_usd,
    )
