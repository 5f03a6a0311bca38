"""The latest lines that a process printed."""

import codecs
import os
import threading
from typing import IO

MOST_LINES = 2000
LONGEST_LINE = 4000


class OutputBuffer:
    def __init__(self) -> None:
        self.lines: tuple[str, ...] = ()
        """Replaced, never changed, so that another thread can read it. The last may be unfinished."""
        self._finished: list[str] = []
        self._unfinished = ""
        self._turn = threading.Lock()

    def note(self, line: str) -> None:
        """Add a line of tracetui's own."""
        with self._turn:
            self._add([f"tracetui: {line}"])

    def feed(self, text: str) -> None:
        with self._turn:
            *finished, rest = (self._unfinished + text).split("\n")
            # The end is what is kept of a long line, because a progress bar redraws itself there.
            self._unfinished = rest[-LONGEST_LINE:]
            self._add([line.removesuffix("\r")[-LONGEST_LINE:] for line in finished[-MOST_LINES:]])

    def follow(self, pipe: IO[bytes]) -> None:
        """Read `pipe` in a thread until it closes."""

        def read() -> None:
            with pipe:
                chunks = iter(lambda: os.read(pipe.fileno(), 65536), b"")
                for text in codecs.iterdecode(chunks, "utf-8", "replace"):
                    self.feed(text)

        threading.Thread(target=read, daemon=True).start()

    def _add(self, finished: list[str]) -> None:
        self._finished = (self._finished + finished)[-MOST_LINES:]
        self.lines = (*self._finished, self._unfinished) if self._unfinished else tuple(self._finished)
