"""The one way from events to a recording's file."""

import os
import time
from collections.abc import Callable, Sequence
from functools import partial

import msgspec

from tracetui.errors import TracetuiError
from tracetui.formats.events import Event, SpanStart
from tracetui.recording import environment
from tracetui.recording.appender import Appender, AppendError
from tracetui.recording.redaction.redact import Redaction

FilePath = str | os.PathLike[str]
_encode_lines = msgspec.json.Encoder().encode_lines


class Start(SpanStart, tag="span_started"):
    recording: str | None = None
    """Tells apart recordings that share a file, so that none reports the death of another's producer."""


def now_ms() -> float:
    return time.time_ns() // 1000 / 1000


class Writer:
    """Redacts events and appends them. What is not given comes from the environment."""

    def __init__(
        self, path: FilePath | None = None, *, content: bool | None = None, secret: str | None = None
    ) -> None:
        path = path or os.environ.get(environment.FILE) or environment.DEFAULT_FILE
        # Absolute, because an agent may change its folder, and its subprocesses may start in another.
        self.path = os.path.abspath(os.path.expanduser(path))
        self.content = environment.keeps_content() if content is None else content
        self.secret = secret or environment.shared_secret()
        self.file = Appender(self.path)
        self._redaction = Redaction(self.secret, content=self.content)
        self.recording = self._redaction.fingerprint
        self._has_warned = False

    def __reduce__(self) -> tuple[Callable[[str], "Writer"], tuple[str]]:
        """A copy opens the file for itself: it would otherwise close this one's descriptor."""
        return partial(Writer, content=self.content, secret=self.secret), (self.path,)

    @classmethod
    def anew(cls, path: FilePath | None, *, content: bool | None) -> "Writer":
        """The first writer of a new recording, whichever this process may be a part of."""
        return cls(path, content=content, secret=environment.new_secret())

    def prepare(self) -> None:
        """Create the file, so that a command can refuse to start rather than record nothing."""
        if os.path.exists(self.path) and not os.path.isfile(self.path):
            raise TracetuiError(f"Cannot record to {self.path}, which is not a regular file.")
        self.file.append(b"")

    def lines(self, events: Sequence[Event]) -> bytes:
        """The events must hold plain values, and are changed."""
        for event in events:
            self._redaction.apply(event)
            if type(event) is Start:
                event.recording = self.recording
        return _encode_lines(events)

    def write(self, *events: Event) -> None:
        """Never raises: tracing must not break the program that it traces."""
        try:
            self.file.append(self.lines(events))
        except Exception as error:
            self.warn_once(error)

    def warn_once(self, error: Exception) -> None:
        if not self._has_warned:
            self._has_warned = True
            import logging

            cause = error if isinstance(error, AppendError) else f"Cannot record ({type(error).__name__})."
            # Not `warnings`, which a test suite may have turned into exceptions.
            logging.getLogger("tracetui").warning("tracetui: %s The trace will have gaps.", cause)

    def environ(self, run_id: str | None = None, parent_id: str | None = None) -> dict[str, str]:
        """This process's environment, with what makes another process's writers join this one."""
        return os.environ | {
            environment.FILE: self.path,
            environment.CONTENT: str(int(self.content)),
            environment.SECRET: self.secret,
            environment.RUN_ID: run_id or "",
            environment.PARENT_ID: parent_id or "",
        }
