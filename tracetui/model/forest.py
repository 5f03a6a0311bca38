"""Every trace that has been read, and what did not fit into one."""

from collections import Counter, OrderedDict
from collections.abc import Sequence
from typing import NamedTuple

from tracetui.errors import TracetuiError
from tracetui.formats.events import SpanEnd, TraceTermination
from tracetui.formats.stated import Stated
from tracetui.model.diagnostics import KEPT_PER_CODE, Code, Diagnostic, Diagnostics, clip_id
from tracetui.model.span import Span
from tracetui.model.trace import Trace
from tracetui.reading.records import RecordRef

SpanKey = tuple[str, str]
# A death noted later than this after the last event was found afterwards, and says nothing of when.
_LONGEST_SILENCE_MS = 24 * 3600 * 1000


class WaitingEnd(NamedTuple):
    event: SpanEnd
    ref: RecordRef
    stated: Stated | None = None

    def diagnostic(self, ending: str = "never started") -> Diagnostic:
        event, ref, _ = self
        message = f"Span {clip_id(event.span_id)} ended but {ending}."
        return Diagnostic("end_without_start", event.trace_id, event.span_id, ref.file, ref.line, message)


class Forest:
    def __init__(self) -> None:
        self.traces: list[Trace] = []
        """In order of first appearance."""
        self.by_id: dict[str, Trace] = {}
        self.waiting_ends: dict[SpanKey, WaitingEnd] = {}
        self.live_ends: OrderedDict[SpanKey, float] = OrderedDict()
        """When each waiting end that may be evicted arrived, oldest first."""
        self.terminations: dict[str, TraceTermination] = {}
        self.moments: dict[str, dict[str, list[RecordRef]]] = {}
        """By trace id and span id: `span_event` records, and the further parts of a split span."""
        self.heartbeats: dict[SpanKey, list[RecordRef]] = {}
        """Only in a run that does not announce heartbeats are they events like any other."""
        self.stated_in_events: dict[SpanKey, list[Stated]] = {}
        """Until the span has ended."""
        self.trace_info: dict[str, RecordRef] = {}
        self.first_outputs: dict[SpanKey, float] = {}
        self.latest_moments: dict[str, float] = {}
        self.diagnostics = Diagnostics()
        """Those that no later event can clear. `analysis.live_diagnostics` adds the others."""
        self.duplicates: dict[str, Diagnostic] = {}
        """The first repeated start or end of each trace, however many diagnostics were not kept."""
        self.version = 0
        self._not_kept: dict[str | None, Counter[Code]] = {}

    def report(self, diagnostic: Diagnostic) -> None:
        self.diagnostics.add(diagnostic)
        if self.diagnostics.counts[diagnostic.code] > KEPT_PER_CODE:
            owner = diagnostic.trace_id if diagnostic.trace_id in self.by_id else None
            if owner not in self._not_kept:
                self._not_kept[owner] = Counter()
            self._not_kept[owner][diagnostic.code] += 1

    def diagnostics_of(self, traces: Sequence[Trace]) -> Diagnostics:
        """Those of `diagnostics` that belong to `traces` or to no trace."""
        if len(traces) == len(self.traces):
            return self.diagnostics.copy()
        found, ids = Diagnostics(), {trace.id for trace in traces}
        for diagnostic in self.diagnostics.kept:
            if diagnostic.trace_id in ids or diagnostic.trace_id not in self.by_id:
                found.add(diagnostic)
        for owner in self._not_kept.keys() & {None, *ids}:
            found.counts.update(self._not_kept[owner])
        return found

    def newest(self) -> Trace:
        """The run that began last; among runs without times, the one that was read last."""
        return max(reversed(self.traces), key=recency)

    def latest_ms(self, trace: Trace) -> float:
        """The time of the trace's last event, or of the death that left its spans open."""
        latest_ms = max(trace.latest_ms, self.latest_moments.get(trace.id, trace.latest_ms))
        death = self.terminations.get(trace.id) if trace.open_count else None
        died_at_ms = death.timestamp_ms if death else None
        return died_at_ms if died_at_ms and 0 < died_at_ms - latest_ms < _LONGEST_SILENCE_MS else latest_ms

    def first_output_ms(self, trace: Trace, span: Span) -> float | None:
        at_ms = self.first_outputs.get((trace.id, span.id)) if self.first_outputs else None
        at_ms = span.attributes.first_output_at_ms if at_ms is None else at_ms
        if at_ms is not None and span.started_at_ms is not None:
            return round(max(at_ms - span.started_at_ms, 0), 3)
        return None if span.attributes.first_output_ms is None else round(span.attributes.first_output_ms, 3)

    def select(self, prefix: str | None, *, last: bool) -> list[Trace]:
        """The runs that `--trace` and `--last` leave."""
        if prefix is not None:
            return [self.find(prefix)]
        return [self.newest()] if last else self.traces

    def find(self, prefix: str) -> Trace:
        if prefix in self.by_id:
            return self.by_id[prefix]
        matches = [trace for trace in self.traces if trace.id.startswith(prefix)] or [
            trace for trace in self.traces if _bare_id(trace.id).startswith(_bare_id(prefix) or prefix)
        ]
        if len(matches) == 1:
            return matches[0]
        if not matches:
            raise TracetuiError(
                f"No run has an id that begins with {prefix!r}; `tracetui list` shows the ids."
            )
        raise TracetuiError(f"{len(matches)} runs have an id that begins with {prefix!r}; give more of it.")

    def find_span(self, prefix: str, traces: Sequence[Trace]) -> tuple[Trace, Span]:
        matches = [(trace, trace.by_id[prefix]) for trace in traces if prefix in trace.by_id] or [
            (trace, span) for trace in traces for span in trace.spans if span.id.startswith(prefix)
        ]
        if not matches:
            raise TracetuiError(f"No span has an id that begins with {prefix!r}.")
        if len(matches) > 1:
            advice = "name the run with --trace" if prefix == matches[0][1].id else "give more of it"
            raise TracetuiError(f"{len(matches):,} spans have an id that begins with {prefix!r}; {advice}.")
        return matches[0]

    def release(self) -> None:
        for trace in self.traces:
            trace.release()


def _bare_id(trace_id: str) -> str:
    """Without what vendors add when they show it: a prefix, capitals, the dashes of a UUID."""
    return trace_id.lower().removeprefix("tr-").removeprefix("0x").replace("-", "")


def recency(trace: Trace) -> float:
    # A root's start, because one absurd time deeper in a run should not make it the oldest.
    started_at_ms = trace.first.started_at_ms
    return -1 if started_at_ms is None else started_at_ms
