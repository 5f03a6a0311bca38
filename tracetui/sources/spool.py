"""A private temporary store for records that cannot be read again where they came from."""

import tempfile

from tracetui.errors import TracetuiError

# Ordinary traces never touch the disk.
_IN_MEMORY_BYTES = 4 * 1024 * 1024


class Spool:
    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES, buffering=0)  # noqa: SIM115
        self._size = 0

    def append(self, data: bytes) -> int:
        """Store `data` and return its offset."""
        offset = self._size
        try:
            self._file.seek(offset)
            written = 0
            while written < len(data):
                written += self._file.write(data[written:])
        except OSError as error:
            raise TracetuiError(
                f"Cannot write a temporary file ({error.strerror}); set TMPDIR to a folder with more room."
            ) from error
        self._size += len(data)
        return offset

    def read_at(self, offset: int, size: int) -> bytes:
        self._file.seek(offset)
        return self._file.read(size)

    def close(self) -> None:
        self._file.close()
