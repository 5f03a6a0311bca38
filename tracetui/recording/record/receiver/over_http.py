"""OTLP over HTTP."""

from aiohttp import web
from google.protobuf import json_format
from google.protobuf.message import Message
from google.rpc.status_pb2 import Status  # type: ignore[import-untyped]
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from tracetui.recording.record.receiver import decoding
from tracetui.recording.record.receiver.decoding import RefusalError
from tracetui.recording.record.receiver.span_sink import SpanSink

_JSON, _PROTOBUF = "application/json", "application/x-protobuf"
_READERS = {
    _JSON: decoding.spans_in_json,
    _PROTOBUF: decoding.spans_in_protobuf,
    "application/protobuf": decoding.spans_in_protobuf,
}
_TRACES = "/v1/traces"
_DROPPED = ("/v1/logs", "/v1/metrics")
# The codes of `google.rpc.Code` that go with each HTTP status. The rest are INVALID_ARGUMENT.
_RPC_CODES = {403: 7, 404: 12, 405: 12, 413: 8, 503: 14}


def server(sink: SpanSink) -> web.Server:
    async def answer(request: web.BaseRequest) -> web.Response:
        try:
            return _reply(request, 200, receipt(await _take(request, sink)))
        except RefusalError as refusal:
            sink.tell(f"Refused a request: {refusal}")
            status = Status(code=_RPC_CODES.get(refusal.status, 3), message=str(refusal))
            return _reply(request, refusal.status, status)

    return web.Server(answer, access_log=None, auto_decompress=False)


def receipt(rejected: int) -> ExportTraceServiceResponse:
    response = ExportTraceServiceResponse()
    if rejected:
        response.partial_success.rejected_spans = rejected
        response.partial_success.error_message = "A span needs a trace id and a span id."
    return response


async def _take(request: web.BaseRequest, sink: SpanSink) -> int:
    # A browser names the origin of every POST, also of one to a name that was rebound to this address.
    if "Origin" in request.headers:
        raise RefusalError(403, "Web pages may not post spans.")
    # `record` gives exporters an endpoint without a path, which they may use as it is.
    path = "/" + (request.path.strip("/") or _TRACES.strip("/"))
    if path != _TRACES and path not in _DROPPED:
        raise RefusalError(404, f"Spans are posted to {_TRACES}.")
    if request.method != "POST":
        raise RefusalError(405, "Spans are sent with POST.")
    if request.content_type not in _READERS:
        raise RefusalError(415, f"The Content-Type is neither {_PROTOBUF} nor {_JSON}.")
    body = await _body(request)
    if path != _TRACES:
        return 0
    body = decoding.decompressed(body, request.headers.get("Content-Encoding", "").strip().lower())
    return sink.take(_READERS[request.content_type](body))


async def _body(request: web.BaseRequest) -> bytes:
    if (request.content_length or 0) > decoding.MAX_REQUEST_BYTES:
        raise decoding.too_large()
    if request.headers.get("Expect", "").lower() == "100-continue":
        await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        request.writer.output_size = 0
    body = bytearray()
    try:
        async for chunk in request.content.iter_any():
            body += chunk
            if len(body) > decoding.MAX_REQUEST_BYTES:
                raise decoding.too_large()
    except (web.RequestPayloadError, ConnectionError):
        raise RefusalError(400, "The body is cut short or badly chunked.") from None
    return bytes(body)


def _reply(request: web.BaseRequest, status: int, message: Message) -> web.Response:
    if request.content_type == _JSON:
        return web.json_response(json_format.MessageToDict(message), status=status)
    return web.Response(body=message.SerializeToString(), status=status, content_type=_PROTOBUF)
