"""Estimated cost, from the prices that come with `genai-prices`. Its network update is never used."""

import sys
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from importlib import import_module
from threading import Thread
from typing import NamedTuple

from tracetui.analysis.usage import Usage
from tracetui.jobs import Job, chunks
from tracetui.model.span import Span

# Providers' price tiers begin at multiples of this many input tokens.
_TIER_TOKENS = 8000
_DAY_MS = 86_400_000
_LAST_DAY = 50_000


class Estimate(NamedTuple):
    cost_usd: float | None = None
    is_whole: bool = True
    """False if some of the tokens have no known price."""


def estimate_cost(usage: Usage) -> Job[Estimate]:
    """Only for a run that reports no cost of its own."""
    if usage.total.cost_usd is not None or not any(span.model for span in usage.users):
        return Estimate()
    if "genai_prices" not in sys.modules:
        # The import takes a fifth of a second, during which keys must still be answered.
        (importing := Thread(target=import_module, args=("genai_prices",), daemon=True)).start()
        while importing.is_alive():
            importing.join(0.004)
            yield
    total, is_whole = None, True
    for some in chunks(usage.users):
        for span in some:
            if (cost := price_of(span, usage)) is not None:
                total = (total or 0) + cost
            elif usage.counted(span).tokens:
                is_whole = False
        yield
    return Estimate(total and round(total, 9), is_whole)


def price_of(span: Span, usage: Usage) -> float | None:
    used = usage.counted(span)
    if not used.tokens or not span.model:
        return None
    tokens_in, read, written = used.input_tokens or 0, used.cached_tokens or 0, used.cache_written_tokens or 0
    day = min(max(int((span.started_at_ms or 0) // _DAY_MS), 0), _LAST_DAY) or _LAST_DAY
    names = (span.attributes.other_model, span.model)
    if not (rates := _rates(names, max(tokens_in - 1, 0) // _TIER_TOKENS, day)):
        return None
    counts = (max(tokens_in - read - written, 0), read, written, used.output_tokens or 0)
    return sum(rate * count for rate, count in zip(rates, counts, strict=True))


@lru_cache(maxsize=4096)
def _rates(names: Iterable[str | None], tier: int, day: int) -> tuple[float, ...] | None:
    """Dollars per token of fresh input, cache read, cache write and output. Pricing each call is slow."""
    from genai_prices import Usage as PricedUsage
    from genai_prices import calc_price

    size, when = (tier + 1) * _TIER_TOKENS, datetime(1970, 1, 1, 12, tzinfo=UTC) + timedelta(days=day)
    parts = ("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens")
    probes = [PricedUsage(**{"input_tokens": size, part: size}) for part in parts]
    for name in filter(None, names):
        # Routers put a provider before the model's name, as in `openai/gpt-4o`.
        model = name.rpartition("/")[2]
        try:
            prices = [calc_price(probe, model, genai_request_timestamp=when).total_price for probe in probes]
        except (LookupError, ValueError):
            continue
        fresh, read, written, with_output = (float(price) / size for price in prices)
        return fresh, read, written, with_output - fresh
    return None
