"""One run in a line: how it came out, how long it took and what it used."""

from typing import Literal

from msgspec import Struct

from tracetui.analysis.recovery import Recovery
from tracetui.analysis.timing import wall_ms
from tracetui.analysis.usage import Usage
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


def summarise(trace: Trace, recovery: Recovery | None, usage: Usage) -> Summary:
    status = trace.status
    failed, recovered = len(trace.failures), len(recovery.recovered_by) if recovery else 0
    outcome: Outcome
    if trace.open_count or trace.unattached_count or not trace.roots:
        outcome = "incomplete"
    elif failed > recovered or status == "cancelled":
        outcome = "failed"
    else:
        outcome = "recovered" if failed else "clean"
    return Summary(
        trace_id=trace.id,
        name=trace.name,
        status=status,
        outcome=outcome,
        started_at_ms=trace.first.started_at_ms,
        wall_ms=wall_ms(trace.roots),
        span_count=len(trace.spans),
        failed=failed,
        recovered=recovered,
        open=trace.open_count,
        unattached=trace.unattached_count,
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cost_usd=usage.cost_usd,
    )
