"""Text of any length, of which only as much is laid out as someone has scrolled to."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from tracetui.analysis.query import Query
from tracetui.explorer.pane import Pane, clamp, share
from tracetui.explorer.work import Work
from tracetui.jobs import Job
from tracetui.view.text import Line, plain

Source = Callable[[int], Iterable[Line]]
"""Lays the text out for a width."""
_LINES_PER_STEP = 100


class Pager(Pane):
    def __init__(self, work: Work, heading: Line, source: Source = lambda _: ()) -> None:
        super().__init__()
        self.work = work
        self.heading = heading
        self.top = 0
        self.query: Query | None = None
        """Its words are highlighted."""
        self._source = source
        self._width: int | None = None
        self._lines: list[Line] = []
        self._rest: Iterator[Line] = iter(())
        self._found: int | None = None
        self._is_absent = False

    def title(self) -> Line:
        return [*self.heading, (" · ", "faint"), ("no match", "warning")] if self._is_absent else self.heading

    def show(self, source: Source) -> None:
        self.work.cancel(self)
        self._source, self._width = source, None

    def lines(self, width: int, height: int, focused: bool) -> list[Line]:
        self.height = height
        if width != self._width:
            self.work.cancel(self)
            self._width, self._lines, self._rest = width, [], iter(self._source(width))
        self._go(self.top)
        lines, words = self._lines[self.top : self.top + height], self._words()
        return [_highlighted(line, words) for line in lines] if words else lines

    def extent(self) -> tuple[float, float] | None:
        return share(self.top, self.height, len(self._lines))

    def move(self, steps: int) -> None:
        self.work.cancel(self)
        self._found = None
        self._go(self.top + steps)

    def go_last(self) -> None:
        self.work.start(self, self._lay_out_all(), self._go, "Laying out")

    def search(self, query: Query | None) -> None:
        self.query, self._found, self._is_absent = query, None, False

    def accept(self) -> None:
        self.go_to_match(1)

    def go_to_match(self, direction: int) -> None:
        def arrive(index: int | None) -> None:
            self._found, self._is_absent = index, index is None
            self._go(self.top if index is None else index - self.height // 3)

        self.work.start(self, self._find(direction), arrive, "Searching")

    def close(self) -> None:
        self.work.cancel(self)

    def _words(self) -> re.Pattern[str] | None:
        words = [*self.query.words, *(value for _, value in self.query.pairs)] if self.query else []
        pattern = "|".join(re.escape(word) for word in words if word)
        return re.compile(f"({pattern})", re.IGNORECASE) if pattern else None

    def _go(self, top: int) -> None:
        # A few pages ahead, so that the scroll bar says how much follows.
        self._lines += islice(self._rest, max(top + 4 * self.height - len(self._lines), 0))
        self.top = clamp(top, 0, len(self._lines) - self.height)

    def _lay_out_all(self) -> Job[int]:
        while some := list(islice(self._rest, _LINES_PER_STEP)):
            self._lines += some
            yield 0
        return len(self._lines)

    def _find(self, direction: int) -> Job[int | None]:
        words, total = self._words(), (yield from self._lay_out_all())
        start = self.top - (direction > 0) if self._found is None else self._found
        for step in range(1, total + 1):
            index = (start + direction * step) % total
            if words and words.search(plain(self._lines[index])):
                return index
            if not step % _LINES_PER_STEP:
                yield step / total
        return None


def _highlighted(line: Line, words: re.Pattern[str]) -> Line:
    return [
        (part, "match" if index % 2 else role)
        for text, role in line
        for index, part in enumerate(words.split(text))
    ]
