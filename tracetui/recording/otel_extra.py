"""The OpenTelemetry packages, which are optional."""

from importlib.util import find_spec

INSTALL = "install it with `pip install '.[otel]'` in tracetui's checkout"
_RECEIVER_NEEDS = ("aiohttp", "grpc", "google.rpc", "opentelemetry.proto")


def has_sdk() -> bool:
    return _has("opentelemetry.sdk.trace")


def has_receiver() -> bool:
    return _has(*_RECEIVER_NEEDS)


def _has(*modules: str) -> bool:
    try:
        return all(map(find_spec, modules))
    except ImportError:
        return False
