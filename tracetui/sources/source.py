"""What every input offers the reader."""

from typing import Protocol

# Reading and assembling this much takes about a millisecond.
CHUNK_BYTES = 64 * 1024


class Store(Protocol):
    """Bytes that can be read again."""

    def read_at(self, offset: int, size: int) -> bytes: ...


class Source(Protocol):
    """A sequence of UTF-8 bytes that may still be growing."""

    name: str
    finished: bool
    """Nothing more will come."""
    damage: str | None
    """Why the input ended early, if it did."""

    @property
    def store(self) -> Store | None:
        """Where the bytes returned so far can be read again at the same offsets, if anywhere."""

    def read(self) -> bytes:
        """The next bytes, or none if the source has no more for now."""

    def progress(self) -> tuple[int, int]:
        """Bytes read, and bytes known to exist."""

    def written_at(self) -> float | None:
        """When the source last grew, in epoch seconds. None for a pipe that is still open."""

    def close(self) -> None: ...
