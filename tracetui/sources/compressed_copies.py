"""Tells a log that its rotation has compressed from a new one."""

import gzip
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from tracetui.jobs import Job
from tracetui.sources.source import CHUNK_BYTES
from tracetui.sources.tail import Tail

_HEAD_BYTES = 1024


def head_of(path: Path) -> bytes | None:
    """The first bytes of what a gzip file holds. None if they are damaged, or not written yet."""
    with suppress(EOFError, zlib.error, gzip.BadGzipFile), gzip.open(path) as file:
        return file.read(_HEAD_BYTES)
    return None


def is_copy(path: Path, originals: Iterable[Tail]) -> Job[bool]:
    """Whether all that a gzip file holds so far is in one of `originals`."""
    for original in originals:
        offset = 0
        with suppress(zlib.error, gzip.BadGzipFile), gzip.open(path) as file:
            try:
                while (data := file.read1(CHUNK_BYTES)) and data == original.read_at(offset, len(data)):
                    offset += len(data)
                    yield
            except EOFError:
                data = b""
            if offset and not data:
                return True
    return False
