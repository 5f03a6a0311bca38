"""The command palette: every key, by what it does."""

from collections.abc import Callable, Iterator
from functools import partial

from textual.command import DiscoveryHit, Hit, Hits, Provider
from textual.content import Content

from tracetui.explorer import keys
from tracetui.explorer.help import spelled

_NAME_CELLS = 40


class KeyCommands(Provider):
    async def discover(self) -> Hits:
        for name, key, run in self._commands():
            yield DiscoveryHit(_labelled(Content(name), key), run, name)

    async def search(self, query: str) -> Hits:
        matcher = self.matcher(query)
        for name, key, run in self._commands():
            if score := matcher.match(name):
                yield Hit(score, _labelled(matcher.highlight(name), key), run, name)

    def _commands(self) -> Iterator[tuple[str, str, Callable[[], None]]]:
        perform = self.app.perform  # type: ignore[attr-defined]
        # Moving is what the arrow keys are for.
        for title, section in keys.SECTIONS.items():
            for key in section if title != "Move" else ():
                yield key.does[0].upper() + key.does[1:], spelled(key.names), partial(perform, key.act)


def _labelled(name: Content, key: str) -> Content:
    return Content.assemble(name, " " * (_NAME_CELLS - len(name)), (key, "$accent"))
