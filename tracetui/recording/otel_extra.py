"""The OpenTelemetry packages, which are optional."""

from importlib.util import find_spec

INSTALL = "install it with `pip install '.[otel]'` in tracetui's checkout"
_RECEIVER_NEEDS = ("aiohttp", "grpc", "google.rpc", "opentelemetry.proto")


def has_receiver() -> bool:
    try:
        return all(map(find_spec, _RECEIVER_NEEDS))
    except ImportError:
        return False
