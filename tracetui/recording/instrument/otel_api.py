"""Gives a provider to the libraries that make spans by themselves, for as long as the program sets none.

The global provider stays unset: it can be set only once, and libraries choose what to send by looking at it.
"""

from typing import Any

from opentelemetry import trace

from tracetui.recording.instrument.destination import DESTINATIONS
from tracetui.recording.otel_extra import has_sdk


class _StandIn(trace.NoOpTracer):
    """LangSmith tells by this base class that there is no provider yet."""

    def __init__(self, tracer: trace.Tracer) -> None:
        vars(self).update(start_span=tracer.start_span, start_as_current_span=tracer.start_as_current_span)


def hook() -> None:
    proxy_class: Any = trace.ProxyTracer
    find_tracer = proxy_class._tracer.fget

    def tracer_of(proxy: Any) -> Any:
        found = find_tracer(proxy)
        if found is not proxy._noop_tracer or not DESTINATIONS:
            return found
        if "_tracetui_stand_in" not in vars(proxy):
            from tracetui.recording.instrument import otel_sdk

            scope = proxy._instrumenting_module_name, proxy._instrumenting_library_version
            proxy._tracetui_stand_in = _StandIn(otel_sdk.own_provider().get_tracer(*scope))
        return proxy._tracetui_stand_in

    if has_sdk():
        proxy_class._tracer = property(tracer_of)
