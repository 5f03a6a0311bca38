"""The list of what there is to open, newest first. A file is looked into only when its row is wanted."""

import os
import stat
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from pathlib import Path

from tracetui.discovery import places
from tracetui.discovery.glance import Glance, glance
from tracetui.discovery.places import Place, Project
from tracetui.jobs import Job


@dataclass(eq=False)
class Entry:
    place: Place
    written_at: float = 0
    size: int = 0
    about: Glance | None = None
    glanced_at_size: int | None = None

    @cached_property
    def _stated_folder(self) -> str | None:
        return self.place.folder or places.stated_folder(self.place.path)

    @property
    def folder(self) -> str | None:
        """Where the program of a session ran."""
        return self._stated_folder or (self.about and self.about.folder) if self.place.program else None

    @property
    def program(self) -> str | None:
        return self.place.program or (self.about and self.about.program)

    def refresh(self) -> bool:
        """Whether it is still a file with something in it."""
        try:
            info = os.stat(self.place.path)
        except OSError:
            return False
        self.written_at, self.size = info.st_mtime, info.st_size
        return stat.S_ISREG(info.st_mode) and info.st_size > 0


class Catalogue:
    def __init__(self, folder: Path) -> None:
        self.project = Project(folder)
        self.entries: list[Entry] = []
        """Newest first. A scan replaces the list, and never changes it."""
        self.is_complete = False
        """Whether every place has been looked at once."""
        self._known: dict[str, Entry] = {}

    def scan(self) -> Job[None]:
        """The first time, what has been found is listed while the deeper folders are searched."""
        found: dict[str, Entry] = {}
        yield from self._add(places.sessions(self.project), found)
        for count, some in enumerate(places.files_under(self.project.folder), 1):
            yield from self._add(some, found)
            if not self.is_complete and count in (50, 500):
                self._publish(found)
            yield
        self._publish(found)
        self._known, self.is_complete = found, True

    def admits(self, entry: Entry, words: list[str], *, everywhere: bool) -> Job[bool]:
        """Whether it has a row: it is worth opening, belongs here, and has all the `words`."""
        if not (everywhere or self._may_be_here(entry)):
            return False
        # A session that is still without its first prompt, or its title, may have them once it has grown.
        if entry.glanced_at_size != entry.size and not (
            entry.about and entry.about.title != entry.about.prompt
        ):
            size = entry.size
            entry.about = yield from glance(entry.place.path, is_session=entry.place.program is not None)
            entry.glanced_at_size = size
        if not entry.about or not (everywhere or self._may_be_here(entry)):
            return False
        name = os.path.basename(entry.place.path) if entry.place.program else self.relative(entry.place.path)
        folder = entry.folder if everywhere else None
        texts = (entry.about.title, entry.about.prompt, entry.about.branch, entry.program, folder, name)
        return all(map(" ".join(filter(None, texts)).casefold().__contains__, words))

    def relative(self, path: str) -> str:
        return path.removeprefix(os.path.join(self.project.folder, ""))

    def _may_be_here(self, entry: Entry) -> bool:
        return entry.place.may_be_here and (entry.folder is None or self.project.has(entry.folder))

    def _add(self, some: Iterable[Place], found: dict[str, Entry]) -> Job[None]:
        for place in some:
            if place.path not in found and (entry := self._known.get(place.path) or Entry(place)).refresh():
                found[place.path] = entry
            yield

    def _publish(self, found: dict[str, Entry]) -> None:
        self.entries = sorted(found.values(), key=attrgetter("written_at"), reverse=True)
