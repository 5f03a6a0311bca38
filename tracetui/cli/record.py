"""`tracetui record`."""

import signal
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from tracetui.cli.explore import has_terminal, open_explorer
from tracetui.cli.output import warn
from tracetui.cli.signals import handling
from tracetui.errors import TracetuiError

if TYPE_CHECKING:
    from tracetui.recording.record.receiver.process import ReceiverConfig
    from tracetui.recording.writer import Writer

HTTP_PORT, GRPC_PORT = 4318, 4317
_PORT = click.IntRange(0, 65535)


@click.command("record", context_settings={"allow_interspersed_args": False})
@click.argument("argv", metavar="[-- COMMAND...]", nargs=-1, type=click.UNPROCESSED)
@click.option(
    "-o",
    "--output",
    "file",
    type=click.Path(dir_okay=False),
    help="The file to append to.  [default: $TRACETUI_FILE, then run.jsonl]",
)
@click.option("--port", type=_PORT, metavar="N", help=f"For OTLP over HTTP.  [default: {HTTP_PORT}]")
@click.option("--grpc-port", type=_PORT, metavar="N", help=f"For OTLP over gRPC.  [default: {GRPC_PORT}]")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--content", is_flag=True, help="Keep prompts, arguments and results. Secrets stay masked.")
@click.option(
    "--keep", multiple=True, metavar="KEY", help="Keep the text under this key, such as region or 'app.*'."
)
@click.option("--no-instrument", is_flag=True, help="Add nothing to the command's Python processes.")
def command(
    argv: tuple[str, ...],
    file: str | None,
    port: int | None,
    grpc_port: int | None,
    host: str,
    content: bool,
    keep: tuple[str, ...],
    no_instrument: bool,
) -> None:
    """Run an agent and record it, or receive OpenTelemetry spans.

    A Python COMMAND is recorded with no change to its code. Any other gets the receiver's address in the
    standard OTEL_* variables. The runs that it leaves incomplete are marked with how it died. Without a
    terminal there is no explorer.
    """
    from tracetui.recording.record.receiver.process import ReceiverConfig
    from tracetui.recording.writer import Writer

    if file == "-":
        raise click.UsageError("--output takes a file, not standard output.")
    if not host:
        raise click.UsageError("--host needs an address; 0.0.0.0 means all of this machine's.")
    writer = Writer.anew(file, content=content or None, keep=keep)
    with handling(signal.default_int_handler):
        if argv:
            _run(
                argv,
                writer,
                ReceiverConfig(host, port or 0, grpc_port or 0),
                has_terminal(),
                not no_instrument,
            )
        else:
            ports = HTTP_PORT if port is None else port, GRPC_PORT if grpc_port is None else grpc_port
            _listen(writer, ReceiverConfig(host, *ports), has_terminal())


def _listen(writer: "Writer", config: "ReceiverConfig", is_watched: bool) -> None:
    from tracetui.recording.record import session
    from tracetui.recording.record.output_buffer import OutputBuffer

    output_buffer = OutputBuffer()
    tell = output_buffer.note if is_watched else warn
    # Being interrupted is the only way to end this, and no failure.
    with suppress(KeyboardInterrupt), session.listen(writer, config, tell) as receiver:
        if is_watched:
            open_explorer([writer.path], child=session.Listening(receiver, output_buffer))
        else:
            receiver.wait()
            raise TracetuiError("Recording has stopped.")


def _run(
    argv: tuple[str, ...], writer: "Writer", config: "ReceiverConfig", is_watched: bool, instrument: bool
) -> None:
    from tracetui.recording.record import session
    from tracetui.recording.record.command import CannotRunError
    from tracetui.recording.record.output_buffer import OutputBuffer

    output_buffer = OutputBuffer() if is_watched else None
    tell = output_buffer.note if output_buffer else warn
    try:
        agent = session.run(argv, writer, config, output_buffer, tell, instrument=instrument)
    except CannotRunError as error:
        warn(str(error))
        raise click.exceptions.Exit(error.exit_status) from error
    try:
        if not is_watched:
            with handling(lambda number, _: agent.send(number)):
                raise click.exceptions.Exit(agent.wait())
        open_explorer([writer.path], child=agent)
    finally:
        # An impatient second Ctrl-C must not cost the record of how the command ended.
        with handling(lambda *_: None):
            agent.stop()
