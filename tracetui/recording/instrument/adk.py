"""Completes the spans that Google's ADK makes by itself, while they go to tracetui alone."""

from importlib import import_module
from typing import Any

from tracetui.recording.instrument import imports
from tracetui.recording.instrument.otel_sdk import feeds_only_tracetui

_OUTPUT_TOKENS = "gen_ai.usage.output_tokens"


def hook() -> None:
    _capture_content(import_module(imports.ADK).TelemetryConfig)
    try:
        usage_class = import_module("google.adk.telemetry._token_usage").TokenUsage
    except ImportError:
        return
    if hasattr(usage_class, "from_usage_metadata") and hasattr(usage_class, "to_attributes"):
        _count_reasoning_once(usage_class)


def _capture_content(config: Any) -> None:
    """Without a tool's arguments there is no hash to find its retries by.

    ADK's variable for this would also hold for an exporter that the program sets up later.
    """
    if asked := getattr(config, "should_add_content_to_experimental_spans", None):
        config.should_add_content_to_experimental_spans = property(
            lambda self: asked.fget(self) or feeds_only_tracetui()
        )


def _count_reasoning_once(usage_class: Any) -> None:
    """ADK 2.17 adds reasoning to LiteLLM's output, which holds it already, as the provider's total shows."""
    read, to_attributes = usage_class.from_usage_metadata, usage_class.to_attributes

    def from_usage_metadata(usage_metadata: Any) -> Any:
        usage = read(usage_metadata)
        if usage_metadata and (output := usage_metadata.candidates_token_count):
            is_whole = (usage_metadata.prompt_token_count or 0) + output == usage_metadata.total_token_count
            vars(usage)["_tracetui_output"] = output if is_whole else None
        return usage

    def exact_attributes(usage: Any, *args: Any, **kwargs: Any) -> Any:
        attributes, output = to_attributes(usage, *args, **kwargs), vars(usage).get("_tracetui_output")
        return {**attributes, _OUTPUT_TOKENS: output} if output and feeds_only_tracetui() else attributes

    usage_class.from_usage_metadata = staticmethod(from_usage_metadata)
    usage_class.to_attributes = exact_attributes
