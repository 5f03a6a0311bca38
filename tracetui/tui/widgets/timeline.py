"""The timeline beside the tree."""

from tracetui.tui.widgets.span_tree import RunRows
from tracetui.view.cursor import Row
from tracetui.view.text import Line, with_role
from tracetui.view.timeline import TimelineRenderer


class Timeline(RunRows, can_focus=False):
    def lines(self, width: int, height: int) -> list[Line]:
        self.take_rows(height)
        cursor, renderer = self.run.cursor, TimelineRenderer(self.run, width, grid_lines=True)

        def draw(row: Row, folded: bool) -> Line:
            return renderer.blank() if row.is_heading else renderer.line(row.span, folded=folded)

        lines = [renderer.ruler()]
        for row, line in zip(self.rows, self.drawn_rows(width, draw), strict=True):
            lines.append(with_role(line, "cursor-bar") if row == cursor.row else line)
        return lines + [renderer.blank()] * (height - len(lines))
