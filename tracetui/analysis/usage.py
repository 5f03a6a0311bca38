"""Tokens and cost, counted once although producers repeat them on parents."""

import math
from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate
from operator import add

from tracetui.analysis.ancestry import Nearest
from tracetui.analysis.outline import Outline
from tracetui.jobs import STEP, Job, chunks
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
        unheard: Counter[Span | None] = Counter()
        for some in chunks(users):
            unheard.update(map(holders.above, some))
            yield
        ready = [span for span in users if span not in unheard]
        # Per holder, for all that is counted beneath it and then for the model calls among that.
        sums: dict[Span, Sequence[float]] = {}
        for done, span in enumerate(ready, 1):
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
            if not done % STEP:
                yield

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
    users: list[Span] = []
    has_parents = False
    for some in chunks(trace.spans):
        users += (some := _with_usage(some))
        has_parents = has_parents or any(span.children for span in some)
        yield
    if has_parents:
        yield from usage._find_repeats(users)
    for some in chunks(users):
        usage._add(some)
        yield
    return usage


class SubtreeUsage:
    """Running totals in display order, so that the usage of any subtree is one subtraction."""

    def __init__(self, usage: Usage, outline: Outline) -> None:
        self._usage, self._outline = usage, outline
        self._users: list[Span] = []
        self._running_totals = (array("d", [0]), array("d", [0]), array("d", [0]))

    def of(self, span: Span) -> tuple[int, int, float]:
        """Input tokens, output tokens and cost of the span and all beneath it, each counted once."""
        own_in, own_out, own_cost = self._usage.counted(span)
        positions = self._outline.beneath(span)
        if not positions or not self._users:
            return own_in, own_out, own_cost
        first, last = (self._outline.rank(self._users, edge) for edge in (positions.start, positions.stop))
        below_in, below_out, below_cost = (totals[last] - totals[first] for totals in self._running_totals)
        return own_in + int(below_in), own_out + int(below_out), round(own_cost + below_cost, 9)


def total_subtrees(usage: Usage, outline: Outline) -> Job[SubtreeUsage]:
    subtrees = SubtreeUsage(usage, outline)
    if usage.input_tokens or usage.output_tokens or usage.cost_usd:
        for some in chunks(outline.spans):
            subtrees._users += (users := _with_usage(some))
            amounts = zip(*map(usage.counted, users), strict=True)
            for totals, column in zip(subtrees._running_totals, amounts, strict=False):
                totals.extend(accumulate(column, initial=totals.pop()))
            yield
    return subtrees


def _with_usage(spans: Iterable[Span]) -> list[Span]:
    return [
        s
        for s in spans
        if s.input_tokens is not None or s.output_tokens is not None or s.cost_usd is not None
    ]
