"""What the keys do, beyond moving and jumping."""

from tracetui.explorer.details import DetailsPane
from tracetui.explorer.explorer import Explorer
from tracetui.explorer.jumps import SpanSearch
from tracetui.explorer.pager import Pager
from tracetui.explorer.prompt import Prompt
from tracetui.explorer.run import RunView
from tracetui.explorer.runs import RunsTable
from tracetui.explorer.stats import StatsTable
from tracetui.explorer.work import ERRAND
from tracetui.model.diagnostics import clip_id
from tracetui.view.text import Line, clean


def enter(explorer: Explorer) -> None:
    focus, run, forest = explorer.focus, explorer.run, explorer.feed.forest
    if isinstance(focus, RunsTable):
        if focus.chosen:
            explorer.show(forest.by_id[focus.chosen.trace_id])
    elif isinstance(focus, StatsTable):
        if extreme := focus.extreme():
            explorer.show(*extreme)
    elif explorer.page is not None:
        explorer.open_page(None)
    elif focus is explorer.panel:
        entry = explorer.panel.chosen
        if run and entry and entry.span_id in run.trace.by_id:
            explorer.show(run.trace, run.trace.by_id[entry.span_id])
        elif entry:
            explorer.say("No span in the tree goes with this", "warning")
    elif run and focus is not explorer.output:
        explorer.open_page(page := DetailsPane(explorer.work, full=True))
        page.search(explorer.lens.query)


def go_back(explorer: Explorer) -> None:
    """Undo one thing, the most recent sort first."""
    lens, work = explorer.lens, explorer.work
    if explorer.page is explorer.runs_table and explorer.runs_table.query:
        explorer.runs_table.search(None)
    elif explorer.page is not None:
        explorer.open_page(None)
    elif ERRAND in work.tasks:
        work.cancel(ERRAND)
    elif explorer.lower_focus:
        explorer.lower_focus = None
    elif lens.query:
        lens.query, lens.only_matches = None, False
    elif lens.critical_path:
        lens.critical_path = False
    elif explorer.run:
        explorer.run.axis.fit_run()


def next_pane(explorer: Explorer, direction: int) -> None:
    panes = [None, *explorer.lower_panes]
    explorer.open_page(None)
    explorer.lower_focus = panes[(panes.index(explorer.lower_focus) + direction) % len(panes)]


def toggle_panel(explorer: Explorer) -> None:
    explorer.lower_focus = None if explorer.focus is explorer.panel else explorer.panel
    explorer.open_page(None)


def search(explorer: Explorer) -> None:
    if isinstance(explorer.page, RunsTable | Pager):
        explorer.prompt = Prompt(explorer.page)
    else:
        explorer.open_page(None)
        explorer.lower_focus, explorer.prompt = None, Prompt(SpanSearch(explorer))


def toggle_filter(explorer: Explorer) -> None:
    if explorer.lens.query:
        explorer.lens.only_matches = not explorer.lens.only_matches
    else:
        explorer.prompt = Prompt(SpanSearch(explorer, then_filter=True))


def toggle_critical_path(explorer: Explorer) -> None:
    explorer.lens.critical_path = not explorer.lens.critical_path


def fit_span(explorer: Explorer, run: RunView) -> None:
    if not run.fit_span():
        explorer.say("This span has no time", "warning")


def step_run(explorer: Explorer, run: RunView, direction: int) -> None:
    count = len(explorer.feed.forest.traces)
    explorer.open_run((run.index + direction) % count)
    if count == 1:
        explorer.say("This is the only run", "warning")


def follow(explorer: Explorer) -> None:
    explorer.open_page(None)
    explorer.is_following, explorer.sought_id = True, None
    explorer.say("Keeping to the newest run until the next key")


def toggle_runs(explorer: Explorer) -> None:
    table = explorer.runs_table
    table.hold(explorer.run and explorer.run.trace.id)
    explorer.open_page(None if explorer.page is table else table)


def toggle_stats(explorer: Explorer) -> None:
    run, is_open = explorer.run, isinstance(explorer.page, StatsTable)
    explorer.open_page(StatsTable(explorer.work, run) if run and not is_open else None)


def mark(explorer: Explorer, run: RunView) -> None:
    explorer.marked = None if explorer.marked is run.trace else run.trace
    explorer.say("Marked: turn to another run, and D compares the two" if explorer.marked else "Mark removed")


def compare_with_marked(explorer: Explorer, run: RunView) -> None:
    from tracetui.diff.compare import Comparison, compare_runs
    from tracetui.view.differences import difference_lines

    marked = explorer.marked
    if marked is None or marked is run.trace:
        explorer.say("Mark one run with m, then press D on another", "warning")
        return

    def show(comparison: Comparison) -> None:
        before, after = (clean(clip_id(trace.id)) for trace in (marked, run.trace))
        heading: Line = [(f"From the marked run {before} to {after}", "")]
        explorer.open_page(Pager(explorer.work, heading, lambda _: difference_lines(comparison)))

    explorer.work.start(ERRAND, compare_runs(run.forest, marked, run.trace), show, "Comparing")


def leave(explorer: Explorer) -> None:
    explorer.is_asking_to_quit = explorer.is_producer_alive
    explorer.wants_exit = not explorer.is_producer_alive
