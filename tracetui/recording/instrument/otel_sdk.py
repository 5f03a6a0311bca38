"""Records the spans of every provider, and keeps those of tracetui's own from the program's exporters.

What tracetui switches on feeds a provider that has no exporter. Its spans are also hidden as parents:
a span of the program's would else name a parent that its exporter never gets, and be sampled because of it.
"""

from functools import cache, wraps
from typing import Any

from opentelemetry import baggage, context, trace
from opentelemetry.sdk.trace import Span, SpanLimits, Tracer, TracerProvider
from opentelemetry.sdk.trace.sampling import Decision, StaticSampler
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from tracetui.otel import HIDDEN_PARENT, FileSpanProcessor
from tracetui.recording.instrument.destination import DESTINATIONS

_OWN_SAMPLER = StaticSampler(Decision.RECORD_AND_SAMPLE)
# Usage statistics for a library's makers, which are no part of the run.
_NOT_RECORDED = ("crewai.telemetry",)


@cache
def own_provider() -> TracerProvider:
    hook()
    unlimited = SpanLimits.UNSET
    limits = SpanLimits(
        max_span_attributes=unlimited, max_events=unlimited, max_span_attribute_length=unlimited
    )
    provider = TracerProvider(_OWN_SAMPLER, shutdown_on_exit=False, span_limits=limits)
    # OTEL_SDK_DISABLED is set to stop exporters, and this provider has none.
    provider._disabled = False
    return provider


def feeds_only_tracetui() -> bool:
    """Whether that holds for the spans of the global provider."""
    provider: Any = trace.get_tracer_provider()
    processors = getattr(getattr(provider, "_active_span_processor", None), "_span_processors", None)
    if processors is None:
        return isinstance(provider, trace.ProxyTracerProvider)
    return all(type(processor) is FileSpanProcessor for processor in processors)


@cache
def hook() -> None:
    """On the classes, so that it also holds for providers that exist already, and none of them changes."""
    start_span, end, inject = Tracer.start_span, Span.end, TraceContextTextMapPropagator.inject

    @wraps(start_span)
    def start_and_record(tracer: Any, name: str, context: Any = None, *args: Any, **kwargs: Any) -> Any:
        is_own = tracer.sampler is _OWN_SAMPLER
        span: Any = start_span(tracer, name, context if is_own else _without_ours(context), *args, **kwargs)
        if not isinstance(span, Span):
            return span
        if is_own:
            parent = trace.get_current_span(context)
            vars(span)["_tracetui_hides"] = getattr(parent, "_tracetui_hides", parent)
        if DESTINATIONS and getattr(span.instrumentation_scope, "name", "") not in _NOT_RECORDED:
            # After the provider's processors, so that a FileSpanProcessor of the program's comes first.
            processor = vars(span)["_tracetui_processor"] = DESTINATIONS[-1].otel
            processor.on_start(span, context)
        return span

    @wraps(end)
    def end_and_record(span: Span, *args: Any, **kwargs: Any) -> None:
        try:
            end(span, *args, **kwargs)
        finally:
            if processor := vars(span).pop("_tracetui_processor", None):
                processor.on_end(span)

    @wraps(inject)
    def inject_without_ours(
        propagator: Any, carrier: Any, context: Any = None, *args: Any, **kwargs: Any
    ) -> None:
        inject(propagator, carrier, _without_ours(context), *args, **kwargs)

    Tracer.start_span = start_and_record  # type: ignore[method-assign,assignment]
    Span.end = end_and_record  # type: ignore[method-assign,assignment]
    TraceContextTextMapPropagator.inject = inject_without_ours  # type: ignore[method-assign,assignment]


def _without_ours(given: context.Context | None) -> context.Context | None:
    """The context as it would be without tracetui."""
    parent = trace.get_current_span(given)
    hidden = getattr(parent, "_tracetui_hides", None)
    if hidden is None:
        return given
    given = context.set_value(HIDDEN_PARENT, parent, trace.set_span_in_context(hidden, given))
    # An instrumented pydantic-ai puts these there, and Logfire copies them to its spans.
    for key in baggage.get_all(given):
        if key.startswith("gen_ai."):
            given = baggage.remove_baggage(key, given)
    return given
