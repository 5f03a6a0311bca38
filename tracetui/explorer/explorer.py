"""What is on the screen: which run, which page, which pane has the keys."""

import time
from collections import OrderedDict
from collections.abc import Callable
from typing import TYPE_CHECKING

from tracetui.analysis.trace_analysis import TraceAnalysis
from tracetui.explorer.details import DetailsPane
from tracetui.explorer.feed import Feed
from tracetui.explorer.output import OutputPane
from tracetui.explorer.pane import Pane
from tracetui.explorer.panel import Panel
from tracetui.explorer.prompt import Prompt
from tracetui.explorer.run import InputState, RunView, ViewOptions
from tracetui.explorer.runs import RunsTable
from tracetui.explorer.work import Work
from tracetui.model.forest import recency
from tracetui.model.span import Span
from tracetui.model.trace import Trace
from tracetui.view.child_process import ChildProcess
from tracetui.view.text import Line, clip

if TYPE_CHECKING:
    from tracetui.contracts.contract import Contract

# How many runs keep their folds, cursor and zoom after one has turned away from them.
_REMEMBERED_RUNS = 32
# A run's start moves when its root arrives, so the latest few are compared again.
_RECENT_RUNS = 100
_NOTICE_SECONDS = 5


class Explorer:
    def __init__(
        self,
        feed: Feed,
        *,
        title: str | None = None,
        contract: "Contract | None" = None,
        child: ChildProcess | None = None,
        trace_id: str | None = None,
    ) -> None:
        self.feed = feed
        self.title = title
        self.work = Work()
        self.lens = ViewOptions()
        self.details = DetailsPane(self.work)
        self.panel = Panel(self.work, contract)
        self.output = OutputPane(child) if child else None
        self.is_following = True
        self.sought_id: str | None = None
        """The beginning of the id of a run that was asked for and has not come yet."""
        self.run: RunView | None = None
        self.marked: Trace | None = None
        self.prompt: Prompt | None = None
        self.page: Pane | None = None
        self.lower_focus: Pane | None = None
        """The lower pane that has the keys, unless the tree has."""
        self.notice: Line = []
        self.clipboard: str | None = None
        """Text for the terminal to copy."""
        self.is_asking_to_quit = False
        self.wants_exit = False
        self.deferred: Callable[[], bool] | None = None
        """What the last key still has to do, once the work that it waits for is done."""
        self._trace_id = trace_id
        self._notice_until = 0.0
        self._began_ms = time.time() * 1000
        self._start_afresh()

    @property
    def focus(self) -> Pane | None:
        return self.page if self.page is not None else self.lower_focus or self.run

    @property
    def lower_panes(self) -> list[Pane]:
        output: list[Pane] = [self.output] if self.output else []
        if self.run:
            return [self.details, *output, self.panel]
        return [*output, self.panel] if self.panel.entries else output

    @property
    def is_producer_alive(self) -> bool:
        return self.output is not None and self.output.child.is_running

    @property
    def refusal(self) -> str | None:
        """Why there will never be anything to show. A command's output is always worth showing."""
        feed = self.feed
        return None if self.output or feed.forest.traces else feed.refusal

    def warm_up(self, seconds: float) -> None:
        """Work for a moment before anything is drawn, so that a small file appears whole."""
        deadline = time.monotonic() + seconds
        self.feed.poll(self.work)
        while self.feed in self.work.tasks and time.monotonic() < deadline:
            self.work.step()
        self.refresh()
        while self.work.tasks and time.monotonic() < deadline:
            self.work.step()
            self.refresh()

    def refresh(self) -> None:
        """Bring everything on the screen up to the forest."""
        if self._forest is not self.feed.forest:
            self._start_afresh()
            self.say(f"{self.feed.rewritten} was rewritten: started over", "warning")
        self._choose_run()
        self._keep_run()
        if self.deferred and self.deferred():
            self.deferred = None
            self._keep_run()
        for pane in (self.details, self.page):
            if self.run and isinstance(pane, DetailsPane):
                pane.keep(self.run)
        self.details.query = self.lens.query
        self.panel.keep(self.feed, self.run, self._moment().is_quiet)
        if self.lower_focus not in self.lower_panes:
            self.lower_focus = None
        for pane in (self.page, self.output):
            if pane is not None:
                pane.refresh()
        if time.monotonic() > self._notice_until:
            self.notice = []

    def signature(self) -> object:
        """Changes when something other than a key has changed what the panes show."""
        feed, run, task = self.feed, self.run, self.work.awaited()
        return (
            (
                id(feed.forest),
                feed.forest.version,
                feed.bytes_read,
                feed.trouble,
                feed.is_loading,
                feed.is_there,
            ),
            (self.work.results, task and round(task.progress, 2), self._moment().is_quiet),
            run and (run.index, run.until_ms),
            self.output and (self.output.printed, self.output.child.state),
        )

    def say(self, text: str, role: str = "muted") -> None:
        self.notice, self._notice_until = [(clip(text, 200), role)], time.monotonic() + _NOTICE_SECONDS

    def when_answered(self, act: Callable[[RunView, TraceAnalysis], object]) -> None:
        def attempt() -> bool:
            if self.run and self.run.latest.value:
                act(self.run, self.run.latest.value)
            return not self.run or self.run.latest.value is not None

        self.deferred = attempt

    def open_page(self, page: Pane | None) -> None:
        if self.page is not None:
            self.page.close()
        self.page = page

    def open_run(self, index: int) -> RunView:
        if self.run and self.run.index != index:
            self.run.close()
        run = self._runs.pop(index, None) or RunView(self.work, self._forest, index, self.lens)
        self.run = self._runs[index] = run
        if len(self._runs) > _REMEMBERED_RUNS:
            self._runs.popitem(last=False)
        return run

    def show(self, trace: Trace, span: Span | None = None) -> None:
        self.open_page(None)
        self.lower_focus = None
        run = self.open_run(self._forest.traces.index(trace))
        self._keep_run()
        if span:
            run.go_to(span)

    def _start_afresh(self) -> None:
        for owner in [owner for owner in self.work.tasks if owner is not self.feed]:
            self.work.cancel(owner)
        self.feed.discard_former()
        self._forest = self.feed.forest
        self.run = self.marked = None
        self.runs_table = RunsTable(self.work, self._forest)
        self.is_following, self.sought_id = self._trace_id is None, self._trace_id
        if self.prompt:
            self.prompt.press("escape")
        self.page = self.prompt = self.deferred = None
        self._runs: OrderedDict[int, RunView] = OrderedDict()
        self._newest = self._seen = 0
        self._seen_version = -1

    def _choose_run(self) -> None:
        traces = self._forest.traces
        if traces and self._seen_version != self._forest.version:
            unseen = range(max(min(self._seen, len(traces) - _RECENT_RUNS), 0), len(traces))
            self._newest = max(self._newest, *unseen, key=lambda index: (recency(traces[index]), index))
            self._seen, self._seen_version = len(traces), self._forest.version
            if (sought := self.sought_id) is not None:
                found = [index for index in unseen if traces[index].id.startswith(sought)]
                if found:
                    self.open_run(min(found, key=lambda index: len(traces[index].id)))
                    self.sought_id = None
        if traces and self.sought_id is None and (self.is_following or self.run is None):
            self.open_run(self._newest)

    def _keep_run(self) -> None:
        if self.run:
            self.run.keep(self._moment(), awaited=self.deferred is not None)

    def _moment(self) -> InputState:
        alive = self.is_producer_alive
        return InputState(
            self.feed.is_loading, self.feed.is_quiet and not alive, self._began_ms if alive else None
        )
