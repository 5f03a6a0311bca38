"""The Textual app: keeps reading between keys, and redraws when there is news."""

import asyncio
import contextlib
import time
from typing import Any, ClassVar

from tracetui.sources.watch import POLL_SECONDS, Watcher, poll_seconds
from tracetui.tui import themes, workarounds
from tracetui.tui.screens.confirm_quit import ConfirmQuit
from tracetui.tui.screens.explorer import ExplorerScreen
from tracetui.view.palette import Scheme
from tracetui.view.state.explorer_state import ExplorerState

# Drawing takes time from reading, so a backlog is drawn less often than news.
_FRAME_SECONDS = 0.03
_LOADING_FRAME_SECONDS = 0.2
_TICK_SECONDS = 0.1


def _commands() -> type:
    from tracetui.tui.commands import KeyCommands

    return KeyCommands


class ExplorerApp(workarounds.PatchedApp, inherit_bindings=False):
    COMMANDS: ClassVar = {_commands}
    CSS_PATH = "app.tcss"

    def __init__(self, state: ExplorerState, scheme: Scheme = "dark") -> None:
        has_own_colours = scheme in ("dark", "light")
        super().__init__(ansi_color=not has_own_colours)
        self.state = state
        self.animation_level = "none"
        self._news = asyncio.Event()
        self._has_unread_news = True
        self._drawn: object = None
        self._drawn_at = self._header_drawn_at = 0.0
        self._watcher: Watcher | None = None
        if has_own_colours:
            self.register_theme(themes.theme_of(scheme))
        self.theme = scheme if has_own_colours else themes.TERMINAL_THEME

    def get_theme_variable_defaults(self) -> dict[str, str]:
        return themes.TERMINAL_VARIABLES

    def get_default_screen(self) -> ExplorerScreen:
        self.explorer = ExplorerScreen(self.state)
        return self.explorer

    def on_mount(self) -> None:
        workarounds.exit_on_signals(self)
        self.state.scheduler.on_start = self._news.set
        self.call_after_refresh(self._begin_following)

    def on_unmount(self) -> None:
        if self._watcher:
            self._watcher.stop()

    async def run_action(self, *args: Any, **options: Any) -> bool:
        """Keys, the footer and the palette all come through here."""
        with self.state.user_input():
            return await super().run_action(*args, **options)

    async def action_quit(self) -> None:
        if self.state.is_producer_alive:
            await self.push_screen(ConfirmQuit())
        else:
            self.exit()

    def _begin_following(self) -> None:
        loop = asyncio.get_running_loop()

        def take_news() -> None:
            self._has_unread_news = True
            self._news.set()

        def wake() -> None:
            with contextlib.suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(take_news)

        self.state.feed.on_news = wake
        self._watcher = Watcher(self.state.feed.names, wake)
        self.run_worker(self._keep_up())

    async def _keep_up(self) -> None:
        state, feed, polled_at = self.state, self.state.feed, 0.0
        while not state.refusal:
            self._news.clear()
            interval = poll_seconds(len(feed.loader.inputs.sources))
            is_due = self._has_unread_news or time.monotonic() - polled_at >= interval
            if is_due and feed.poll(state.scheduler):
                self._has_unread_news, polled_at = False, time.monotonic()
            else:
                state.scheduler.step()
            wait = self._draw_if_due()
            if state.scheduler.tasks or self._has_unread_news:
                await workarounds.let_keys_through()
            else:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(wait):
                        await self._news.wait()
        self.exit()

    def _draw_if_due(self) -> float:
        """Returns the seconds after which to look again."""
        state, now = self.state, time.monotonic()
        frame = _LOADING_FRAME_SECONDS if state.feed.is_loading and state.run else _FRAME_SECONDS
        if (early := self._drawn_at + frame - now) > 0:
            return early
        self.explorer.update()
        if state.signature() != self._drawn:
            self.explorer.redraw()
            self._drawn, self._drawn_at = state.signature(), now
        elif now - self._header_drawn_at >= _TICK_SECONDS:
            self.explorer.header.redraw()
            self._header_drawn_at = now
        return _TICK_SECONDS if state.run and state.run.is_ticking else POLL_SECONDS
