"""Notes, in the runs that a dead command left incomplete, how it died."""

import os
from collections.abc import Iterable
from typing import Any

import msgspec

from tracetui.formats.values import NO_PARENT
from tracetui.recording.events import trace_terminated
from tracetui.recording.writer import Writer

_Id = str | int


class _Line(msgspec.Struct, rename="camel", gc=False):
    type: str
    trace_id: _Id
    span_id: _Id = ""
    parent_span_id: _Id | None = None
    recording: Any = None


_decode = msgspec.json.Decoder(_Line).decode


class TerminationRecorder:
    """Made before the command starts, since what the file holds by then is not the command's doing."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        writer.prepare()
        self._before = os.stat(writer.path)

    def is_file_unchanged(self) -> bool:
        try:
            return os.path.getsize(self._writer.path) == self._before.st_size
        except OSError:
            return False

    def record(self, reason: str, at_ms: float) -> None:
        try:
            with open(self._writer.path, "rb") as file:
                now = os.fstat(file.fileno())
                if os.path.samestat(now, self._before) and now.st_size >= self._before.st_size:
                    file.seek(self._before.st_size)
                incomplete = incomplete_runs(file, self._writer.recording)
        except OSError:  # The command removed the file, and the runs with it.
            return
        if incomplete:
            self._writer.write(*(trace_terminated(run, at_ms, reason) for run in incomplete))


def incomplete_runs(lines: Iterable[bytes], recording: str) -> list[str]:
    """The runs with an open span or a missing parent, leaving out the spans of other recordings.

    A forest would tell the same, but the explorer holds one already; this keeps one number a span.
    """
    started: set[int] = set()
    ended_early: set[int] = set()
    left_open: dict[int, str] = {}
    missing: dict[int, str] = {}
    for line in lines:
        try:
            event = _decode(line)
        except (ValueError, RecursionError):
            continue
        run = str(event.trace_id)
        span = hash((run, str(event.span_id)))
        if event.type == "span_ended":
            if left_open.pop(span, None) is None:
                ended_early.add(span)
        elif event.type == "span_started" and span not in started:
            started.add(span)
            missing.pop(span, None)
            if event.recording not in (recording, None):
                continue
            if span not in ended_early:
                left_open[span] = run
            if event.parent_span_id not in NO_PARENT:
                parent = hash((run, str(event.parent_span_id)))
                if parent not in started:
                    missing[parent] = run
    return list(dict.fromkeys([*left_open.values(), *missing.values()]))
