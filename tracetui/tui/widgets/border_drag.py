"""Resizing panes by dragging their borders."""

from typing import Literal

from textual import events
from textual.widget import Widget

_SMALLEST_WIDTH = 12
_SMALLEST_HEIGHT = 3


class BorderDrag(Widget):
    """A border between two neighbours shares out their width. A top border sets the height of its row."""

    _dragged: tuple[Widget, Widget] | Literal["top"] | None = None

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if not isinstance(self.parent, Widget):
            return
        row = [None, *self.parent.displayed_children, None]
        left, right = row[row.index(self) - 1], row[row.index(self) + 1]
        if left and event.x == 0 and self.styles.border_left[0]:
            self._dragged = left, self
        elif right and event.x == self.region.width - 1 and self.styles.border_right[0]:
            self._dragged = self, right
        elif event.y == 0 and self.styles.border_top[0] and self.parent is not self.screen:
            self._dragged = "top"
        if self._dragged:
            self.capture_mouse()
            self.screen.clear_selection()

    def on_mouse_move(self, event: events.MouseMove) -> None:
        row = self.parent
        if not self._dragged or not isinstance(row, Widget):
            return
        if self._dragged == "top":
            most = self.screen.size.height - 3 * _SMALLEST_HEIGHT
            row.styles.max_height = row.styles.min_height = None
            row.styles.height = max(min(row.region.bottom - event.screen_y, most), _SMALLEST_HEIGHT)
            return
        left, right = self._dragged
        widths = {pane: pane.region.width for pane in row.displayed_children}
        both = widths[left] + widths[right]
        widths[left] = max(min(event.screen_x - left.region.x, both - _SMALLEST_WIDTH), _SMALLEST_WIDTH)
        widths[right] = both - widths[left]
        # In shares of a hundred, as in the style sheet, so that a pane which comes or goes still fits.
        for pane, width in widths.items():
            pane.styles.width = f"{100 * width / row.region.width}fr"

    def on_mouse_up(self) -> None:
        if self._dragged:
            self._dragged = None
            self.release_mouse()
