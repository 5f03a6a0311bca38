"""The files that may hold traces, in a folder and its subfolders."""

import os
import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

Identity = tuple[int, int]

# Claude Code keeps a description beside each sub-agent's file.
_TRACE_FILE = re.compile(
    r"(?!agent-.*\.meta\.json\Z)[^.].*\.(jsonl?|ndjson)([.-][\d._-]+)?(\.gz)?", re.IGNORECASE
)
_LEFT_OUT = re.compile(
    r"\..*|node_modules|bower_components|(site|dist)-packages|__pycache__|__pypackages__|.*\.(egg|dist)-info"
)
# An environment may have any name, and is known by what it holds.
_ENVIRONMENT_MARKS = frozenset({"pyvenv.cfg", "conda-meta"})


class Listing(NamedTuple):
    folder: Path
    changed_at: float
    files: list[Path]
    entry_count: int
    error: OSError | None = None


def identity_of(info: os.stat_result) -> Identity:
    return info.st_dev, info.st_ino


def identities(files: Iterable[Path | int]) -> set[Identity]:
    """Of those that exist."""
    found = set()
    for file in files:
        with suppress(OSError):
            found.add(identity_of(os.stat(file)))
    return found


def is_trace_name(name: str) -> bool:
    return bool(_TRACE_FILE.fullmatch(name))


def walk(top: Path, skipped: Iterable[Identity] = (), *, is_named: bool = True) -> Iterator[Listing]:
    """Each folder once, the shallow ones first. A `top` that is named is read whatever it is."""
    # A link to a folder above would bring in everything beside `top`.
    seen = {*skipped, *identities(Path(os.path.realpath(top)).parents)}
    folders, links = deque([top]), deque[Path]()
    while folders or links:
        folder = (folders or links).popleft()
        is_chosen = is_named and folder is top
        if not is_chosen and _LEFT_OUT.fullmatch(folder.name):
            continue
        try:
            info = folder.stat()
            if identity_of(info) in seen and not is_chosen:
                continue
            seen.add(identity_of(info))
            with os.scandir(folder) as scan:
                entries = {entry.name: entry for entry in scan}
        except OSError as error:
            yield Listing(folder, 0, [], 0, error)
            continue
        if not is_chosen and not _ENVIRONMENT_MARKS.isdisjoint(entries):
            continue
        files = []
        for name, entry in sorted(entries.items()):
            with suppress(OSError):  # A link that leads to itself.
                if entry.is_dir():
                    (links if entry.is_symlink() else folders).append(folder / name)
                elif is_trace_name(name) and entry.is_file():
                    files.append(folder / name)
        yield Listing(folder, info.st_mtime, files, len(entries))
