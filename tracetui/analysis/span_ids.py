"""Finds the span that `--span` names."""

from collections.abc import Iterable, Iterator

from tracetui.errors import TracetuiError
from tracetui.model.forest import SpanKey
from tracetui.model.trace import Trace


def spans_beginning(prefix: str, traces: Iterable[Trace]) -> Iterator[SpanKey]:
    for trace in traces:
        ids = [prefix] if prefix in trace.by_id else trace.by_id
        yield from ((trace.id, span_id) for span_id in ids if span_id.startswith(prefix))


def the_one(prefix: str, candidates: Iterable[SpanKey]) -> SpanKey:
    matches = list(candidates)
    matches = [match for match in matches if match[1] == prefix] or matches
    if not matches:
        raise TracetuiError(f"No span has an id that begins with {prefix!r}.")
    if len(matches) > 1:
        advice = "name the run with --trace" if prefix == matches[0][1] else "give more of it"
        raise TracetuiError(f"{len(matches):,} spans have an id that begins with {prefix!r}; {advice}.")
    return matches[0]
