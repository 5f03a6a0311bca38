"""Connects the explorer to Textual: keys and the mouse in, lines out, and work in between."""

import asyncio
import contextlib
import time
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.screen import Screen as TextualScreen
from textual.theme import Theme

from tracetui.explorer import keys
from tracetui.explorer.explorer import Explorer
from tracetui.explorer.screen import Screen
from tracetui.sources.watch import POLL_SECONDS, Watcher, poll_seconds
from tracetui.tui import workarounds
from tracetui.tui.canvas import Canvas
from tracetui.view.palette import Scheme, colour

# Drawing takes time from reading, so a backlog is drawn less often than news.
_FRAME_SECONDS = 0.03
_LOADING_FRAME_SECONDS = 0.2
_TICK_SECONDS = 0.1


def _commands() -> type:
    from tracetui.tui.commands import KeyCommands

    return KeyCommands


class ExplorerApp(workarounds.DiscreetApp):
    COMMANDS: ClassVar = {_commands}
    CSS = """
    CommandPalette > Vertical { width: 64; }
    CommandPalette SearchIcon { display: none; }
    CommandPalette CommandList { scrollbar-size-vertical: 1; scrollbar-background: $surface; }
    CommandList:nocolor > .option-list--option-highlighted { text-style: bold underline; }
    """

    def __init__(self, explorer: Explorer, scheme: Scheme = "dark") -> None:
        has_own_colours = scheme in ("dark", "light")
        super().__init__(ansi_color=not has_own_colours)
        self.explorer = explorer
        self.layout = Screen(explorer)
        self.canvas = Canvas(scheme)
        self._news = asyncio.Event()
        self._has_unread_news = True
        self._drawn: object = None
        self._drawn_at = self._chrome_drawn_at = 0.0
        self._watcher: Watcher | None = None
        if has_own_colours:
            self.register_theme(_theme(scheme))
        self.theme = "tracetui" if has_own_colours else "ansi-dark"

    def get_default_screen(self) -> TextualScreen[None]:
        return _Inputs(self)

    def compose(self) -> ComposeResult:
        yield self.canvas

    def on_mount(self) -> None:
        workarounds.exit_on_signals(self)
        self.draw()
        self.call_after_refresh(self._begin_following)

    def on_unmount(self) -> None:
        if self._watcher:
            self._watcher.stop()

    def on_resize(self) -> None:
        self.explorer.refresh()
        self.draw()

    def perform(self, act: keys.Act) -> None:
        keys.perform(self.explorer, act)
        self.draw()

    def draw(self, *, panes_changed: bool = True) -> None:
        explorer = self.explorer
        self.canvas.show(self.layout.lines(*self.size, panes_changed=panes_changed))
        self._chrome_drawn_at = time.monotonic()
        if panes_changed:
            self._drawn, self._drawn_at = explorer.signature(), self._chrome_drawn_at
        if explorer.clipboard is not None:
            self.copy_to_clipboard(explorer.clipboard)
            explorer.clipboard = None
        if explorer.wants_exit:
            self.exit()
        if explorer.work.tasks:
            self._news.set()

    async def action_quit(self) -> None:
        keys.press(self.explorer, "ctrl+q")
        self.draw()

    def _begin_following(self) -> None:
        loop = asyncio.get_running_loop()

        def take_news() -> None:
            self._has_unread_news = True
            self._news.set()

        def wake() -> None:
            with contextlib.suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(take_news)

        self.explorer.feed.on_news = wake
        self._watcher = Watcher(self.explorer.feed.names, wake)
        self.run_worker(self._keep_up())

    async def _keep_up(self) -> None:
        explorer, feed, polled_at = self.explorer, self.explorer.feed, 0.0
        while not explorer.refusal:
            self._news.clear()
            interval = poll_seconds(len(feed.loader.inputs.sources))
            is_due = self._has_unread_news or time.monotonic() - polled_at >= interval
            if is_due and feed.poll(explorer.work):
                self._has_unread_news, polled_at = False, time.monotonic()
            else:
                explorer.work.step()
            wait = self._draw_if_due()
            if explorer.work.tasks or self._has_unread_news:
                await workarounds.let_keys_through()
            else:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(wait):
                        await self._news.wait()
        self.exit()

    def _draw_if_due(self) -> float:
        """Returns the seconds after which to look again."""
        explorer, now = self.explorer, time.monotonic()
        frame = _LOADING_FRAME_SECONDS if explorer.feed.is_loading and explorer.run else _FRAME_SECONDS
        if (early := self._drawn_at + frame - now) > 0:
            return early
        explorer.refresh()
        if explorer.signature() != self._drawn:
            self.draw()
        elif now - self._chrome_drawn_at >= _TICK_SECONDS:
            self.draw(panes_changed=False)
        return _TICK_SECONDS if explorer.run and explorer.run.is_ticking else POLL_SECONDS


class _Inputs(TextualScreen[None]):
    """Hands every key to the explorer, in the order in which they were typed."""

    def __init__(self, app: ExplorerApp) -> None:
        super().__init__(id="_default")
        self._owner = app

    def on_key(self, event: events.Key) -> None:
        event.stop()
        typed = event.character if event.is_printable and event.key != "space" else None
        keys.press(self._owner.explorer, typed or event.key)
        self._owner.draw()

    def on_paste(self, event: events.Paste) -> None:
        if prompt := self._owner.explorer.prompt:
            self._owner.perform(lambda _: prompt.insert(event.text))

    def on_click(self, event: events.Click) -> None:
        self._owner.layout.click(event.screen_x, event.screen_y, double=event.chain == 2)
        self._owner.draw()

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self._turn_wheel(event, 1)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self._turn_wheel(event, -1)

    def _turn_wheel(self, event: events.MouseEvent, direction: int) -> None:
        self._owner.layout.wheel(event.screen_x, event.screen_y, direction, zoom=event.ctrl)
        self._owner.draw()


def _theme(scheme: Scheme) -> Theme:
    """For the command palette, which Textual draws."""
    return Theme(
        "tracetui",
        primary=colour("accent", scheme),
        accent=colour("accent", scheme),
        foreground=colour("text", scheme),
        background=colour("page", scheme),
        surface=colour("bar", scheme),
        dark=scheme == "dark",
    )
