"""A sortable table that fills while it is being looked at."""

from collections.abc import Hashable, Sequence
from typing import Any, Generic, TypeVar

from sortedcontainers import SortedList

from tracetui.explorer.pane import Pane, clamp, share
from tracetui.explorer.work import Derived, Work
from tracetui.jobs import Job, in_steps, part_of
from tracetui.view.tables import Column, Layout
from tracetui.view.text import Line, fit, with_role

T = TypeVar("T")
_ROWS_PER_STEP = 200


class Table(Pane, Generic[T]):
    def __init__(self, work: Work, columns: Sequence[Column[T]], sorted_by: Column[T]) -> None:
        super().__init__()
        self.sorted_by = sorted_by
        self._columns = columns
        self._descending = True
        self._items: Derived[list[T]] = Derived(work)
        self._rows: Derived[SortedList[tuple[Any, ...]]] = Derived(work)
        """Each is the sort key, then the item's place among those found, then the item."""
        self._cursor = self._top = 0
        self._held: Hashable = None
        """The item that the cursor is to stay on."""
        self._layout: Layout[T] | None = None
        self._preamble_height = 0

    def identity(self, item: T) -> Hashable:
        raise NotImplementedError

    def basis(self) -> object:
        raise NotImplementedError

    def find(self, into: list[T]) -> Job[None]:
        """Add the items to `into`, which is on show meanwhile."""
        raise NotImplementedError

    def preamble(self) -> list[Line]:
        return []

    def __len__(self) -> int:
        return len(self._rows.value or ())

    @property
    def is_complete(self) -> bool:
        return self._items.basis is not None

    @property
    def chosen(self) -> T | None:
        return self._item(self._cursor) if self._cursor < len(self) else None

    def refresh(self) -> None:
        self._items.keep(self.basis(), self._find, "Measuring")
        if (items := self._items.value) is not None:
            self._rows.keep((self._items.basis, len(items)), lambda: self._sort(items), "Sorting")

    def restart(self) -> None:
        self._items.clear()
        self._rows.clear()

    def close(self) -> None:
        self._items.pause()
        self._rows.pause()

    def hold(self, identity: Hashable) -> None:
        self._held = identity

    def lines(self, width: int, height: int, focused: bool) -> list[Line]:
        preamble = self.preamble()[: max(height - 4, 0)]
        self._preamble_height, self.height = len(preamble), max(height - 1 - len(preamble), 1)
        self._cursor = clamp(self._cursor, 0, len(self) - 1)
        self._top = clamp(
            self._top, self._cursor - self.height + 1, min(self._cursor, len(self) - self.height)
        )
        self._top = max(self._top, 0)
        items = [self._item(index) for index in range(self._top, min(self._top + self.height, len(self)))]
        self._layout = layout = Layout(self._columns, items, width, self._layout)
        lines = [layout.line(item) for item in items]
        if lines:
            lines[self._cursor - self._top] = with_role(fit(lines[self._cursor - self._top], width), "cursor")
        elif self.is_complete:
            lines.append([(" Nothing matches", "muted")])
        return [*preamble, layout.header(self.sorted_by, "▾" if self._descending else "▴"), *lines]

    def extent(self) -> tuple[float, float] | None:
        return share(self._top, self.height, len(self))

    def move(self, steps: int) -> None:
        self._cursor = clamp(self._cursor + steps, 0, len(self) - 1)
        self._held = None if self.chosen is None else self.identity(self.chosen)

    def press(self, key: str) -> bool:
        shown = list(self._layout.widths if self._layout else self._columns)
        at = shown.index(self.sorted_by) if self.sorted_by in shown else 0
        steps = {"left": -1, "h": -1, "right": 1, "l": 1, "space": 0}
        if key in steps:
            self._sort_by(shown[(at + steps[key]) % len(shown)] if steps[key] else self.sorted_by)
        return key in steps

    def click(self, x: int, y: int) -> bool:
        row = y - self._preamble_height - 1
        if row == -1 and self._layout and (column := self._layout.column_at(x)):
            self._sort_by(column)
        if not 0 <= row < len(self) - self._top:
            return False
        self.move(self._top + row - self._cursor)
        return True

    def _sort_by(self, column: Column[T]) -> None:
        self._descending = not self._descending if column is self.sorted_by else column.numeric
        self.sorted_by, self._cursor, self._held = column, 0, None
        self._rows.clear()

    def _item(self, index: int) -> T:
        assert self._rows.value
        item: T = self._rows.value[-1 - index if self._descending else index][-1]
        return item

    def _find(self) -> Job[list[T]]:
        items: list[T] = []
        if self._items.basis is None:
            self._items.value = items
        yield from self.find(items)
        return items

    def _sort(self, items: list[T]) -> Job["SortedList[tuple[Any, ...]]"]:
        rows: SortedList[tuple[Any, ...]] = SortedList()
        by_identity = {}
        if self._rows.basis is None:
            self._rows.value = rows

        def add(some: Sequence[T]) -> None:
            for item in some:
                value = self.sorted_by.value(item)
                # A blank goes last in either direction, and among equals the first found goes first.
                is_blank, order = value is None, -len(rows) if self._descending else len(rows)
                row = is_blank != self._descending, 0 if is_blank else value, order, item
                rows.add(row)
                by_identity[self.identity(item)] = row

        yield from part_of(in_steps(items, add, _ROWS_PER_STEP), 0, 1)
        if self._held in by_identity:
            index = rows.index(by_identity[self._held])
            self._cursor = len(rows) - 1 - index if self._descending else index
        return rows
