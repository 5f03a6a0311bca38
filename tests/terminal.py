"""A real pseudo-terminal with an emulator behind it, for the tests and the benchmarks."""

import contextlib
import fcntl
import os
import select
import signal
import struct
import subprocess
import sys
import termios
import time

import pyte

TRACETUI = [sys.executable, "-m", "tracetui"]


class Terminal:
    def __init__(self, argv, columns=120, rows=36, *, stdin=None, env=None, cwd=None):
        self.screen = pyte.Screen(columns, rows)
        self.written = bytearray()
        self._stream = pyte.ByteStream(self.screen)
        self._master, self._slave = os.openpty()
        self._set_size(columns, rows)
        self._modes = termios.tcgetattr(self._slave)
        inherited = {key: value for key, value in os.environ.items() if key not in ("COLUMNS", "LINES")}
        self.process = subprocess.Popen(
            [str(word) for word in argv],
            stdin=self._slave if stdin is None else stdin,
            stdout=self._slave,
            stderr=self._slave,
            cwd=cwd,
            env={**inherited, "TERM": "xterm-256color", "COLORTERM": "truecolor", **(env or {})},
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(1, termios.TIOCSCTTY, 0),
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
        os.close(self._master)
        os.close(self._slave)

    def text(self):
        return "\n".join(self.screen.display)

    def send(self, keys):
        os.write(self._master, keys.encode())

    def resize(self, columns, rows):
        self.screen.resize(rows, columns)
        self._set_size(columns, rows)

    def receive(self, timeout):
        """The next bytes that the program writes, not yet shown to the emulator."""
        ready, _, _ = select.select([self._master], [], [], timeout)
        data = os.read(self._master, 1 << 16) if ready else b""
        self.written += data
        return data

    def show(self, data):
        self._stream.feed(bytes(data))

    def wait_for(self, wanted, timeout=30):
        """Until the screen holds the text, or satisfies the function."""
        deadline = time.monotonic() + timeout
        while not (wanted(self.text()) if callable(wanted) else wanted in self.text()):
            assert time.monotonic() < deadline, f"{wanted!r} never showed:\n{self.text()}"
            self.show(self.receive(0.05))

    def wait_exit(self, timeout=30):
        deadline = time.monotonic() + timeout
        while (data := self.receive(0.01)) or self.process.poll() is None:
            assert time.monotonic() < deadline, f"still running:\n{self.text()}"
            self.show(data)
        self.show(self.receive(0))
        return self.process.returncode

    def is_restored(self):
        """Whether the terminal is as the program found it: modes, main screen, cursor and mouse."""
        switches = (
            (b"\x1b[?1049h", b"\x1b[?1049l"),
            (b"\x1b[?25l", b"\x1b[?25h"),
            (b"\x1b[?1000h", b"\x1b[?1000l"),
        )
        undone = all(self.written.rfind(on) <= self.written.rfind(off) for on, off in switches)
        return undone and termios.tcgetattr(self._slave) == self._modes

    def _set_size(self, columns, rows):
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
