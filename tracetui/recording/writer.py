"""The one way from events to a recording's file."""

import json
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from tracetui.errors import TracetuiError
from tracetui.recording import environment, heartbeat
from tracetui.recording.appender import Appender, AppendError
from tracetui.recording.events import Event, span_event
from tracetui.recording.exceptions import reraise_interruption
from tracetui.recording.redaction.redact import Redaction

FilePath = str | os.PathLike[str]
_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode


_DIVERSIONS: list["Writer"] = []


@contextmanager
def diverted_to(writer: "Writer") -> Iterator[None]:
    """For a test: a `Tracer` that was given no path writes here, even one that was made on import."""
    _DIVERSIONS.append(writer)
    try:
        yield
    finally:
        _DIVERSIONS.remove(writer)


def now_ms() -> float:
    return time.time_ns() // 1000 / 1000


class Writer:
    """Redacts events and appends them. What is not given comes from the environment."""

    def __init__(
        self,
        path: FilePath | None = None,
        *,
        content: bool | None = None,
        keep: Iterable[str] = (),
        secret: str | None = None,
    ) -> None:
        path = path or os.environ.get(environment.FILE) or environment.DEFAULT_FILE
        # Absolute, because an agent may change its folder, and its subprocesses may start in another.
        self.path = os.path.abspath(os.path.expanduser(path))
        self.content = environment.keeps_content() if content is None else content
        self.keep = environment.keys_to_keep(keep)
        self.secret = secret or environment.shared_secret()
        self.file = Appender(self.path)
        self._redaction = Redaction(self.secret, content=self.content, keep=self.keep)
        self.recording = self._redaction.fingerprint
        """Tells apart recordings that share a file, so that none reports the death of another's producer."""
        self.keeps = self._redaction.keeps
        self._has_warned = False
        self.may_be_diverted = False

    def __reduce__(self) -> tuple[Callable[[str], "Writer"], tuple[str]]:
        """A copy opens the file for itself: it would otherwise close this one's descriptor."""
        return partial(Writer, content=self.content, keep=self.keep, secret=self.secret), (self.path,)

    @classmethod
    def anew(cls, path: FilePath | None, *, content: bool | None, keep: Iterable[str] = ()) -> "Writer":
        """The first writer of a new recording, whichever this process may be a part of."""
        return cls(path, content=content, keep=keep, secret=environment.new_secret())

    def prepare(self) -> None:
        """Create the file, so that a command can refuse to start rather than record nothing."""
        if os.path.exists(self.path) and not os.path.isfile(self.path):
            raise TracetuiError(f"Cannot record to {self.path}, which is not a regular file.")
        self.file.append(b"")

    def redact(self, events: Sequence[Event]) -> None:
        """Make the events fit for the file. The values that they refer to are replaced, never changed."""
        for event in events:
            self._redaction.apply(event)
            if event["type"] == "span_started":
                event["recording"] = self.recording

    def write(self, *events: Event) -> None:
        """Append at once, and keep up a heartbeat while spans are open. A failure is only a warning."""
        if _DIVERSIONS and self.may_be_diverted:
            _DIVERSIONS[-1].write(*events)
            return
        try:
            heartbeat.HEART.note(self.path, events, self._beat)
            self.redact(events)
            lines = ""
            for event in events:
                if event.get("parentSpanId", "") is None:
                    event["metadata"] = {**event.get("metadata", {}), "heartbeatMs": heartbeat.INTERVAL_MS}
                lines += _encode(event) + "\n"
            self.file.append(lines.encode(errors="replace"))
        except Exception as error:
            self.warn_once(error)

    def _beat(self, run_id: str, span_id: str) -> None:
        self.write(span_event(run_id, span_id, "heartbeat", now_ms()))

    def warn_once(self, error: Exception) -> None:
        """For whatever was caught while recording. What the program's signal handler raised goes on."""
        reraise_interruption(error)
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
            environment.KEEP: ",".join(self.keep),
            environment.SECRET: self.secret,
            environment.RUN_ID: run_id or "",
            environment.PARENT_ID: parent_id or "",
        }
