"""`tracetui export`."""

import sys
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import click
import msgspec

from tracetui.cli import output
from tracetui.cli.selection import files_argument, read_runs, run_options
from tracetui.errors import TracetuiError
from tracetui.export import files as out_files
from tracetui.export.native_events import events_of
from tracetui.export.otlp_requests import requests_of
from tracetui.model.trace import Trace
from tracetui.recording.environment import keys_to_keep, new_secret
from tracetui.recording.redaction.redact import Redaction

_WRITERS = {"events": events_of, "otlp": requests_of}


@click.command("export")
@files_argument
@click.option("--to", "format_", type=click.Choice(list(_WRITERS)), default="events", show_default=True)
@click.option(
    "-o", "--output", "file", type=click.Path(path_type=Path), help="Write here, not to standard output."
)
@click.option(
    "--split", "folder", type=click.Path(path_type=Path), metavar="DIR", help="Write one file per run."
)
@click.option("--redact", is_flag=True, help="Keep only what is known to be safe, as recording does.")
@click.option(
    "--keep", multiple=True, metavar="KEY", help="With --redact, keep this key too; * is a wildcard."
)
@click.option("--force", is_flag=True, help="Let --output replace a file that holds a trace.")
@run_options
def command(
    files: tuple[str, ...],
    format_: str,
    file: Path | None,
    folder: Path | None,
    redact: bool,
    keep: tuple[str, ...],
    force: bool,
    trace_id: str | None,
    last: bool,
) -> None:
    """Convert traces to native events or to OTLP JSON lines."""
    if file and folder:
        raise click.UsageError("Give --output or --split, not both.")
    if keep and not redact:
        raise click.UsageError("--keep needs --redact; without it, everything is kept.")
    loader, traces = read_runs(files, trace_id, last)
    forest = loader.forest
    scrub = partial(_redacted, Redaction(new_secret(), keep=keys_to_keep(keep))) if redact else None

    def write(some: Iterable[Trace], to: BinaryIO) -> None:
        records = (record for trace in some for record in _WRITERS[format_](forest, trace, scrub))
        to.writelines(output.json_bytes(record) + b"\n" for record in records)

    targets = {out_files.file_for(folder, trace.id): [trace] for trace in traces} if folder else {}
    if file and str(file) != "-":
        targets[file] = traces
    out_files.protect_inputs(targets or [1], [source.name for source in loader.inputs.sources])
    if folder:
        out_files.protect_other_runs({runs[0].id: path for path, runs in targets.items()})
    elif file and not force and out_files.runs_in(file):
        raise TracetuiError(f"{file} holds a trace; add --force to replace it.")
    for path, runs in targets.items():
        with out_files.create(path) as target:
            write(runs, target)
    if not targets:
        write(traces, sys.stdout.buffer)
    if left_out := forest.diagnostics.counts.total() + len(forest.waiting_ends):
        output.warn(
            f"Faults in the input are not exported; `tracetui show` lists them ({left_out:,} in all)."
        )


def _redacted(redaction: Redaction, event: Any) -> Any:
    """The redaction works on events as they are written."""
    fields = msgspec.to_builtins(event)
    redaction.apply(fields)
    names = zip(event.__struct_fields__, event.__struct_encode_fields__, strict=True)
    return type(event)(**{name: fields.get(key) for name, key in names})
