"""OTLP over gRPC."""

from typing import Any

import grpc

from tracetui.recording.record.receiver import decoding
from tracetui.recording.record.receiver.decoding import RefusalError
from tracetui.recording.record.receiver.over_http import receipt
from tracetui.recording.record.receiver.span_sink import SpanSink

_OPTIONS = (
    ("grpc.max_receive_message_length", decoding.MAX_REQUEST_BYTES),
    # Otherwise a second receiver would share a busy port, and each would get some of the spans.
    ("grpc.so_reuseport", 0),
)


def server(sink: SpanSink) -> grpc.aio.Server:
    async def take(body: bytes, context: grpc.aio.ServicerContext[bytes, bytes]) -> bytes:
        try:
            return receipt(sink.take(decoding.spans_in_protobuf(body))).SerializeToString()
        except RefusalError as refusal:
            sink.tell(f"Refused a request: {refusal}")
            code = grpc.StatusCode.UNAVAILABLE if refusal.status == 503 else grpc.StatusCode.INVALID_ARGUMENT
            await context.abort(code, str(refusal))

    async def drop(body: bytes, context: Any) -> bytes:
        return b""

    services = {"trace.v1.TraceService": take, "logs.v1.LogsService": drop, "metrics.v1.MetricsService": drop}
    handlers = [
        grpc.method_handlers_generic_handler(
            f"opentelemetry.proto.collector.{name}", {"Export": grpc.unary_unary_rpc_method_handler(export)}
        )
        for name, export in services.items()
    ]
    return grpc.aio.server(handlers=handlers, options=_OPTIONS)
