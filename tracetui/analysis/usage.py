"""Tokens and cost, counted once although producers repeat them on parents."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from operator import add

from tracetui.analysis.ancestry import Nearest
from tracetui.jobs import Job, drain, gather, in_steps
from tracetui.model.span import Span
from tracetui.model.trace import Trace


class Usage:
    """Counts model calls, and other spans with no usage beneath them.

    A model call whose usage equals that of the model calls beneath it is only their wrapper.
    """

    __slots__ = ("_repeats_cost", "_repeats_tokens", "cost_usd", "input_tokens", "output_tokens")

    def __init__(self) -> None:
        self.input_tokens: int | None = None
        self.output_tokens: int | None = None
        self.cost_usd: float | None = None
        self._repeats_tokens: set[Span] = set()
        self._repeats_cost: set[Span] = set()

    def counted(self, span: Span) -> tuple[int, int, float]:
        """The input tokens, output tokens and cost that this span adds to a total."""
        cost = 0.0 if span in self._repeats_cost else span.cost_usd or 0.0
        if span in self._repeats_tokens:
            return 0, 0, cost
        return span.input_tokens or 0, span.output_tokens or 0, cost

    def _add(self, spans: Sequence[Span]) -> None:
        with_tokens = [s for s in spans if s not in self._repeats_tokens] if self._repeats_tokens else spans
        with_cost = [s for s in spans if s not in self._repeats_cost] if self._repeats_cost else spans
        if counts := [span.input_tokens for span in with_tokens if span.input_tokens is not None]:
            self.input_tokens = sum(counts, self.input_tokens or 0)
        if counts := [span.output_tokens for span in with_tokens if span.output_tokens is not None]:
            self.output_tokens = sum(counts, self.output_tokens or 0)
        if costs := [span.cost_usd for span in with_cost if span.cost_usd is not None]:
            self.cost_usd = round(sum(costs, self.cost_usd or 0.0), 12)

    def _find_repeats(self, users: list[Span]) -> Job[None]:
        """From the leaves up. A span's holder is its nearest ancestor with usage."""
        holders = Nearest(lambda span: bool(_with_usage((span,))))
        yield from holders.prepare(users)
        unheard: Counter[Span | None] = Counter()
        yield from in_steps(users, lambda some: unheard.update(map(holders.above, some)))
        ready = yield from gather(users, lambda some: [span for span in some if span not in unheard])
        # Per holder, for all that is counted beneath it and then for the model calls among that.
        sums: dict[Span, Sequence[float]] = {}

        def pass_up(span: Span) -> None:
            own = self.counted(span)
            amounts: Sequence[float] = own + (own if span.attributes.kind == "model" else (0, 0, 0))
            if span in sums:
                amounts = tuple(map(add, amounts, sums.pop(span)))
            if holder := holders.above(span):
                sums[holder] = tuple(map(add, amounts, sums[holder])) if holder in sums else amounts
                unheard[holder] -= 1
                if not unheard[holder]:
                    del unheard[holder]
                    self._judge(holder, *sums[holder])
                    ready.append(holder)

        yield from drain(ready, pass_up)

    def _judge(self, holder: Span, *sums: float) -> None:
        any_in, any_out, any_cost, model_in, model_out, model_cost = sums
        if holder.kind == "model":
            pairs = ((holder.input_tokens, model_in), (holder.output_tokens, model_out))
            repeats_tokens = bool(model_in or model_out) and all(own in (None, below) for own, below in pairs)
            same_cost = math.isclose(holder.cost_usd or 0, model_cost, rel_tol=1e-6)
            repeats_cost = bool(model_cost) and (repeats_tokens or same_cost)
        else:
            repeats_tokens, repeats_cost = bool(any_in or any_out), bool(any_cost)
        if repeats_tokens:
            self._repeats_tokens.add(holder)
        if repeats_cost:
            self._repeats_cost.add(holder)


def count_usage(trace: Trace) -> Job[Usage]:
    usage = Usage()
    users = yield from gather(trace.spans, _with_usage)
    if any((yield from gather(users, lambda some: [True for span in some if span.children][:1]))):
        yield from usage._find_repeats(users)
    yield from in_steps(users, usage._add)
    return usage


def _with_usage(spans: Iterable[Span]) -> list[Span]:
    return [
        s
        for s in spans
        if s.input_tokens is not None or s.output_tokens is not None or s.cost_usd is not None
    ]
