"""Asks before a command that is still running is stopped."""

from textual.app import ComposeResult
from textual.screen import ModalScreen
from textual.widgets import Label

from tracetui.tui.keys import key


class ConfirmQuit(ModalScreen[None]):
    BINDINGS = [key("y,Y,q,ctrl+c", "app.quit"), key("n,N,escape,enter", "app.pop_screen")]

    def compose(self) -> ComposeResult:
        yield Label(
            "The command is still running. Stop it and quit?\n\n[b $accent]y[/] yes   [b $accent]n[/] no"
        )
