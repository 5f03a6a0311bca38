"""The one widget: shows lines of styled text, and repaints only the rows that changed."""

from rich.segment import Segment
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from tracetui.view.palette import Scheme, style
from tracetui.view.text import Line


class Canvas(Widget):
    ALLOW_SELECT = False

    def __init__(self, scheme: Scheme) -> None:
        super().__init__()
        self.lines: list[Line] = []
        self._scheme = scheme

    def show(self, lines: list[Line]) -> None:
        before, self.lines = self.lines, lines
        changed = [y for y, line in enumerate(lines) if y >= len(before) or line != before[y]]
        if changed:
            self.refresh(*(Region(0, y, self.size.width, 1) for y in changed))

    def render_line(self, y: int) -> Strip:
        line = self.lines[y] if y < len(self.lines) else []
        segments = [Segment(text, style("page " + roles, self._scheme)) for text, roles in line if text]
        return Strip(segments).adjust_cell_length(self.size.width, style("page", self._scheme))
