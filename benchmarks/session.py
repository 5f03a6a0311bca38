"""A program in a real pseudo-terminal, timed to the frame in which something shows."""

import os
import re
import time
from collections.abc import Callable
from pathlib import Path

from tests.terminal import Terminal

COLUMNS, ROWS = 160, 45
# A terminal that says it can draw a frame at once is told where each frame ends.
_CAN_SYNCHRONISE = "\x1b[?2026;2$y"
_ASKS_TO_SYNCHRONISE = b"\x1b[?2026$p"
_FRAME_END = b"\x1b[?2026l"
_WHOLE_FRAME = re.compile(b"(?<=" + re.escape(_FRAME_END) + b")")


class Session(Terminal):
    def __init__(self, argv: list, **options: object) -> None:
        self.began = time.perf_counter()
        self._arrivals: list[tuple[float, bytes]] = []
        super().__init__(argv, COLUMNS, ROWS, **options)

    def listen(self, timeout: float) -> bytes:
        """Emulating a screen is slower than drawing it, so bytes are only stamped here and shown later."""
        data = self.receive(timeout)
        self.written.clear()
        if data:
            self._arrivals.append((time.perf_counter(), data))
        if _ASKS_TO_SYNCHRONISE in data:
            self.send(_CAN_SYNCHRONISE)
        return data

    def written_at(self, *marks: bytes, timeout: float = 120) -> float:
        """When all the marks had been written, from now on."""
        deadline, recent = time.monotonic() + timeout, b""
        while not all(mark in recent for mark in marks):
            assert time.monotonic() < deadline, f"{marks} never came:\n{self.catch_up()}"
            recent = recent[-100_000:] + self.listen(0.05)
        return self._arrivals[-1][0]

    def rest(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            self.listen(left)

    def catch_up(self) -> str:
        while self.listen(0):
            pass
        arrivals, self._arrivals = self._arrivals, []
        self.show(b"".join(data for _, data in arrivals))
        return self.text()

    def forget(self) -> None:
        self._arrivals.clear()

    def wait_until_idle(self) -> float:
        """Returns the time at which it was last busy."""
        busy_at, used = time.perf_counter(), self.cpu_seconds()
        while time.perf_counter() - busy_at < 1:
            self.rest(0.05)
            before, used = used, self.cpu_seconds()
            if used - before >= 0.02:
                busy_at = time.perf_counter()
        return busy_at

    def key_ms(self, key: str, watched: Callable[["Session"], object] | None = None) -> float | None:
        """From the key to the end of the next frame, or of the first in which `watched` has changed.

        None if the key changes nothing: no frame came, and the program is not working on one.
        """
        self.catch_up()
        before = watched and watched(self)
        while self.listen(0):
            pass
        self.send(key)
        sent_at = time.perf_counter()
        while time.perf_counter() - sent_at < 10:
            used = self.cpu_seconds()
            self.rest(0.12)
            arrivals, self._arrivals = self._arrivals, []
            shown_at = None
            for at, data in arrivals:
                for part in _WHOLE_FRAME.split(data):
                    self.show(part)
                    is_answer = at > sent_at and part.endswith(_FRAME_END)
                    if shown_at is None and is_answer and (not watched or watched(self) != before):
                        shown_at = at
            if shown_at:
                return (shown_at - sent_at) * 1000
            if not watched and time.perf_counter() - sent_at > 0.5 and self.cpu_seconds() == used:
                return None
        raise AssertionError(f"{key!r} changed nothing:\n{self.text()}")

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def megabytes(self, field: str = "VmHWM") -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(rf"{field}:\s+(\d+)", status)[1]) / 1000


def cursor_row(session: Session) -> int | None:
    """The first row of the tree that has a background of its own."""
    rows = [session.screen.buffer[y][0].bg for y in range(2, ROWS // 2)]
    return next((y for y, colour in enumerate(rows) if colour != rows[0]), None)
