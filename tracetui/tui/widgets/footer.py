"""Textual's footer, with only the keys that would do something and that fit."""

from typing import Any

from textual.app import ComposeResult
from textual.widgets import Footer

_ALWAYS = ("?", "q")


class KeyFooter(Footer):
    def __init__(self) -> None:
        super().__init__(show_command_palette=False, compact=True)
        self._offered: list[str] = []
        self._width = 0

    def offer(self, keys: list[str], width: int) -> None:
        """Of the screen's keys, in order of use. Those of the focused pane are always offered."""
        if (keys, width) != (self._offered, self._width):
            self._offered, self._width = keys, width
            self.refresh_bindings()

    def compose(self) -> ComposeResult:
        active, order = self.screen.active_bindings, [*self._offered, *_ALWAYS]
        keys: list[Any] = list(super().compose())
        keys = [key for key in keys if key.key_display in order or active[key.key].node is not self.screen]
        keys.sort(key=lambda key: order.index(key.key_display) if key.key_display in order else -1)
        while keys and sum(len(key.key_display + key.description) + 3 for key in keys) > self._width:
            keys.pop(max(len(keys) - len(_ALWAYS) - 1, 0))
        yield from keys
