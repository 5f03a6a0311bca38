"""`tracetui show`."""

from collections.abc import Iterator, Sequence

import click

from tracetui.analysis.critical_path import find_critical_path
from tracetui.analysis.json_report import span_report, trace_report
from tracetui.analysis.live_diagnostics import find_diagnostics
from tracetui.analysis.search import Search
from tracetui.analysis.trace_analysis import TraceAnalysis, find_answers
from tracetui.cli import output
from tracetui.cli.selection import files_argument, json_option, read_runs, run_options, searcher, where_option
from tracetui.jobs import finish
from tracetui.model.diagnostics import Diagnostics
from tracetui.model.forest import Forest
from tracetui.model.span import Span
from tracetui.model.trace import Trace

_Shown = Iterator[tuple[Trace, TraceAnalysis, list[Span] | None]]
_SPANS_PER_WRITE = 100


@click.command("show")
@files_argument
@run_options
@where_option
@click.option("--critical-path", is_flag=True, help="Draw the critical path on the timeline.")
@click.option("--details", is_flag=True, help="Print each span's details after the tree.")
@json_option
def command(
    files: tuple[str, ...],
    trace_id: str | None,
    last: bool,
    where: str | None = None,
    critical_path: bool = False,
    details: bool = False,
    as_json: bool = False,
) -> None:
    """Print the tree, the timeline and the diagnostics."""
    search_in = searcher(where)
    loader, traces = read_runs(files, trace_id, last)
    forest = loader.forest
    shown = _shown(forest, traces, search_in(forest))
    diagnostics = finish(find_diagnostics(loader, traces)).faults
    if as_json:
        _print_json(forest, shown, diagnostics)
        return
    from tracetui.view.printout import Printout, diagnostic_lines

    width = output.page_width()
    for index, (trace, analysis, matches) in enumerate(shown):
        path = finish(find_critical_path(trace)) if critical_path else None
        printout = Printout(forest, trace, analysis, width, path, matches)
        output.print_lines([[]] * (index > 0))
        output.print_lines(printout.lines())
        output.print_lines(printout.detail_lines() if details else ())
    output.print_lines(diagnostic_lines(diagnostics))


def _shown(forest: Forest, traces: Sequence[Trace], search: Search | None) -> _Shown:
    is_empty = True
    for trace in traces:
        matches = finish(search.among(trace, trace.spans)) if search else None
        if matches is None or matches:
            is_empty, analysis = False, finish(find_answers(forest, trace))
            yield trace, analysis, matches and sorted(matches, key=analysis.outline.position)
    if search and is_empty:
        output.warn_of_no_match(search.query.text)


def _print_json(forest: Forest, shown: _Shown, diagnostics: Diagnostics) -> None:
    """Piece by piece, so that memory never holds more than a few spans' metadata."""
    output.write(b'{"traces":[')
    for index, (trace, analysis, matches) in enumerate(shown):
        path = finish(find_critical_path(trace))
        opening = output.json_bytes(trace_report(forest, trace, analysis, path))[:-1]
        output.write(b'%s\n%s,"spans":[' % (b"," * (index > 0), opening))
        spans = matches or analysis.outline.spans
        for start in range(0, len(spans), _SPANS_PER_WRITE):
            reports = [
                span_report(forest, trace, analysis, path, s) for s in spans[start : start + _SPANS_PER_WRITE]
            ]
            output.write(b"," * (start > 0) + output.json_bytes(reports)[1:-1])
        output.write(b"]}")
    rest = {"diagnostics": diagnostics.in_order(), "diagnosticCounts": dict(diagnostics.counts)}
    output.write(b"],\n" + output.json_bytes(rest)[1:] + b"\n")
