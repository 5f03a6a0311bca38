"""`tracetui list`."""

import click

from tracetui.analysis.json_report import run_report
from tracetui.analysis.query import Query
from tracetui.analysis.search import Search
from tracetui.analysis.trace_analysis import TraceAnalysis
from tracetui.cli import output
from tracetui.cli.selection import files_argument, json_option, read_runs, run_options, where_option
from tracetui.jobs import finish


@click.command("list")
@files_argument
@run_options
@where_option
@json_option
def command(
    files: tuple[str, ...], trace_id: str | None, last: bool, where: Query | None, as_json: bool
) -> None:
    """Print one line per run."""
    loader, traces = read_runs(files, trace_id, last)
    if where:
        search = Search(loader.forest, where)
        traces = [trace for trace in traces if finish(search.among(trace, trace.spans))]
    analyses = (TraceAnalysis(loader.forest, trace) for trace in traces)
    output.warn_of_unread_lines(loader.forest)
    if where and not traces:
        output.warn_of_no_match(where.text)
    if as_json:
        output.print_json({"traces": list(map(run_report, analyses))})
    else:
        from tracetui.view.tables import RUN_COLUMNS, table_lines

        runs = [analysis.summary for analysis in analyses]
        output.print_lines(table_lines(RUN_COLUMNS, runs, output.terminal_width()))
