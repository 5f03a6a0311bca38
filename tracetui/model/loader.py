"""The one path from inputs to a forest, for finished files, followed files and pipes alike."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Self

from tracetui.errors import TracetuiError
from tracetui.formats.registry import Formats
from tracetui.formats.stateful import AllInputs, Origin
from tracetui.jobs import Job, finish
from tracetui.model.assembler import Assembler, PendingLimits
from tracetui.model.diagnostics import Code, Diagnostic
from tracetui.model.forest import Forest
from tracetui.reading import sniff_input
from tracetui.reading.framing import ParseError
from tracetui.reading.reader import Reader
from tracetui.reading.records import Batch
from tracetui.sources.inputs import Inputs
from tracetui.sources.spool import Spool
from tracetui.sources.tail import Rewritten

# After this long without a write, what is unfinished is reported as a fault.
# A model call can take minutes.
QUIET_SECONDS = 300


class Loader:
    def __init__(self, inputs: Inputs, limits: PendingLimits | None = None) -> None:
        self.inputs = inputs
        self.forest = Forest()
        self._assembler = Assembler(self.forest, limits or PendingLimits())
        self._spool, self._all_inputs = Spool(), AllInputs()
        self._readers: list[Reader] = []
        self._live: set[Reader] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def catch_up(self, clock: Callable[[], float] = time.monotonic) -> Job[None]:
        """Read what the inputs hold now. Raises `Rewritten` if they no longer hold what was read."""
        try:
            yield from self.inputs.discover()
            self._add_readers()
            # Companions join the list while it is walked, and so are read in the same pass.
            for reader in self._readers:
                if not reader.done:
                    yield from self._drain(reader, clock)
                    yield
                for path in reader.formats.companions():
                    self.inputs.add_companion(path)
                    self._add_readers(named_by=reader.formats)
        except Rewritten as rewritten:
            if not self.inputs.has_pipe:
                raise
            # A pipe cannot be read again, so starting over would lose it.
            self.inputs.forget(str(rewritten))
        except OSError as error:
            raise TracetuiError(f"Cannot read {error.filename or 'the input'}: {error.strerror}.") from error
        self._assembler.evict(clock())

    def progress(self) -> float | None:
        """The share of the inputs that has been read, if their size is known."""
        done, total = map(
            sum, zip((0, 0), *(source.progress() for source in self.inputs.sources), strict=True)
        )
        return done / total if total else None

    def written_at(self) -> float | None:
        """When any input last grew, in epoch seconds. None while a pipe is open, or with no input yet."""
        times = [source.written_at() for source in self.inputs.sources]
        return None if None in times else max((at for at in times if at is not None), default=None)

    def is_quiet(self, seconds: float = QUIET_SECONDS) -> bool:
        written_at = self.written_at()
        return written_at is not None and time.time() - written_at >= seconds

    def torn_lines(self) -> Iterator[Diagnostic]:
        """The records that followed inputs end inside of, for now."""
        for reader in self._readers:
            if error := reader.unfinished():
                yield _diagnostic(reader, error)

    def why_empty(self) -> str:
        """One sentence on why there are no spans."""
        reader = next((reader for reader in self._readers if reader.head.strip()), None)
        if reader is None:
            names = ", ".join(source.name for source in self.inputs.sources[:3])
            where = ", ".join(self.inputs.names)
            return (
                sniff_input.explain(names, b"", None)
                if names
                else f"No spans: {where} holds no .jsonl or .json file."
            )
        ends = (waiting.diagnostic() for waiting in self.forest.waiting_ends.values())
        first = (
            next(iter(self.forest.diagnostics.kept), None)
            or next(self.torn_lines(), None)
            or next(ends, None)
        )
        complaint = f"at line {first.line}, {first.message[0].lower()}{first.message[1:]}" if first else None
        return sniff_input.explain(reader.name, reader.head, complaint)

    def close(self) -> None:
        self.inputs.close()
        self._spool.close()
        self.forest.release()

    def _add_readers(self, named_by: Formats | None = None) -> None:
        for source in self.inputs.sources[len(self._readers) :]:
            if not named_by:
                self._all_inputs.file_names.add(os.path.basename(source.name))
            is_named = self.inputs.is_named(source)
            formats = Formats(Origin(source.name, self._all_inputs, is_named), named_by)
            self._readers.append(Reader(source, formats, self._spool))

    def _drain(self, reader: Reader, clock: Callable[[], float]) -> Job[None]:
        live = reader in self._live or reader.source.written_at() is None
        while True:
            for found in reader.read():
                if isinstance(found, Batch):
                    self._assembler.apply(*found, clock() if live else None)
                    yield
                else:
                    self.forest.report(_diagnostic(reader, found))
                    self.forest.version += 1
                    if not self.forest.version % 256:
                        yield
            if reader.caught_up:
                if self.inputs.follow:
                    self._live.add(reader)
                return
            yield


def load(names: Sequence[str]) -> Loader:
    """Read inputs to their ends. Raises `TracetuiError` if they cannot be read or hold no span."""
    loader = Loader(Inputs(names))
    try:
        finish(loader.catch_up())
        if not loader.forest.traces:
            raise TracetuiError(loader.why_empty())
    except TracetuiError:
        loader.close()
        raise
    return loader


def _diagnostic(reader: Reader, error: ParseError) -> Diagnostic:
    code: Code = "torn_line" if error.torn else "bad_line"
    return Diagnostic(code, None, None, reader.name, error.line, error.message)
