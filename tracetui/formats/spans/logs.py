"""Logs with a line for each step and no span ids. They state no parents, and none is invented."""

import os
import re
from collections.abc import Iterable, Iterator
from typing import Any, Self

from tracetui.formats.conventions import kind_of
from tracetui.formats.events import PLAIN_KIND, SpanRecord, Unreadable
from tracetui.formats.spans.span_like import Described, Phase, describe, joined, phase_of, stamp_as_end
from tracetui.formats.spans.spellings import TIMES, lifted, part_of
from tracetui.formats.stateful import HeldEvent, Origin, StatefulFormat
from tracetui.formats.values import dicts_in, identifier, number, snake_case, time_ms

NO_PARENTS = "parentsRecorded"
AMONG_SPANS = Unreadable("The line is JSON, but no trace record: it has no span id, in a file of spans.")
_NAMING = ("name", "tool", "event", "kind", "step", "model")
_STEP_LISTS = ("steps", "tool_calls", "toolCalls", "trace", "trajectory", "actions", "calls", "children")
_KINDS = {"model": "model", "run": "run", "session": "run", "retrieve": "retrieval"}
# A program often logs a few lines before its first span, so this many wait to see whether one comes.
_LINES_ON_TRIAL = 1000


class Logs(StatefulFormat):
    def __init__(self, origin: Origin, named_by: Self | None) -> None:
        super().__init__(origin, named_by)
        self._file = os.path.basename(origin.name).encode(errors="replace").decode()
        self._own_run: str | None = None
        self._steps = 0
        self._latest_ms: float | None = None
        self._on_trial: list[HeldEvent] | None = []
        self._prefixes: dict[str, str] = {}
        self._waiting: dict[tuple[str, str], dict[str | None, list[SpanRecord]]] = {}
        """By run, by what began, and by the call's id or name: the starts that have no end yet."""

    def claims(self, record: dict[str, Any]) -> bool:
        # Once a file is known for a log, a line needs no time of its own.
        if self._steps and isinstance(part_of(record, "event") or part_of(record, "tool"), str):
            return True
        return self.origin.is_named and (is_step(record) or bool(_inner_steps(record)))

    def read(self, record: dict[str, Any], line: int) -> Iterable[SpanRecord | Unreadable | HeldEvent]:
        if self.origin.has_other_records:
            return [*self.pause(), AMONG_SPANS]
        spans = self._spans(record, None)
        if self._on_trial is None:
            return spans
        self._on_trial += (HeldEvent(line, span) for span in spans)
        return self.pause() if len(self._on_trial) >= _LINES_ON_TRIAL else ()

    def pause(self) -> Iterable[HeldEvent]:
        held, self._on_trial = self._on_trial or [], None
        return [HeldEvent(line, AMONG_SPANS) for line, _ in held] if self.origin.has_other_records else held

    end = pause

    def _spans(self, record: dict[str, Any], parent: SpanRecord | None) -> Iterator[SpanRecord]:
        inner = _inner_steps(record)
        described = describe(*lifted({key: record[key] for key in record if key != inner}, is_step=True))
        span, parts, _ = described
        self._steps += 1
        if span.timestamp_ms is not None:
            self._latest_ms = span.ended_at_ms or span.timestamp_ms
        elif not (parent or inner or span.ended_at_ms) and self._latest_ms:
            # It keeps its place among the lines that have a time.
            span.timestamp_ms, span.metadata["estimatedTime"] = self._latest_ms, True
        if parent:
            span.trace_id, span.parent_span_id = parent.trace_id, parent.span_id
        else:
            stated = span.trace_id or identifier(parts.get("session"))
            span.trace_id, span.parent_span_id = stated or self._unnamed_run(is_own=bool(inner)), None
        span.span_id = f"{self._prefix(span.trace_id)}step-{self._steps}"
        stem, phase = label_step(span, parts)
        if inner:
            span.name, span.kind = span.name or self._file, span.kind if parent else "run"
        elif not parent:
            span.metadata[NO_PARENTS] = False
        yield span if inner else self._paired(described, stem, phase)
        for step in dicts_in(record[inner]) if inner else ():
            yield from self._spans(step, span)

    def _unnamed_run(self, *, is_own: bool) -> str:
        """The file's run, or one for a record that holds its steps."""
        if not self._own_run:
            is_first = self.origin.inputs.is_new_run(self._file)
            self._own_run = self._file if is_first else self.origin.name.encode(errors="replace").decode()
        return f"{self._own_run}#{self._steps}" if is_own else self._own_run

    def _prefix(self, run: str) -> str:
        """Keeps ids apart where a run goes on in a second file."""
        if run not in self._prefixes:
            is_first = self.origin.inputs.is_new_run(f"steps of {run}")
            self._prefixes[run] = "" if is_first else f"{len(self.origin.inputs.runs)}-{self._file}-"
        return self._prefixes[run]

    def _paired(self, described: Described, stem: str, phase: Phase | None) -> SpanRecord:
        span, parts, duration_ms = described
        which = identifier(parts.get("call_id")) or (span.name if span.name != stem else None)
        key, is_over = (span.trace_id, stem), span.ended_at_ms is not None
        if span.status and span.status.lower() in ("start", "started", "running", "in_progress"):
            phase, span.status = "start", None
        if phase in ("start", "call") and not is_over:
            # Many logs write a whole step as `tool_call`, so only a start is open.
            span.status = "open" if phase == "start" else span.status
            starts = self._waiting.setdefault(key, {}).setdefault(which, [])
            starts[1:] = [span]
            return span
        if phase in ("end", "error") and span.status in (None, "open"):
            span.status = "ok" if phase == "end" else "error"
        stamp_as_end(described)
        if span.status and phase != "call" and (start := self._only_start(key, which)):
            span = joined(start, span, duration_ms)
            span.is_revisable = span.metadata["pairingInferred"] = True
        elif is_over and "point" in parts and "start" not in parts and "end" not in parts:
            span.metadata["estimatedTime"] = True
        return span

    def _only_start(self, key: tuple[str, str], which: str | None) -> SpanRecord | None:
        waiting = self._waiting.get(key, {})
        if which not in waiting and len(waiting) == 1 and (which is None or None in waiting):
            (which,) = waiting
        starts = waiting.pop(which, [])
        if not waiting:
            self._waiting.pop(key, None)
        return starts[0] if len(starts) == 1 else None


def label_step(span: SpanRecord, parts: dict[str, Any]) -> tuple[str, Phase | None]:
    """Give a step its name and kind. Returns what it is a part of, and which: `tool` and `start`."""
    words = {part: word for part in _NAMING if isinstance(word := parts.get(part), str) and word}
    said = [words[part] for part in ("event", "kind", "step", "name", "tool", "model") if part in words]
    word = next((word for word in said if phase_of(word)[1]), said[0] if said else "")
    stem, phase = phase_of(word)
    own = (words[part] for part in ("tool", "name", "step") if words.get(part, word) != word)
    span.name = next(own, stem or word)
    if phase and "tool" not in words and (phase_of(span.name)[1] == phase):
        span.name = re.sub(r"[\W_][A-Za-z]+$", "", span.name)  # `PLAN_START` ends with `PLAN_END`.
    stem = stem or span.name
    kinds = (_KINDS.get(piece) or kind_of(piece) for piece in snake_case(words.get("kind", stem)).split("_"))
    kind = "tool" if "tool" in words else next(filter(None, kinds), "model" if "model" in words else None)
    # An `agent_thought` is a step of a run, not a run.
    if kind == "run" and (phase not in ("start", "end") or "_" in stem):
        kind = None
    span.kind = kind or (PLAIN_KIND if words.get("kind") == word else span.kind)
    return stem, phase


def what_is_lacking(record: dict[str, Any]) -> str | None:
    """What a record needs to be a step, if anything."""
    record, spelling = lifted(record, is_step=True)

    def values(parts: Iterable[str]) -> Iterator[Any]:
        return (record[key] for part in parts for key in spelling.parts.get(part, ()))

    is_timed = any(time_ms(value) is not None for value in values(TIMES))
    # A name and a length alone may as well be a song.
    has_length = len(spelling.parts.keys() - {"name", "id", "duration_ms"}) > 0 and any(
        number(record[key]) is not None for key, _ in spelling.lengths
    )
    is_named = any(value and isinstance(value, str) for value in values(_NAMING))
    lacking = ["`name` or `event`"] * (not is_named) + ["time or duration"] * (not (is_timed or has_length))
    return " and no ".join(lacking) or None


def is_step(record: dict[str, Any]) -> bool:
    return what_is_lacking(record) is None


def _inner_steps(record: dict[str, Any]) -> str | None:
    """The key under which the record lists its own steps."""
    for key in _STEP_LISTS:
        steps = dicts_in(record.get(key))
        if any(is_step(step) or "tool" in lifted(step)[1].parts for step in steps):
            return key if len(steps) == len(record[key]) else None
    return None
