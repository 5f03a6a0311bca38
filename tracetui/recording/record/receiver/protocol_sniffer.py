"""Lets gRPC in through the HTTP port.

`OTEL_EXPORTER_OTLP_ENDPOINT` names one port, and a program that builds its gRPC exporter in code sends
there whatever protocol the environment asks for.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress

# How an HTTP/2 connection opens. No method of HTTP/1 that is served here begins so.
_HTTP2 = b"PRI"


class ProtocolSniffer(asyncio.Protocol):
    """Looks at a connection's first bytes, and hands it to the server that speaks its protocol."""

    def __init__(self, http: Callable[[], asyncio.Protocol], grpc_address: tuple[str, int]) -> None:
        self._http = http
        self._grpc_address = grpc_address
        self._opening = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = transport

    def data_received(self, data: bytes) -> None:
        self._opening += data
        if len(self._opening) < len(_HTTP2):
            return
        is_grpc = self._opening.startswith(_HTTP2)
        protocol = (
            asyncio.StreamReaderProtocol(asyncio.StreamReader(), self._relay) if is_grpc else self._http()
        )
        self._transport.set_protocol(protocol)
        protocol.connection_made(self._transport)
        protocol.data_received(self._opening)

    async def _relay(self, from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        from_server, to_server = await asyncio.open_connection(*self._grpc_address)
        await asyncio.gather(_copy(from_client, to_server), _copy(from_server, to_client))


async def _copy(source: asyncio.StreamReader, target: asyncio.StreamWriter) -> None:
    with suppress(ConnectionError):
        while data := await source.read(65536):
            target.write(data)
            await target.drain()
    target.close()
