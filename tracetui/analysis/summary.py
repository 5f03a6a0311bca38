"""One run in a line: how it came out, how long it took and what it used."""

from typing import Literal

from msgspec import Struct

from tracetui.analysis.recovery import Recovery, find_recovery
from tracetui.analysis.timing import wall_ms
from tracetui.analysis.usage import Usage, count_usage
from tracetui.jobs import Job
from tracetui.model.forest import Forest
from tracetui.model.span import Status
from tracetui.model.trace import Trace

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
    recovery = (yield from find_recovery(forest, trace)) if trace.failures else None
    return summary_of(trace, recovery, (yield from count_usage(trace)))


def summary_of(trace: Trace, recovery: Recovery | None, usage: Usage) -> Summary:
    status, failed, recovered = trace.status, len(trace.failures), len(recovery.saved_by) if recovery else 0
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
        wall_ms(trace),
        len(trace.spans),
        failed,
        recovered,
        trace.open_count,
        trace.unattached_count,
        usage.input_tokens,
        usage.output_tokens,
        usage.cost_usd,
    )
