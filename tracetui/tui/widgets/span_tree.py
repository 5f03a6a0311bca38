"""The tree of spans."""

from typing import ClassVar

from textual.binding import BindingType

from tracetui.tui import keys
from tracetui.tui.widgets.pane import Pane
from tracetui.view import units
from tracetui.view.cursor import Row
from tracetui.view.run_header import path_legend
from tracetui.view.state.open_run import OpenRun
from tracetui.view.text import Line, clip, fit, joined, with_role
from tracetui.view.tree_rows import RowRenderer


class RunRows(Pane):
    """What the tree and the timeline share: a line of titles, the cursor's rows, and one scroll position."""

    ALLOW_SELECT = False
    rows: list[Row] = []  # noqa: RUF012

    def take_rows(self, run: OpenRun, height: int) -> int:
        """Returns how many rows there is room for."""
        room = max(height - (2 if self.modes(run) else 1), 1)
        self.rows = run.cursor.window(room)
        return room

    def modes(self, run: OpenRun) -> Line:
        """What has been switched on, for the last line."""
        modes: list[Line] = [[path_legend(run.path)]] if run.path else []
        if query := self.state.options.query:
            modes.append([("/ ", "accent bold"), (clip(query.text, 30), "match"), *_match_count(run)])
            if run.finder.filtered.value:
                modes.append([("filtered", "accent")])
        if (magnification := run.axis.magnification) > 1.05:
            times = units.compact(magnification) if magnification >= 10 else f"{magnification:.2g}"
            modes.append([(f"zoom {times}×", "accent"), ("  Z fits the run", "faint")])
        return joined(modes, ("   ", ""))

    def position(self) -> tuple[int, int, int]:
        run, rows = self.state.run, self.rows
        if not run or not rows:
            return 0, 0, 0
        return run.position(rows[0].span, rows[-1].span, last_is_folded=run.cursor.is_folded(rows[-1]))

    def action_move(self, steps: int) -> None:
        if run := self.state.run:
            run.cursor.move(steps)

    def action_page(self, direction: int) -> None:
        if run := self.state.run:
            run.cursor.page(direction)

    def action_first(self) -> None:
        if run := self.state.run:
            run.cursor.go_first()

    def action_last(self) -> None:
        if run := self.state.run:
            run.cursor.go_last()

    def scroll_rows(self, steps: int) -> None:
        if run := self.state.run:
            run.cursor.scroll(steps)

    def scroll_to_item(self, index: int) -> None:
        if run := self.state.run:
            run.scroll_to(index)

    def click_at(self, x: int, y: int) -> bool:
        run = self.state.run
        if (
            not run
            or not 1 <= y <= len(self.rows)
            or run.trace.by_id.get((span := self.rows[y - 1].span).id) is not span
        ):
            return False
        run.go_to(span)
        self.screen.set_focus(self.screen.query_one(SpanTree))
        return True


class SpanTree(RunRows):
    BINDINGS: ClassVar[list[BindingType]] = [*keys.FOLD]

    def lines(self, width: int, height: int) -> list[Line]:
        if not (run := self.state.run):
            return []
        room, renderer = self.take_rows(run, height), RowRenderer(run, width)
        lines = [renderer.line(row, folded=run.cursor.is_folded(row)) for row in self.rows]
        if run.cursor.row in self.rows:
            at = self.rows.index(run.cursor.row)
            lines[at] = with_role(lines[at], "cursor" if self.is_current else "resting")
        lines += [[]] * (room - len(lines))
        return [renderer.header(), *lines, fit([(" ", ""), *self.modes(run)], width)][:height]

    def click_at(self, x: int, y: int) -> bool:
        if not super().click_at(x, y) or not (run := self.state.run):
            return False
        row = self.rows[y - 1]
        if (
            not row.is_heading
            and row.span.children
            and abs(x - RowRenderer(run, self.size.width).fold_mark_cell(row)) <= 1
        ):
            run.cursor.toggle()
            return False
        return True

    def action_collapse(self) -> None:
        if run := self.state.run:
            run.cursor.collapse()

    def action_expand(self) -> None:
        if run := self.state.run:
            run.cursor.expand()

    def action_toggle_fold(self) -> None:
        if run := self.state.run:
            run.cursor.toggle()


def _match_count(run: OpenRun) -> Line:
    found = run.finder.matches.value
    if not found:
        return []
    count = f"{len(found.spans):,} {'match' if len(found.spans) == 1 else 'matches'}"
    return [(f"  {count}{'' if found.is_complete else ' so far'}", "muted")]
