"""Asks before a command that is still running is stopped."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.screen import ModalScreen
from textual.widgets import Label

from tracetui.tui.keys import key


class ConfirmQuit(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("y,Y,q,ctrl+c", "quit"),
        key("n,N,escape,enter", "app.pop_screen"),
    ]

    def compose(self) -> ComposeResult:
        yield Label(
            "The command is still running. Stop it and quit?\n\n[b $accent]y[/] yes   [b $accent]n[/] no"
        )

    def action_quit(self) -> None:
        self.app.exit()
