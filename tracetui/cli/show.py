"""`tracetui show`."""

from collections.abc import Iterator, Sequence

import click

from tracetui.analysis.json_report import span_report, trace_report
from tracetui.analysis.live_diagnostics import find_diagnostics
from tracetui.analysis.query import Query
from tracetui.analysis.search import Search
from tracetui.analysis.trace_analysis import TraceAnalysis
from tracetui.cli import output
from tracetui.cli.selection import (
    files_argument,
    json_option,
    read_runs,
    run_options,
    span_option,
    where_option,
)
from tracetui.jobs import chunks, finish
from tracetui.model.diagnostics import Diagnostics
from tracetui.model.forest import Forest
from tracetui.model.span import Span
from tracetui.model.trace import Trace

_Shown = Iterator[tuple[TraceAnalysis, list[Span] | None]]
_SPANS_PER_WRITE = 100


@click.command("show")
@files_argument
@run_options
@where_option
@click.option("--critical-path", is_flag=True, help="Draw the critical path on the timeline.")
@click.option("--details", is_flag=True, help="Print each span's details after the tree.")
@span_option
@click.option("--markdown", is_flag=True, help="Print a brief of each run, to hand on.")
@json_option
def command(
    files: tuple[str, ...],
    trace_id: str | None,
    last: bool,
    where: Query | None = None,
    critical_path: bool = False,
    details: bool = False,
    span_id: str | None = None,
    markdown: bool = False,
    as_json: bool = False,
) -> None:
    """Print the tree, the timeline and the diagnostics."""
    if markdown and as_json:
        raise click.UsageError("Choose either --markdown or --json.")
    loader, traces = read_runs(files, trace_id, last)
    forest = loader.forest
    shown = _shown(forest, traces, Search(forest, where) if where else None)
    span = None
    if span_id is not None:
        trace, span = forest.find_span(span_id, traces)
        traces, shown = [trace], iter([(TraceAnalysis(forest, trace), [span])])
    if markdown:
        from tracetui.view.brief import brief_of

        for index, (analysis, _) in enumerate(shown):
            output.write(b"\n" * bool(index) + brief_of(analysis, files, span).encode())
        return
    diagnostics = finish(find_diagnostics(loader, traces)).faults
    if as_json:
        _print_json(shown, diagnostics)
        return
    from tracetui.view.printout import Printout, diagnostic_lines

    width = output.page_width()
    for index, (analysis, matches) in enumerate(shown):
        printout = Printout(analysis, width, critical_path=critical_path, matches=matches, query=where)
        if index:
            output.print_lines([[]])
        output.print_lines(printout.lines())
        output.print_lines(printout.detail_lines(with_history=bool(span)) if details or span else ())
    output.print_lines(diagnostic_lines(diagnostics))


def _shown(forest: Forest, traces: Sequence[Trace], search: Search | None) -> _Shown:
    is_empty = True
    for trace in traces:
        analysis = TraceAnalysis(forest, trace)
        matches = finish(search.among(analysis, trace.spans)) if search else None
        if matches is None or matches:
            is_empty = False
            yield analysis, matches and sorted(matches, key=analysis.outline.position)
    if search and is_empty:
        output.warn_of_no_match(search.query.text)


def _print_json(shown: _Shown, diagnostics: Diagnostics) -> None:
    """Piece by piece, so that memory never holds more than a few spans' metadata."""
    output.write(b'{"traces":[')
    for index, (analysis, matches) in enumerate(shown):
        opening = output.json_bytes(trace_report(analysis))[:-1]
        output.write(b'%s\n%s,"spans":[' % (b"," if index else b"", opening))
        for count, some in enumerate(chunks(matches or analysis.outline.spans, _SPANS_PER_WRITE)):
            reports = output.json_bytes([span_report(analysis, span) for span in some])[1:-1]
            output.write(b"," + reports if count else reports)
        output.write(b"]}")
    rest = {"diagnostics": diagnostics.in_order(), "diagnosticCounts": dict(diagnostics.counts)}
    output.write(b"],\n" + output.json_bytes(rest)[1:] + b"\n")
