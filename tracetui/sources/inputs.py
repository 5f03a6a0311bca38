"""The sources behind the paths that the user named, as files come, go and are replaced."""

import io
import os
import re
import stat
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from tracetui.errors import TracetuiError
from tracetui.jobs import Job
from tracetui.sources.similar import similar_file
from tracetui.sources.source import Source
from tracetui.sources.streams import GZIP_MAGIC, LivePipe, Stream
from tracetui.sources.tail import Rewritten, Tail

STDIN = "-"
_TRACE_FILE = re.compile(r"[^.].*\.(jsonl?|ndjson)([.-][\d._-]+)?(\.gz)?", re.IGNORECASE)
# macOS allows a process 256 descriptors, and a folder may hold thousands of runs.
_HELD_OPEN = 128

_Identity = tuple[int, int]


class Inputs:
    def __init__(self, names: Sequence[str], wake: Callable[[], None] | None = None, stdin: int = 0) -> None:
        """Follow `names` if there is a `wake` to call on news from a pipe; else read them to their ends."""
        self.names = list(dict.fromkeys(names))
        self._named = {"stdin" if name == STDIN else str(Path(name)) for name in names}
        self.follow = wake is not None
        self.sources: list[Source] = []
        self.has_pipe = False
        self._wake = wake
        self._stdin = stdin
        self._by_identity: dict[_Identity, Source] = {}
        self._companions: set[Path] = set()
        self._at_path: dict[Path, tuple[_Identity, Source]] = {}

    def discover(self) -> Job[None]:
        """Add to `sources` those that have appeared. Raises `Rewritten` on a re-run."""
        if STDIN in self.names and not self.sources:
            self._add_pipe("stdin", partial(_open, self._stdin))
        try:
            for path in self._paths():
                self._look_at(path)
                yield
        except OSError as error:
            similar = isinstance(error, FileNotFoundError) and similar_file(str(error.filename))
            hint = f" Did you mean {similar}?" if similar else ""
            raise TracetuiError(f"Cannot read {error.filename}: {error.strerror}.{hint}") from error

    def is_named(self, source: Source) -> bool:
        return source.name in self._named

    def add_companion(self, path: Path) -> None:
        """Add a file that another one names, once. It is a source of its own even if a folder has it too."""
        if path not in self._companions and os.path.isfile(path):
            self._companions.add(path)
            self.sources.append(Tail(path, follow=self.follow, hold_open=False))

    def forget(self, name: str) -> None:
        """Stop reading a file, so that the next `discover` takes it for a new one."""
        if known := self._at_path.pop(Path(name), None):
            self._by_identity.pop(known[0], None)
        for source in self.sources:
            source.finished |= source.name == name

    def close(self) -> None:
        for source in self.sources:
            source.close()

    def _paths(self) -> Iterator[Path]:
        for path in (Path(name) for name in self.names if name != STDIN):
            if path.is_dir():
                entries = (entry for entry in os.scandir(path) if _TRACE_FILE.fullmatch(entry.name))
                yield from (path / name for name in sorted(e.name for e in entries if e.is_file()))
            else:
                yield path

    def _look_at(self, path: Path) -> None:
        try:
            info = path.stat()
        except FileNotFoundError:
            if self.follow:
                return
            raise
        identity = (info.st_dev, info.st_ino)
        was, previous = self._at_path.get(path, (identity, None))
        if isinstance(previous, Tail):
            if was != identity and previous.was_deleted():
                raise Rewritten(previous.name)
        elif previous and stat.S_ISREG(info.st_mode) and previous.written_at() != info.st_mtime:
            raise Rewritten(previous.name)
        if identity not in self._by_identity:
            if self.follow and stat.S_ISREG(info.st_mode) and info.st_size < len(GZIP_MAGIC):
                return  # Too short yet to tell how it is to be read.
            self._by_identity[identity] = self._add(path, info)
        self._at_path[path] = (identity, self._by_identity[identity])

    def _add(self, path: Path, info: os.stat_result) -> Source:
        if not stat.S_ISREG(info.st_mode):
            return self._add_pipe(str(path), partial(_open, path))
        with _open(path) as file:
            compressed = file.read(len(GZIP_MAGIC)) == GZIP_MAGIC
        if compressed:
            self.sources.append(Stream(str(path), partial(_open, path), info.st_size, info.st_mtime))
        else:
            hold_open = len(self.sources) < _HELD_OPEN or str(path) in self.names[:_HELD_OPEN]
            self.sources.append(Tail(path, follow=self.follow, hold_open=hold_open))
        return self.sources[-1]

    def _add_pipe(self, name: str, opener: Callable[[], io.BufferedReader]) -> Source:
        self.has_pipe = True
        self.sources.append(LivePipe(name, opener, self._wake) if self._wake else Stream(name, opener))
        return self.sources[-1]


def _open(file: Path | int) -> io.BufferedReader:
    return io.BufferedReader(io.FileIO(file, closefd=isinstance(file, Path)))
