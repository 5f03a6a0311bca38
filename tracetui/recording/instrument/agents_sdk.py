"""Records the OpenAI Agents SDK, whatever the program does to the list of its processors."""

from functools import wraps
from importlib import import_module
from typing import Any

from tracetui.recording.instrument import imports
from tracetui.recording.instrument.destination import DESTINATIONS

# These turn the SDK's spans into OpenTelemetry's, which are recorded as such.
_CONVERTERS = ("openinference.", "opentelemetry.", "logfire.")


def hook() -> None:
    module = import_module(imports.AGENTS_SDK)
    _follow_processors(module.SynchronousMultiTracingProcessor)
    _trace_while_disabled(module.DefaultTraceProvider)


def _follow_processors(fan_out: Any) -> None:
    tracing = import_module("agents.tracing")
    on_start, on_end = fan_out.on_span_start, fan_out.on_span_end
    writing: dict[str, Any] = {}

    @wraps(on_start)
    def on_span_start(self: Any, span: Any) -> None:
        on_start(self, span)
        others = (*self._processors, tracing.get_trace_provider())
        if DESTINATIONS and not any(type(other).__module__.startswith(_CONVERTERS) for other in others):
            processor = writing[span.span_id] = DESTINATIONS[-1].agents_sdk
            processor.on_span_start(span)

    @wraps(on_end)
    def on_span_end(self: Any, span: Any) -> None:
        on_end(self, span)
        if processor := writing.pop(span.span_id, None):
            processor.on_span_end(span)

    fan_out.on_span_start, fan_out.on_span_end = on_span_start, on_span_end


def _trace_while_disabled(provider_class: Any) -> None:
    """Programs disable tracing to stop the upload. A provider with no processor then makes the traces."""
    tracing = import_module("agents.tracing")
    silent = provider_class()
    silent.set_disabled(False)
    create_trace, create_span = provider_class.create_trace, provider_class.create_span

    @wraps(create_trace)
    def create_any_trace(provider: Any, *args: Any, **kwargs: Any) -> Any:
        trace = create_trace(provider, *args, **kwargs)
        return create_trace(silent, *args, **kwargs) if DESTINATIONS and provider._disabled else trace

    @wraps(create_span)
    def create_any_span(
        provider: Any, span_data: Any, span_id: Any = None, parent: Any = None, *args: Any, **kwargs: Any
    ) -> Any:
        is_silent = (
            getattr(parent or tracing.get_current_trace(), "_processor", None) is silent._multi_processor
        )
        return create_span(silent if is_silent else provider, span_data, span_id, parent, *args, **kwargs)

    provider_class.create_trace, provider_class.create_span = create_any_trace, create_any_span
