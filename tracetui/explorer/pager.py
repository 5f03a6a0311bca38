"""Text of any length, of which only as much is laid out as someone has scrolled to."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from tracetui.explorer.pane import Pane, clamp, share
from tracetui.explorer.work import Work
from tracetui.jobs import Job
from tracetui.view.text import Line

Source = Callable[[int], Iterable[Line]]
"""Lays the text out for a width."""
_LINES_PER_STEP = 100


class Pager(Pane):
    def __init__(self, work: Work, heading: Line, source: Source = lambda _: ()) -> None:
        super().__init__()
        self.work = work
        self.heading = heading
        self.top = 0
        self._source = source
        self._width: int | None = None
        self._lines: list[Line] = []
        self._rest: Iterator[Line] = iter(())

    def title(self) -> Line:
        return self.heading

    def show(self, source: Source) -> None:
        self._source, self._width = source, None

    def lines(self, width: int, height: int, focused: bool) -> list[Line]:
        self.height = height
        if width != self._width:
            self._width, self._lines, self._rest = width, [], iter(self._source(width))
        self._go(self.top)
        return self._lines[self.top : self.top + height]

    def extent(self) -> tuple[float, float] | None:
        return share(self.top, self.height, len(self._lines))

    def move(self, steps: int) -> None:
        self.close()
        self._go(self.top + steps)

    def go_last(self) -> None:
        self.work.start(self, self._lay_out_all(), self._go, "Laying out")

    def close(self) -> None:
        self.work.cancel(self)

    def _go(self, top: int) -> None:
        # A few pages ahead, so that the scroll bar says how much follows.
        self._lines += islice(self._rest, max(top + 4 * self.height - len(self._lines), 0))
        self.top = clamp(top, 0, len(self._lines) - self.height)

    def _lay_out_all(self) -> Job[int]:
        while some := list(islice(self._rest, _LINES_PER_STEP)):
            self._lines += some
            yield 0
        return len(self._lines)
