"""A command that is recorded: it runs, it is watched, and nothing of it outlives the recording."""

import os
import shlex
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from tracetui.errors import TracetuiError
from tracetui.recording.record.output_buffer import OutputBuffer
from tracetui.recording.writer import now_ms

# Long enough to flush an exporter, and short enough for someone who is waiting to quit.
_GRACE_SECONDS = 2.0
# The guard reads a pipe that only this process holds, so it acts even if this process gets SIGKILL.
_GUARD = f'read done || {{ kill -s TERM -- "-$0" && sleep {_GRACE_SECONDS:.0f} && kill -s KILL -- "-$0"; }}'


class CannotRunError(TracetuiError):
    def __init__(self, program: str, error: OSError) -> None:
        super().__init__(f"Cannot run {program}: {error.strerror}.")
        self.exit_status = 127 if isinstance(error, FileNotFoundError) else 126
        """As a shell would have it."""


class Command:
    """Runs in a process group of its own, which is ended with it.

    Its output goes to `output_buffer`, or without one to this process's own. `on_death` is called with the
    reason and the time of death, from another thread, once the whole group is gone.
    """

    def __init__(
        self,
        argv: Sequence[str],
        environ: dict[str, str],
        output_buffer: OutputBuffer | None,
        on_death: Callable[[str, float], None],
        title: str | None = None,
    ) -> None:
        self.title = title or shlex.join(argv)
        self.started_at_ms = time.time() * 1000
        self._output_buffer = output_buffer
        self._on_death = on_death
        try:
            self._process = subprocess.Popen(
                argv,
                # Python holds back what it prints to a pipe, and a crash would lose it.
                env={"PYTHONUNBUFFERED": "1", **environ} if output_buffer else environ,
                stdin=subprocess.DEVNULL if output_buffer else None,
                stdout=subprocess.PIPE if output_buffer else None,
                stderr=subprocess.STDOUT if output_buffer else None,
                # What the shell opened, as for `<(…)`, is the command's. Python's own files stay behind.
                close_fds=False,
                start_new_session=True,
            )
        except OSError as error:
            raise CannotRunError(argv[0], error) from error
        if output_buffer and self._process.stdout:
            output_buffer.follow(self._process.stdout)
        self._is_gone = False
        self._watcher = threading.Thread(target=self._watch, args=(self._start_guard(),), daemon=True)
        self._watcher.start()

    @property
    def is_running(self) -> bool:
        return self._process.returncode is None

    @property
    def state(self) -> str:
        code = self._process.returncode
        if code is None:
            return "running"
        if code >= 0:
            return f"exit code {code}"
        return "killed by " + next(
            (known.name for known in signal.Signals if known == -code), f"signal {-code}"
        )

    def output(self) -> Sequence[str]:
        return self._output_buffer.lines if self._output_buffer else ()

    def wait(self) -> int:
        """The exit status as a shell gives it, once the death is recorded."""
        self._watcher.join()
        code = self._process.returncode
        return code if code >= 0 else 128 - code

    def stop(self) -> None:
        if self.is_running:
            self._end_group()
        self._watcher.join()

    def send(self, number: int) -> bool:
        """Signal the group, and say whether anything of it was left."""
        if self._is_gone:  # Its number may be another's by now.
            return False
        if sys.platform == "win32":
            if number and self.is_running:
                self._process.terminate()
            return self.is_running
        try:
            os.killpg(self._process.pid, number)
        except OSError:
            return False
        return True

    def _watch(self, guard: "subprocess.Popen[bytes] | None") -> None:
        self._process.wait()
        died_at_ms = now_ms()
        # Its helpers notice by themselves, and may have spans to finish.
        if not self._ends_within(_GRACE_SECONDS / 2):
            self._end_group()
        self._is_gone = True
        if guard:
            with suppress(OSError):
                guard.communicate(b"\n")
        self._on_death(self.state, died_at_ms)

    def _end_group(self) -> None:
        if self.send(signal.SIGTERM) and not self._ends_within(_GRACE_SECONDS):
            self.send(getattr(signal, "SIGKILL", signal.SIGTERM))

    def _ends_within(self, seconds: float) -> bool:
        # There is no call that waits for processes that are not one's children.
        deadline = time.monotonic() + seconds
        while self.send(0):
            if time.monotonic() > deadline:
                return False
            time.sleep(0.01)
        return True

    def _start_guard(self) -> "subprocess.Popen[bytes] | None":
        with suppress(OSError):  # Windows has no such shell.
            return subprocess.Popen(
                ["/bin/sh", "-c", _GUARD, str(self._process.pid)],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        return None
