"""Output files: private, named safely after runs, and never one of the inputs."""

import hashlib
import os
import re
import stat
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import BinaryIO

from tracetui.errors import TracetuiError

# Lower case only, since two names that differ in case are one file on macOS and Windows.
_SAFE_NAME = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)$)[a-z0-9][a-z0-9_-]{0,79}")


def file_for(folder: Path, trace_id: str) -> Path:
    """A name that no other run gets and that cannot lead out of `folder`."""
    if _SAFE_NAME.fullmatch(trace_id):
        return folder / f"{trace_id}.jsonl"
    readable = re.sub(r"[^A-Za-z0-9_-]+", "_", trace_id[:60]).strip("_-")
    return folder / f"run-{readable}.{hashlib.blake2b(trace_id.encode(), digest_size=6).hexdigest()}.jsonl"


def protect_inputs(outputs: Iterable[Path | int], inputs: Sequence[str]) -> None:
    """Refuse before anything is written if an output, or a descriptor, is an input under any name."""
    read = {_identity(name) for name in inputs}
    if "stdin" in inputs:
        read.add(_identity(0))
    for output in outputs:
        if (identity := _identity(output)) and identity in read:
            raise input_as_output("Standard output" if isinstance(output, int) else output)


def input_as_output(place: str | Path) -> TracetuiError:
    return TracetuiError(f"{place} is one of the inputs, which are never written to; choose another place.")


def create(path: Path) -> BinaryIO:
    """Readable by its owner alone, because traces hold prompts."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600))


def _identity(file: Path | str | int) -> tuple[int, int] | None:
    try:
        # `missing/../run.jsonl` names no file until `create` has made the folder.
        info = os.stat(file if isinstance(file, int) else os.path.realpath(file))
    except OSError:
        return None
    return (info.st_dev, info.st_ino) if stat.S_ISREG(info.st_mode) else None
