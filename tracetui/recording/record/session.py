"""One `tracetui record`: a file, a receiver and perhaps a command, from start to clean-up."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from tracetui.errors import TracetuiError
from tracetui.recording import otel_extra
from tracetui.recording.instrument import STARTUP_FOLDER
from tracetui.recording.record.command import Command
from tracetui.recording.record.output_buffer import OutputBuffer
from tracetui.recording.record.receiver.process import Receiver, ReceiverConfig
from tracetui.recording.record.termination import TerminationRecorder
from tracetui.recording.writer import Writer

# The default is five seconds, all of whose spans a crash would take with it.
_BATCH_DELAY_MS = 50
# The default of 2,048 drops spans in a burst.
_BATCH_QUEUE_SPANS = 65_536
_NO_SPAN = (
    "No span was recorded. A Python agent needs its framework's instrumentor, as in"
    " `pip install opentelemetry-sdk openinference-instrumentation-openai`, and any other an OTLP exporter."
)


class Listening:
    """The receiver alone, as the explorer's companion. Quitting it needs no question."""

    is_running = False
    started_at_ms = 0.0

    def __init__(self, receiver: Receiver, output_buffer: OutputBuffer) -> None:
        self.title = _addresses(receiver)
        self._receiver = receiver
        self._output_buffer = output_buffer

    @property
    def state(self) -> str:
        return "listening" if self._receiver.is_listening else "stopped"

    def output(self) -> Sequence[str]:
        return self._output_buffer.lines


@contextmanager
def listen(writer: Writer, config: ReceiverConfig, tell: Callable[[str], None]) -> Iterator[Receiver]:
    if not otel_extra.has_receiver():
        raise TracetuiError(f"The OTLP receiver needs the otel extra; {otel_extra.INSTALL}.")
    receiver = Receiver(writer, config, tell)
    try:
        writer.prepare()
        tell(f"Recording to {writer.path}")
        tell(_addresses(receiver))
        yield receiver
    finally:
        receiver.stop()


def run(
    argv: Sequence[str],
    writer: Writer,
    config: ReceiverConfig,
    output_buffer: OutputBuffer | None,
    tell: Callable[[str], None],
    *,
    instrument: bool,
) -> Command:
    """Start a command with a receiver of its own, which stops when the command is dead."""
    environ, receiver = writer.environ(), None
    if instrument:
        environ["PYTHONPATH"] = os.pathsep.join(filter(None, (STARTUP_FOLDER, environ.get("PYTHONPATH"))))
    if otel_extra.has_receiver():
        receiver = Receiver(writer, config, tell)
        environ |= _exporter_settings(receiver.http_endpoint)

    def stop_receiver() -> None:
        if receiver:
            receiver.stop()

    def on_death(reason: str, at_ms: float) -> None:
        # A span that is still on its way into the file may be the one that completes a run.
        stop_receiver()
        termination.record(reason, at_ms)
        if termination.is_file_unchanged():
            tell(_NO_SPAN if receiver else f"{_NO_SPAN} OTLP needs the otel extra; {otel_extra.INSTALL}.")

    try:
        termination = TerminationRecorder(writer)
        return Command(argv, environ, output_buffer, on_death)
    except BaseException:
        stop_receiver()
        raise


def _addresses(receiver: Receiver) -> str:
    return f"Send OTLP to {receiver.http_endpoint} (HTTP) or {receiver.grpc_endpoint} (gRPC)"


def _exporter_settings(endpoint: str) -> dict[str, str]:
    host = endpoint.removeprefix("http://").rpartition(":")[0].strip("[]")
    unproxied = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    unproxied = "*" if unproxied == "*" else ",".join(filter(None, (unproxied, host)))
    return {
        "OTEL_TRACES_EXPORTER": "otlp",
        "OTEL_EXPORTER_OTLP_ENDPOINT": endpoint,
        "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
        # These two win over the general ones, so a user's own would send the spans elsewhere.
        # A path would be refused by gRPC exporters, so the receiver also takes spans at its root.
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": endpoint,
        "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL": "http/protobuf",
        "OTEL_BSP_SCHEDULE_DELAY": str(_BATCH_DELAY_MS),
        "OTEL_BSP_MAX_QUEUE_SIZE": os.environ.get("OTEL_BSP_MAX_QUEUE_SIZE") or str(_BATCH_QUEUE_SPANS),
        # Exporters would otherwise send the prompts to a company's proxy, even those for this machine.
        "NO_PROXY": unproxied,
        "no_proxy": unproxied,
    }
