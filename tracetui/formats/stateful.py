"""The base of formats in which a record means something only together with others."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

from tracetui.formats.events import Event, Unreadable


class HeldEvent(NamedTuple):
    """An event that is given later than the record on `line`, which it stands for."""

    line: int
    event: Event | Unreadable


class StatefulFormat:
    """One is made per source. It is paused, ended and asked for companions once it has read a record."""

    WRAPPER_KEYS: ClassVar[tuple[str, ...]] = ()

    def __init__(self, source_name: str, named_by: Self | None) -> None:
        self.source_name = source_name
        self.named_by = named_by
        """In a companion file, this format in the source that named it."""

    def claims(self, record: dict[str, Any]) -> bool:
        """May depend on the state but must not change it: a record can be offered without being read."""
        raise NotImplementedError

    def read(self, record: dict[str, Any], line: int) -> Iterable[Event | Unreadable | HeldEvent]:
        raise NotImplementedError

    def pause(self) -> Iterable[HeldEvent]:
        """Called whenever a followed source has nothing more for now, also if nothing came in between."""
        return ()

    def end(self) -> Iterable[HeldEvent]:
        """Called once, when nothing more will come. A followed file has no end."""
        return ()

    def companions(self) -> Iterable[Path]:
        """Other files to read with this one, which need not exist yet. Asked after each pause or end."""
        return ()
