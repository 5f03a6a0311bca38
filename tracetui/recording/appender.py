"""Appends whole lines to a file that other threads and processes append to as well."""

import os
import sys
import threading
from contextlib import suppress

from tracetui.errors import TracetuiError
from tracetui.recording.exceptions import reraise_interruption

if sys.platform == "win32":
    import msvcrt

    # Windows keeps readers out of a locked range, so the lock is on a byte that no file reaches.
    _LOCKED_BYTE = 2**40

    def _lock(descriptor: int, on: bool) -> None:
        os.lseek(descriptor, _LOCKED_BYTE, os.SEEK_SET)
        msvcrt.locking(descriptor, msvcrt.LK_LOCK if on else msvcrt.LK_UNLCK, 1)

else:
    import fcntl

    # Unlike `flock`, this lock belongs to the process: a forked child neither shares nor prolongs it.
    def _lock(descriptor: int, on: bool) -> None:
        fcntl.lockf(descriptor, fcntl.LOCK_EX if on else fcntl.LOCK_UN)


# A process's lock on a file does not keep out its own threads. This one is re-entrant, because a
# signal handler or a collected generator can end a span in the middle of a write.
_turn = threading.RLock()


def _forget_other_threads() -> None:
    global _turn
    _turn = threading.RLock()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_forget_other_threads)


class AppendError(TracetuiError):
    """The message names the file and the cause."""

    def __init__(self, path: str, error: OSError, unwritten: bytes) -> None:
        super().__init__(f"Cannot write {path}: {error.strerror or error}.")
        self.unwritten = unwritten
        """The lines that are not in the file, or not whole."""


class Appender:
    """Nothing is buffered: what `append` has returned from survives the death of the process."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._descriptor: int | None = None
        self._size_as_left = 0

    def append(self, lines: bytes) -> None:
        written = 0
        with _turn:
            try:
                descriptor = self._open()
                try:
                    _try_lock(descriptor, True)
                    size = self._start_line(descriptor)
                    while written < len(lines):
                        written += os.write(descriptor, lines[written:])
                    self._size_as_left = size + written
                finally:
                    _try_lock(descriptor, False)
            except OSError as error:
                reraise_interruption(error)
                # A line that lacks only its newline is whole, and gets it from the next append.
                unwritten = lines[lines.rfind(b"\n", 0, written + 1) + 1 :]
                raise AppendError(self.path, error, unwritten) from error

    def close(self) -> None:
        """The next append opens the file again."""
        with _turn:
            descriptor, self._descriptor = self._descriptor, None
            if descriptor is not None:
                with suppress(OSError):
                    os.close(descriptor)

    def __del__(self) -> None:
        # At exit, this module's names may be gone already.
        if not sys.is_finalizing():
            self.close()

    def _open(self) -> int:
        if self._descriptor is not None:
            if os.fstat(self._descriptor).st_nlink or not os.path.isfile(self._descriptor):
                return self._descriptor
            self.close()  # The file was deleted, and nobody could read what went into it.
        with suppress(FileExistsError):
            os.makedirs(os.path.dirname(self.path), exist_ok=True)
        # Reading from a pipe as well would keep it open, and block the agent, once its reader had left.
        is_device = os.path.exists(self.path) and not os.path.isfile(self.path)
        flags = (os.O_WRONLY if is_device else os.O_RDWR) | os.O_APPEND | os.O_CREAT
        self._descriptor = os.open(self.path, flags | getattr(os, "O_BINARY", 0), 0o600)
        self._size_as_left = 0
        return self._descriptor

    def _start_line(self, descriptor: int) -> int:
        """End a line that was left torn, and return the size of the file."""
        try:
            size = os.lseek(descriptor, 0, os.SEEK_END)
            if size in (0, self._size_as_left):
                return size
            os.lseek(descriptor, -1, os.SEEK_END)
            is_torn = os.read(descriptor, 1) != b"\n"
        except OSError as error:  # A pipe or a terminal has no last byte.
            reraise_interruption(error)
            return 0
        return size + os.write(descriptor, b"\n") if is_torn else size


def _try_lock(descriptor: int, on: bool) -> None:
    """Some network file systems have no locks, and a trace without them is better than none."""
    try:
        _lock(descriptor, on)
    except OSError as error:
        reraise_interruption(error)
