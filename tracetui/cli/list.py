"""`tracetui list`."""

from collections.abc import Collection, Iterable

import click

from tracetui.analysis.json_report import run_report
from tracetui.analysis.query import Query
from tracetui.analysis.run_rows import Grouping, group_reports, grouped, row_of
from tracetui.analysis.search import Search
from tracetui.analysis.trace_analysis import TraceAnalysis
from tracetui.cli import output
from tracetui.cli.selection import files_argument, json_option, read_runs, run_options, where_option
from tracetui.jobs import finish

# Goals and headlines read the input, and no one reads more rows than this on a terminal.
_MOST_WITH_TEXT = 500


@click.command("list")
@files_argument
@run_options
@where_option
@click.option("--group", is_flag=True, help="Group the runs by outcome, and those that failed by cause.")
@click.option("--sessions", is_flag=True, help="Group the runs by session.")
@json_option
def command(
    files: tuple[str, ...],
    trace_id: str | None,
    last: bool,
    where: Query | None,
    group: bool,
    sessions: bool,
    as_json: bool,
) -> None:
    """Print one line per run."""
    if group and sessions:
        raise click.UsageError("Choose either --group or --sessions.")
    loader, traces = read_runs(files, trace_id, last)
    forest = loader.forest
    if where:
        search = Search(forest, where)
        traces = [trace for trace in traces if finish(search.matches_run(TraceAnalysis(forest, trace)))]
    analyses = (TraceAnalysis(forest, trace) for trace in traces)
    output.warn_of_unread_lines(forest)
    if where and not traces:
        output.warn_of_no_match(where.text, "run")
    by: Grouping | None = "session" if sessions else "cause" if group else None
    if as_json:
        _print_json(analyses, by or "cause")
    else:
        is_read = output.terminal_width() is not None and len(traces) <= _MOST_WITH_TEXT
        _print_table(analyses, by, forest.by_id, with_text=is_read or by is not None)


def _print_json(analyses: Iterable[TraceAnalysis], by: Grouping) -> None:
    reports, rows = [], []
    for analysis in analyses:
        reports.append(run_report(analysis))
        rows.append(row_of(analysis, [by]))
    output.print_json({"traces": reports, "groups": group_reports(grouped(rows, by))})


def _print_table(
    analyses: Iterable[TraceAnalysis], by: Grouping | None, ids: Collection[str], *, with_text: bool
) -> None:
    from tracetui.view.run_table import filled_columns, grouped_lines, screen_columns
    from tracetui.view.tables import table_lines

    rows = [row_of(analysis, (by, "text") if with_text else ()) for analysis in analyses]
    width, columns = output.terminal_width(), filled_columns(rows)
    if width and with_text:
        columns = [each for each in screen_columns(rows, ids) if not each.is_prose or each in columns]
    if by == "cause":
        columns = [column for column in columns if column.title != "Outcome"]
    output.print_lines(
        grouped_lines(columns, grouped(rows, by), width) if by else table_lines(columns, rows, width)
    )
