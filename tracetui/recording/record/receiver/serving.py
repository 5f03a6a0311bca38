"""The receiver's own side of `process`."""

import asyncio
import errno
import os
import socket
import sys
import time
from contextlib import suppress

import msgspec
from aiohttp import web

from tracetui.errors import TracetuiError
from tracetui.recording.record.receiver import over_grpc, over_http
from tracetui.recording.record.receiver.decoding import RefusalError
from tracetui.recording.record.receiver.process import LOOPBACK, ReceiverConfig, ReceiverStatus, authority
from tracetui.recording.record.receiver.protocol_sniffer import ProtocolSniffer
from tracetui.recording.record.receiver.span_sink import SpanSink
from tracetui.recording.writer import Writer

_DRAIN_SECONDS = 0.5
# An exporter that is set up wrongly is refused for every batch, and one mention a minute is enough.
_REPEAT_SECONDS = 60
_REACHED_AT = {"0.0.0.0": LOOPBACK, "::": "::1"}


class _Notifier:
    def __init__(self) -> None:
        self._said_at: dict[str, float] = {}

    def tell(self, message: str) -> None:
        now = time.monotonic()
        if now - self._said_at.get(message, -_REPEAT_SECONDS) >= _REPEAT_SECONDS:
            self._said_at[message] = now
            _say(message.encode(errors="replace"))


async def serve(config: ReceiverConfig) -> None:
    sink = SpanSink(Writer(), _Notifier().tell)
    grpc_server, runner = (
        over_grpc.server(sink),
        web.ServerRunner(over_http.server(sink), shutdown_timeout=_DRAIN_SECONDS),
    )
    http_socket = _listening(config.host, config.http_port, "--port")
    host, http_port = http_socket.getsockname()[:2]
    # gRPC does not say why it cannot have a port, and a socket does.
    _listening(host, config.grpc_port, "--grpc-port").close()
    grpc_port = grpc_server.add_insecure_port(authority(host, config.grpc_port))
    host = _REACHED_AT.get(host, host)

    await grpc_server.start()
    await runner.setup()
    http = runner.server
    assert http
    loop = asyncio.get_running_loop()
    sniffer = await loop.create_server(lambda: ProtocolSniffer(http, (host, grpc_port)), sock=http_socket)
    _say(msgspec.json.encode(ReceiverStatus(host, http_port, grpc_port)))

    await loop.run_in_executor(None, sys.stdin.buffer.read)
    sniffer.close()
    await asyncio.gather(runner.cleanup(), grpc_server.stop(_DRAIN_SECONDS))
    with suppress(RefusalError):
        sink.settle()


def _listening(host: str, port: int, option: str) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise TracetuiError(
                f"Port {port} is in use; stop what has it, or choose another with {option}."
            ) from error
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise TracetuiError(f"Cannot listen on {authority(host, port)}: {cause}.") from error


def _say(line: bytes) -> None:
    with suppress(OSError):  # Nobody listens once the parent is dead, but requests are still finished.
        os.write(1, line + b"\n")


async def main() -> None:
    try:
        await serve(msgspec.json.decode(sys.stdin.buffer.readline(), type=ReceiverConfig))
    except TracetuiError as error:
        _say(msgspec.json.encode(ReceiverStatus(error=str(error))))
    except Exception as error:
        _say(msgspec.json.encode(ReceiverStatus(error=f"The receiver failed: {error}")))
    # Nothing is buffered, and an orderly exit would free a million ids and wait for gRPC's threads.
    os._exit(0)
