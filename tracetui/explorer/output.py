"""What the command that runs under the explorer has printed."""

from collections.abc import Sequence

from rich.text import Text

from tracetui.explorer.pane import Pane, clamp, share
from tracetui.view.child_process import ChildProcess
from tracetui.view.text import Line, clip, wrap

_LONGEST_LINE = 2000


class OutputPane(Pane):
    """Keeps to the end until it is scrolled."""

    hints = (("↑↓", "scroll"), ("tab", "next pane"), ("esc", "back"))

    def __init__(self, child: ChildProcess) -> None:
        super().__init__()
        self.child = child
        self.printed: Sequence[str] = ()
        self._back = 0
        self._shown = 0

    def refresh(self) -> None:
        self.printed = tuple(self.child.output())

    def title(self) -> Line:
        role = "open" if self.child.is_running else "muted"
        return [("Output", ""), (" · ", "faint"), (clip(self.child.state, 40), role)]

    def gist(self) -> Line:
        """For when the pane is out of sight."""
        return [(clip(_without_colours(self.printed[-1]), 200), "")] if self.printed else self.title()

    def lines(self, width: int, height: int, focused: bool) -> list[Line]:
        self.height = height
        lines: list[Line] = []
        self._shown = 0
        for printed in reversed(self.printed[: len(self.printed) - self._back]):
            if len(lines) >= height:
                break
            lines[:0] = [[(part, "")] for part in wrap(_without_colours(printed) or " ", width)]
            self._shown += 1
        return lines[-height:] or [[("Nothing printed yet", "faint")]]

    def extent(self) -> tuple[float, float] | None:
        return share(len(self.printed) - self._back - self._shown, self._shown, len(self.printed))

    def move(self, steps: int) -> None:
        is_at_start = self._back + self._shown >= len(self.printed)
        if steps > 0 or not is_at_start:
            self._back = clamp(self._back - steps, 0, len(self.printed) - self._shown)


def _without_colours(printed: str) -> str:
    return Text.from_ansi(printed[:_LONGEST_LINE].rstrip()).plain
