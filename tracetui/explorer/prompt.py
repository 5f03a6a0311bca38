"""The line on which a query is typed."""

from typing import Protocol

from tracetui.analysis.query import SYNTAX, Query, QueryError, parse
from tracetui.explorer.pane import clamp
from tracetui.view.text import UNSAFE, Line, cells, spread, width_of

_LONGEST = 500


class Searchable(Protocol):
    @property
    def query(self) -> Query | None: ...

    def search(self, query: Query | None) -> None: ...

    def accept(self) -> None: ...


class Prompt:
    """Searches as one types. Half a query changes nothing, and Escape brings back the one before."""

    def __init__(self, target: Searchable) -> None:
        self.is_done = False
        self._target = target
        self._former = target.query
        self._text = ""
        self._at = 0
        self._hint: str | None = None

    def press(self, key: str) -> None:
        before, after = self._text[: self._at], self._text[self._at :]
        moves = {"left": self._at - 1, "right": self._at + 1, "home": 0, "ctrl+a": 0}
        moves["end"] = moves["ctrl+e"] = len(self._text)
        edits = {
            "backspace": (before[:-1], after),
            "delete": (before, after[1:]),
            "ctrl+u": ("", after),
            "ctrl+k": (before, ""),
            "ctrl+w": (before[: before.rstrip().rfind(" ") + 1], after),
        }
        if key == "escape":
            self._target.search(self._former)
            self.is_done = True
        elif key == "enter" and not self._hint:
            if self._text.strip():
                self._target.accept()
            else:
                self._target.search(None)
            self.is_done = True
        elif key in moves:
            self._at = clamp(moves[key], 0, len(self._text))
        elif key in edits:
            self._edit(*edits[key])
        elif len(key) == 1 or key == "space":
            self.insert(" " if key == "space" else key)

    def insert(self, text: str) -> None:
        typed = UNSAFE.sub(" ", text[: _LONGEST - len(self._text)])
        self._edit(self._text[: self._at] + typed, self._text[self._at :])

    def line(self, width: int, status: Line) -> Line:
        before, after = self._text[: self._at], self._text[self._at :] + " "
        while before and cells(before) > width // 2:
            before = before[1:]
        typed: Line = [(" / ", "accent bold"), (before, ""), (after[0], "inverse"), (after[1:] + "  ", "")]
        if self._hint or not self._text:
            return spread([*typed, (self._hint, "warning") if self._hint else (SYNTAX, "faint")], [], width)
        return spread(typed, status if width_of(status) < width // 2 else [], width)

    def _edit(self, before: str, after: str) -> None:
        self._text, self._at, self._hint = before + after, len(before), None
        try:
            self._target.search(parse(self._text) if self._text.strip() else self._former)
        except QueryError as error:
            self._hint = str(error)
            self._target.search(self._former)
