"""The sources behind the paths that the user named, as files come, go and are replaced."""

import io
import os
import stat
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from heapq import nlargest
from pathlib import Path

from tracetui.errors import TracetuiError
from tracetui.jobs import Job
from tracetui.sources import compressed_copies
from tracetui.sources.folders import Identity, identities, identity_of, is_trace_name, walk
from tracetui.sources.similar import similar_file
from tracetui.sources.source import Source
from tracetui.sources.spool import Spool
from tracetui.sources.streams import GZIP_MAGIC, LivePipe, Stream
from tracetui.sources.tail import Rewritten, Tail
from tracetui.sources.watch import POLL_SECONDS, Hints, poll_seconds

STDIN = "-"
# macOS allows a process 256 descriptors, and a folder may hold thousands of runs.
_MOST_HELD = 128
# Between looks, so that there is room to hold new files.
_KEPT_HELD = 96
_MOST_WATCHED = 256
# Listing this many names costs as much as looking at one file.
_NAMES_PER_FILE = 10
_FRESH_SECONDS = 5


class Inputs:
    def __init__(
        self,
        names: Sequence[str],
        wake: Callable[[], None] | None = None,
        stdin: int = 0,
        skip: Iterable[Path | int] = (),
        *,
        are_found: bool = False,
    ) -> None:
        """Follow `names` if there is a `wake` to call on news from a pipe; else read them to their ends.

        The files and folders in `skip` are not found in a folder. With `are_found`, `names` were.
        """
        self.names = list(dict.fromkeys(names))
        self.follow = wake is not None
        self.sources: list[Source] = []
        self.in_use: set[Source] = set()
        """Those that have left a mark on the forest. Any other can be replaced without starting over."""
        self.on_replaced: Callable[[Source], None] = lambda _: None
        """Called first when a source is replaced, and may take it out of use."""
        self.unreadable: dict[Path, str] = {}
        """What was found in a folder and cannot be opened, and why."""
        self.has_pipe = False
        self.hints = Hints()
        self.poll_seconds = POLL_SECONDS
        """How often it is worth looking at everything."""
        self._wake = wake
        self._stdin, self._are_found = stdin, are_found
        self._skipped = identities(skip)
        self._paths = dict.fromkeys(Path(name) for name in self.names if name != STDIN)
        self._named: set[Source] = set()
        self._companions: dict[Path, Tail] = {}
        self._by_identity: dict[Identity, Source] = {}
        self._at_path: dict[Path, Source] = {}
        self._copies: dict[Identity, tuple[int, float]] = {}
        """Compressed copies of other sources, with the size and time at which they were found to be."""
        self._held: set[Tail] = set()
        self._displaced: list[Source] = []
        self._dropped: set[Source] = set()
        self._folders: dict[Path, float] = {}
        """When each folder, or a file in it, last changed."""
        self._name_count = 0
        self._swept_at: float | None = None

    def is_named(self, source: Source) -> bool:
        return source in self._named and not self._are_found

    def is_companion(self, source: Source) -> bool:
        return source in self._companions.values()

    def has_companion(self, path: Path) -> bool:
        return path in self._companions

    def discover(self) -> Job[set[Source] | None]:
        """Add to `sources` those that have appeared. Raises `Rewritten` on a re-run.

        Among many files, only those that events have told of are looked at, and their sources returned.
        """
        if STDIN in self.names and not self.has_pipe:
            self._named.add(self._add_pipe("stdin", partial(_open, self._stdin)))
        changed, pause, now = self.hints.take(), self.poll_seconds, time.monotonic()
        is_sweep = not changed or pause <= POLL_SECONDS or now >= (self._swept_at or -pause) + pause
        if is_sweep:
            self._swept_at, self._folders, self._name_count = now, {}, 0
        try:
            for path in self._paths if is_sweep else sorted(changed):
                yield from self._look_into(path)
        except OSError as error:
            similar = isinstance(error, FileNotFoundError) and similar_file(str(error.filename))
            hint = f" Did you mean {similar}?" if similar else ""
            raise TracetuiError(f"Cannot read {error.filename}: {error.strerror}.{hint}") from error
        self._settle_replacements()
        places = len(self.sources) + len(self._folders) + self._name_count // _NAMES_PER_FILE
        self.poll_seconds = poll_seconds(places)
        if is_sweep:
            return None
        return {each[path] for each in (self._at_path, self._companions) for path in changed if path in each}

    def add_companion(self, path: Path) -> Source | None:
        """Add a file that another one names, once. It is a source of its own even if a folder has it too."""
        if path in self._companions or not os.path.isfile(path):
            return None
        tail = self._companions[path] = Tail(path, follow=self.follow, hold_open=False)
        self.sources.append(tail)
        self.in_use.add(tail)
        return tail

    def replace(self, source: Source) -> None:
        """Stop reading a file, so that the next `discover` takes it for a new one, or raise `Rewritten`."""
        self.on_replaced(source)
        # A pipe cannot be read again, so starting over would lose it.
        if source in self.in_use and not self.has_pipe:
            raise Rewritten(source.name)
        source.finished = source in self.in_use
        self._dropped.add(source)
        self.hints.changed.append(Path(source.name))
        if self._wake:
            self._wake()

    def tidy(self, spool: Spool) -> Job[None]:
        """Spend the descriptors and the watches on what was written last."""
        tails = [each for each in self.sources if isinstance(each, Tail) and not each.finished]
        latest = set(nlargest(_KEPT_HELD, reversed(tails), key=Tail.written_at))
        for tail in self._held - latest:
            yield from tail.release(spool)
        for tail in latest - self._held - set(self._companions.values()):
            tail.hold()
        self._held = {tail for tail in self._held | latest if tail.is_held}
        folders = frozenset(
            {tail.path.parent for tail in latest}.union(
                nlargest(_MOST_WATCHED, self._folders, key=self._folders.__getitem__)
            )
        )
        if folders != self.hints.folders:
            self.hints.folders = folders

    def close(self) -> None:
        for source in self.sources:
            source.close()

    def _look_into(self, path: Path) -> Job[None]:
        is_named = path in self._paths
        if not is_named and path.parent not in self._folders:
            return
        if not os.path.isdir(path):
            if is_named:
                yield from self._look_at(path, is_named=True)
            elif is_trace_name(path.name) and os.path.isfile(path):
                yield from self._look_at_found(path)
            return
        for listing in walk(path, self._skipped, is_named=is_named):
            if listing.error and listing.folder is path and is_named:
                raise listing.error
            if listing.error:
                self._note_unreadable(listing.folder, listing.error)
                continue
            self._name_count += 0 if listing.folder in self._folders else listing.entry_count
            self._folders[listing.folder] = listing.changed_at
            yield
            for file in listing.files:
                yield from self._look_at_found(file)

    def _look_at_found(self, path: Path) -> Job[None]:
        try:
            yield from self._look_at(path, is_named=False)
        except OSError as error:
            self._note_unreadable(path, error)

    def _note_unreadable(self, path: Path, error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            self.unreadable[path] = str(error.strerror)

    def _look_at(self, path: Path, *, is_named: bool) -> Job[None]:
        yield
        try:
            info = path.stat()
        except FileNotFoundError:
            if self.follow:
                return
            raise
        identity, source = identity_of(info), self._known(path, info)
        if not source:
            is_copy = self._copies.get(identity) == (info.st_size, info.st_mtime)
            if not is_named and (is_copy or identity in self._skipped):
                return
            if not (source := (yield from self._add(path, info, is_named))):
                return
            self._by_identity[identity] = source
            if previous := self._at_path.get(path):
                self._displaced.append(previous)
        self._at_path[path] = source
        if is_named:
            self._named.add(source)

    def _known(self, path: Path, info: os.stat_result) -> Source | None:
        source = self._by_identity.get(identity_of(info))
        if source is None or source in self._dropped:
            return None
        if isinstance(source, Tail):
            return source if not (self.follow and source.finished) and source.meet(path) else None
        return source if not stat.S_ISREG(info.st_mode) or source.written_at() == info.st_mtime else None

    def _settle_replacements(self) -> None:
        """Only now is it known which of the files that lost their names to new ones were renamed."""
        while self._displaced:
            source = self._displaced.pop()
            is_gone = source.was_deleted() if isinstance(source, Tail) else True
            if is_gone and source not in self._dropped and source not in self._at_path.values():
                self.replace(source)
        for companion in self._companions.values():
            if companion.is_superseded and not companion.finished:
                self.replace(companion)
        if dropped := self._dropped:
            unused, self._dropped = dropped - self.in_use, set()
            self._at_path = {path: each for path, each in self._at_path.items() if each not in dropped}
            self._by_identity = {key: each for key, each in self._by_identity.items() if each not in dropped}
            self.sources = [source for source in self.sources if source not in unused]
            self._named -= unused
            for source in unused:
                source.close()

    def _add(self, path: Path, info: os.stat_result, is_named: bool) -> Job[Source | None]:
        if not stat.S_ISREG(info.st_mode):
            return self._add_pipe(str(path), partial(_open, path))
        if self.follow and info.st_size < len(GZIP_MAGIC):
            return None  # Too short yet to tell how it is to be read.
        with _open(path) as file:
            is_compressed = file.read(len(GZIP_MAGIC)) == GZIP_MAGIC
        if not is_compressed:
            self.sources.append(
                tail := Tail(path, follow=self.follow, hold_open=len(self._held) < _MOST_HELD)
            )
            if tail.is_held:
                self._held.add(tail)
        elif is_named or (yield from self._is_new_archive(path, info)):
            self.sources.append(Stream(str(path), partial(_open, path), info.st_size, info.st_mtime))
        else:
            return None
        return self.sources[-1]

    def _is_new_archive(self, path: Path, info: os.stat_result) -> Job[bool]:
        """Rather than what a rotation has made of a file that is being read."""
        if (head := compressed_copies.head_of(path)) is None:
            return not self.follow or abs(time.time() - info.st_mtime) > _FRESH_SECONDS
        beside = self._at_path.get(path.with_suffix(""))
        alike = [t for t in self.sources if isinstance(t, Tail) and (t is beside or t.began_with(head))]
        if (yield from compressed_copies.is_copy(path, alike)):
            self._copies[identity_of(info)] = info.st_size, info.st_mtime
            return False
        # Of one that was not held open, the archive is all that is left.
        for tail in alike:
            if tail.began_with(head) and not tail.finished and not tail.is_held and tail.was_deleted():
                self.replace(tail)
        return True

    def _add_pipe(self, name: str, opener: Callable[[], io.BufferedReader]) -> Source:
        self.has_pipe = True
        self.sources.append(LivePipe(name, opener, self._wake) if self._wake else Stream(name, opener))
        return self.sources[-1]


def _open(file: Path | int) -> io.BufferedReader:
    return io.BufferedReader(io.FileIO(file, closefd=isinstance(file, Path)))
