"""Tokens and cost, read by the general shape of their keys rather than from a list of spellings."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

from tracetui.formats.values import number, parse_embedded_json, snake_case

Figures = dict[str, Any]
"""By the names in `_FIGURES`, as the producer stated them. All but the cost are whole numbers."""

_COUNT = "_(?:tokens|token_count)"
_USAGE = "(?:usage|tokens|token_count)"
# The first that matches the end of a key, once that is in snake case.
_FIGURES = {
    "cost": "(?:usage_cost|operation_cost|cost_usd|(?:usage|cost)_total_cost|cost(?:_details)?_total)",
    "anthropic_cached": "^(?:usage_)?cache_read_input_tokens",
    "anthropic_written": "^(?:usage_)?cache_creation_input_tokens",
    "cached": f"(?:cached|cache_read|cache_hit)(?:_input|_content|_prompt)?(?:{_COUNT})?",
    "written": f"cache_(?:creation|write)(?:_input)?(?:{_COUNT})?",
    "thoughts": f"thoughts{_COUNT}",
    "reasoning": f"(?:reasoning|thinking)(?:_output)?(?:{_COUNT})?",
    "input": f"(?:(?:input|prompt){_COUNT}|{_USAGE}_(?:input|prompt|in))",
    "output": f"(?:(?:output|completion|candidates){_COUNT}|{_USAGE}_(?:output|completion|out))",
    "total": f"(?:total{_COUNT}|{_USAGE}_total)",
    "lone": "^(?:ai_usage_|usage_)?tokens",
}
_FIGURE = re.compile("|".join(rf"(?P<{name}>(?<![a-z]){ending}$)" for name, ending in _FIGURES.items()))
_NO_USAGE = re.compile(
    r"(?<![a-z])(?:max|min|limit|budget|request|remaining|per|price|estimated|cumulative)_"
)
_HOLDS_USAGE = re.compile(r"(?<![a-z])(?:usage(?:_metadata|_details)?|tokens|token_counts?)$")
_HOLDS_COST = re.compile(r"(?:llm_cost|cost_details)$")
_PARTS = frozenset({"anthropic_cached", "anthropic_written", "cached", "written", "thoughts", "reasoning"})
_DEEPEST = 3


class TokenParts(NamedTuple):
    """Parts of a span's input and output tokens."""

    cached: int | None
    cache_written: int | None
    reasoning: int | None


def holds_usage(key: str) -> bool:
    return bool(figure_named(key) or object_named(key))


@lru_cache(maxsize=4096)
def figure_named(key: str) -> str | None:
    words = snake_case(key)
    found = None if _NO_USAGE.search(words) else _FIGURE.search(words)
    if not found or found.lastgroup == "cost":
        return found and found.lastgroup
    # A price of cached tokens is no count of them, and neither is `cached: 1`.
    return found.lastgroup if "cost" not in words and ("token" in words or "usage" in words) else None


@lru_cache(maxsize=4096)
def object_named(key: str) -> str | None:
    """What the keys inside the object under `key` count as beginning with."""
    words = snake_case(key)
    if _NO_USAGE.search(words):
        return None
    return "usage" if _HOLDS_USAGE.search(words) else "cost" if _HOLDS_COST.search(words) else None


def add_figures(figures: Figures, key: str, value: Any, depth: int = 0) -> None:
    """Of several keys for one figure the largest counts, since the others are parts of it or repeat it."""
    if (amount := number(value)) is not None:
        if amount >= 0 and (figure := figure_named(key)):
            amount = amount if figure == "cost" else int(amount)
            figures[figure] = max(amount, figures.get(figure, 0))
            if figure == "input" and "prompt" in key:
                figures["prompt"] = amount  # OpenAI's word, and so OpenAI's meaning: the cache is in it.
    elif depth < _DEEPEST and (prefix := key if depth else object_named(key)):
        inner = parse_embedded_json(value)
        for inner_key, inner_value in inner.items() if isinstance(inner, dict) else ():
            add_figures(figures, f"{prefix}.{inner_key}", inner_value, depth + 1)


def whole_counts(figures: Figures) -> tuple[int | None, int | None, TokenParts | None]:
    """Input with the cache in it, output with reasoning in it, and those parts."""
    count = figures.get
    tokens_in, tokens_out = count("input"), count("output")
    if _PARTS.isdisjoint(figures):
        return tokens_in, tokens_out, None
    total = count("total")
    cached, written = count("anthropic_cached", count("cached")), count("anthropic_written", count("written"))
    reasoning = count("thoughts", count("reasoning"))
    cache, thinking = (cached or 0) + (written or 0), reasoning or 0
    if total is None:
        # Anthropic's own fields leave the cache out of the input, and Gemini's thinking out of the output.
        lacks_cache = (
            "anthropic_cached" in figures or "anthropic_written" in figures
        ) and "prompt" not in figures
        lacks_thinking = "thoughts" in figures
    else:
        unexplained = total - (tokens_in or 0) - (tokens_out or 0)
        lacks_cache = unexplained in (cache, cache + thinking)
        lacks_thinking = unexplained == thinking + (cache if lacks_cache else 0)
    if tokens_in is not None and (lacks_cache or cache > tokens_in):
        tokens_in += cache
    if tokens_out is not None and (lacks_thinking or thinking > tokens_out):
        tokens_out += thinking
    return tokens_in, tokens_out, TokenParts(cached, written, reasoning)
