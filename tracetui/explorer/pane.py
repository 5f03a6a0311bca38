"""What every part of the screen that scrolls can do."""

import sys

from tracetui.view.text import Line


class Pane:
    hints: tuple[tuple[str, str], ...] = ()
    """Keys and what they do here, for the footer. Without any, it shows those of the tree."""

    def __init__(self) -> None:
        self.height = 1

    def title(self) -> Line:
        return []

    def lines(self, width: int, height: int, focused: bool) -> list[Line]:
        raise NotImplementedError

    def extent(self) -> tuple[float, float] | None:
        """Where the part in sight begins and ends, as shares of the whole. None if it is all there is."""
        return None

    def move(self, steps: int) -> None:
        raise NotImplementedError

    def scroll(self, steps: int) -> None:
        self.move(steps)

    def page(self, direction: int) -> None:
        self.move(direction * max(self.height - 1, 1))

    def go_first(self) -> None:
        self.move(-sys.maxsize)

    def go_last(self) -> None:
        self.move(sys.maxsize)

    def press(self, key: str) -> bool:
        """Whether the key has a meaning of its own here."""
        return False

    def click(self, x: int, y: int) -> bool:
        """Whether the click put a cursor on something that Enter would open."""
        return False

    def refresh(self) -> None:
        """Take in what has arrived."""

    def close(self) -> None:
        """Drop the work that is under way."""


def clamp(value: int, lowest: int, highest: int) -> int:
    return max(min(value, highest), lowest)


def share(top: int, shown: int, total: int) -> tuple[float, float] | None:
    return (top / total, (top + shown) / total) if shown < total else None
