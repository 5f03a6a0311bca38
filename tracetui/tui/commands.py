"""The command palette: every key, by what it does."""

from collections.abc import Callable, Iterator
from functools import partial

from textual.command import DiscoveryHit, Hit, Hits, Provider
from textual.content import Content

from tracetui.tui import keys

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

    def _commands(self) -> Iterator[tuple[str, str, Callable[[], object]]]:
        for key in (key for section in keys.SECTIONS.values() for key in section if key.tooltip):
            run = partial(self.app.run_action, key.action, self.screen)
            yield key.tooltip[0].upper() + key.tooltip[1:], keys.spelled(key.key), run


def _labelled(name: Content, key: str) -> Content:
    return Content.assemble(name, " " * (_NAME_CELLS - len(name)), (key, "$accent"))
