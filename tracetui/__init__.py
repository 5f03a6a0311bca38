"""A terminal explorer and CI gate for the traces of AI agents."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tracetui.errors import TracetuiError
    from tracetui.recording.tracer.tracer import Tracer
    from tracetui.testing import assert_contract, check

__all__ = ["Tracer", "TracetuiError", "assert_contract", "check"]

# Imported on first use, so that an agent that only records pays for nothing else.
_HOMES = {
    "Tracer": "recording.tracer.tracer",
    "TracetuiError": "errors",
    "assert_contract": "testing",
    "check": "testing",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tracetui' has no attribute {name!r}")
    return getattr(import_module(f"tracetui.{_HOMES[name]}"), name)
