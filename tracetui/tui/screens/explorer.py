"""What the keys that work anywhere do."""

from typing import ClassVar

from textual.binding import BindingType

from tracetui.model.diagnostics import clip_id
from tracetui.tui import keys
from tracetui.tui.screens.layout import PaneLayout
from tracetui.tui.widgets.pane import Pane
from tracetui.tui.widgets.runs_table import RunsTable
from tracetui.tui.widgets.search_box import Searchable
from tracetui.tui.widgets.text_pane import TextPane
from tracetui.view.state import copying, jumps
from tracetui.view.state.open_run import OpenRun
from tracetui.view.state.scheduler import ONE_OFF
from tracetui.view.text import clean


class ExplorerScreen(PaneLayout):
    BINDINGS: ClassVar[list[BindingType]] = [key for section in keys.SECTIONS.values() for key in section]

    def action_show_tree(self) -> OpenRun | None:
        self.show_page(None)
        return self.state.run

    def action_toggle_page(self, name: str) -> None:
        page = self.get_child_by_id(name, Pane)
        if self.state.run or name != "reader":
            self.show_page(None if page is self.page else page)

    def action_back(self) -> None:
        """Undo one thing, the most recent sort first."""
        state, options = self.state, self.state.options
        if isinstance(self.page, RunsTable) and self.page.search_query:
            self.page.search(None)
        elif self.page is None and ONE_OFF in state.scheduler.tasks:
            state.scheduler.cancel(ONE_OFF)
        elif self.focused is not self.span_tree:
            self.show_page(None)
        elif options.query:
            options.query, options.only_matches = None, False
        elif options.critical_path:
            options.critical_path = False
        elif state.run:
            state.run.axis.fit_run()

    def action_next_pane(self, direction: int) -> None:
        panes = [self.span_tree, *self.lower_panes]
        at = next((index for index, pane in enumerate(panes) if pane is self.focused), 0)
        self.show_page(None)
        self.set_focus(panes[(at + direction) % len(panes)], scroll_visible=False)

    def action_panel(self) -> None:
        was_there = self.focused is self.panel
        self.show_page(None)
        if not was_there:
            self.set_focus(self.panel, scroll_visible=False)

    def action_jump(self, target: jumps.Target, direction: int) -> None:
        if self.action_show_tree():
            jumps.to_next(self.state, target, direction)

    def action_jump_to_attempt(self, direction: int) -> None:
        if self.action_show_tree():
            jumps.to_attempt(self.state, direction)

    def action_jump_to_match(self, direction: int) -> None:
        if isinstance(self.page, TextPane):
            self.page.go_to_match(direction)
        elif self.action_show_tree():
            jumps.to_match(self.state, direction)

    def action_search(self) -> None:
        if isinstance(self.page, Searchable):
            self.search_box.open(self.page)
        else:
            self.show_page(None)
            self.search_box.open(jumps.SpanSearch(self.state))

    def action_filter(self) -> None:
        options = self.state.options
        self.show_page(None)
        if options.query:
            options.only_matches = not options.only_matches
        else:
            self.search_box.open(jumps.SpanSearch(self.state, then_filter=True))

    def action_fold_to(self, depth: int | None) -> None:
        if run := self.action_show_tree():
            run.cursor.fold_to(depth)

    def action_zoom(self, factor: float) -> None:
        if run := self.action_show_tree():
            run.zoom(factor)

    def action_pan(self, share: float) -> None:
        if run := self.action_show_tree():
            run.axis.pan(share)

    def action_fit_span(self) -> None:
        if (run := self.action_show_tree()) and not run.fit_span():
            self.state.say("This span has no time", "warning")

    def action_fit_run(self) -> None:
        if run := self.action_show_tree():
            run.axis.fit_run()

    def action_critical_path(self) -> None:
        self.show_page(None)
        self.state.options.critical_path = not self.state.options.critical_path

    def action_step_run(self, direction: int) -> None:
        if run := self.action_show_tree():
            count = len(run.forest.traces)
            self.state.open_run((run.index + direction) % count)
            if count == 1:
                self.state.say("This is the only run", "warning")

    def action_follow(self) -> None:
        self.show_page(None)
        self.state.is_following, self.state.sought_id = True, None
        self.state.say("Keeping to the newest run until the next key")

    def action_mark(self) -> None:
        state = self.state
        if run := self.action_show_tree():
            state.marked = None if state.marked is run.trace else run.trace
            state.say(
                "Marked: turn to another run, and D compares the two" if state.marked else "Mark removed"
            )

    def action_compare(self) -> None:
        from tracetui.diff.compare import compare_runs
        from tracetui.view.differences import difference_lines

        state, run = self.state, self.action_show_tree()
        if not run or state.marked is None or state.marked is run.trace:
            state.say("Mark one run with m, then press D on another", "warning")
            return
        comparison = compare_runs(state.analyses.of(state.marked), state.analyses.of(run.trace))
        before, after = (clean(clip_id(trace.id)) for trace in (state.marked, run.trace))
        self.show_page(page := self.get_child_by_id("comparison", TextPane))
        page.show(f"From the marked run {before} to {after}", lambda _: difference_lines(comparison))

    def action_copy_span(self) -> None:
        if self._shows_span():
            copying.copy_span(self.state, self.app.copy_to_clipboard)

    def action_copy_subtree(self) -> None:
        if self._shows_span():
            copying.copy_subtree(self.state, self.app.copy_to_clipboard)

    def _shows_span(self) -> bool:
        return self.page is None or self.page.id == "reader"
