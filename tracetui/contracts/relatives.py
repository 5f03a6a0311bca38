"""The rules on a span's children and descendants.

The descendants of a span are one range of the outline, so counting those that match a selector is
two bisections however deep the trace is.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from tracetui.analysis.ancestry import Nearest
from tracetui.analysis.outline import Outline
from tracetui.contracts.contract import Contract, SpanRules
from tracetui.contracts.selectors import Selector
from tracetui.contracts.verdict import Violation, named, wrong_status
from tracetui.jobs import STEP, Job, gather, in_steps
from tracetui.model.diagnostics import clip_name
from tracetui.model.span import Span

_RELATIVE = {"children": "child", "descendants": "descendant"}


class Relatives:
    def __init__(self, contract: Contract, outline: Outline, settled: bool) -> None:
        self.positions: dict[Selector, list[int]] = defaultdict(list)
        """Where in the outline the spans stand that match each selector."""
        self._contract, self._outline, self._settled = contract, outline, settled
        self._open: list[int] = []
        self._by_parent: dict[Selector, Counter[Span | None]] = {}

    def violations(self) -> Job[list[Violation]]:
        found: list[Violation] = []
        if not self._contract.selectors:
            return found
        yield from in_steps(range(len(self._outline.spans)), self._mark)
        by_key = self._contract.rules_by_key
        applicable = [rules for key in self.positions if key in by_key for rules in by_key[key]]
        for rules in sorted(applicable, key=lambda rules: (rules.line, rules.scope, rules.key.text)):
            found += yield from self._apply(rules)
            if len(self._outline.spans) > STEP:
                yield
        return found

    def _mark(self, some: Sequence[int]) -> None:
        spans, matching, positions = self._outline.spans, self._contract.matcher.of, self.positions
        for position in some:
            for selector in matching(spans[position]):
                positions[selector].append(position)
        if not self._settled:
            self._open += [position for position in some if spans[position].status == "open"]

    def _apply(self, rules: SpanRules) -> Job[list[Violation]]:
        counted = (*rules.require_all, *rules.require_any, *rules.max_count)
        if rules.scope == "children":
            for selector in counted:
                yield from self._count_by_parent(selector)
        step = STEP // (len(counted) + 1) + 1
        found = yield from gather(self.positions[rules.key], partial(self._lacking, rules), step)
        for selector in rules.forbid:
            if selector in self.positions:
                forbidden = partial(self._forbidden, rules, selector, self._owner_finder(rules))
                found += yield from gather(self.positions[selector], forbidden)
        return found

    def _count_by_parent(self, selector: Selector) -> Job[None]:
        if selector not in self._by_parent:
            spans, counts = self._outline.spans, self._by_parent.setdefault(selector, Counter())
            positions = self.positions.get(selector, ())
            yield from in_steps(positions, lambda some: counts.update([spans[at].parent for at in some]))

    def _children(self, span: Span, selector: Selector) -> int:
        return self._by_parent[selector].get(span, 0)

    def _descendants(self, span: Span, selector: Selector) -> int:
        return _within(self._outline.beneath(span), self.positions.get(selector, ()))

    def _lacking(self, rules: SpanRules, some: Sequence[int]) -> Iterator[Violation]:
        scope, relative = rules.scope, _RELATIVE[rules.scope]
        count = self._children if scope == "children" else self._descendants
        for span in map(self._outline.spans.__getitem__, some):
            if rules.status and span.status not in rules.status:
                yield wrong_status(span, f"{scope}.status", rules.status, self._settled)
            for selector in rules.require_all:
                if not count(span, selector):
                    yield self._missing(span, rules, "require_all", f"{relative} {clip_name(selector.text)}")
            if rules.require_any and not any(count(span, selector) for selector in rules.require_any):
                choices = " or ".join(clip_name(selector.text) for selector in rules.require_any)
                yield self._missing(span, rules, "require_any", f"{relative} {choices}")
            for selector, most in rules.max_count.items():
                if (found := count(span, selector)) > most:
                    what = f"{found:,} {relative if found == 1 else scope} {clip_name(selector.text)}"
                    yield Violation.at(span, f"{scope}.max_count", f"has {what}, over max_count {most:,}")

    def _missing(self, span: Span, rules: SpanRules, key: str, what: str) -> Violation:
        pending = not self._settled and (
            span.status == "open"
            or (rules.scope == "descendants" and _within(self._outline.beneath(span), self._open) > 0)
        )
        return Violation.at(span, f"{rules.scope}.{key}", f"missing {what}", pending=pending)

    def _owner_finder(self, rules: SpanRules) -> Callable[[Span], Span | None]:
        """Finds the nearest span whose rules reach a given one, so that each offender is listed once."""

        def is_owner(span: Span) -> bool:
            return rules.key in self._contract.matcher.of(span)

        if rules.scope == "descendants":
            return Nearest(is_owner).above
        return lambda span: span.parent if span.parent and is_owner(span.parent) else None

    def _forbidden(
        self,
        rules: SpanRules,
        selector: Selector,
        owner_of: Callable[[Span], Span | None],
        some: Sequence[int],
    ) -> Iterator[Violation]:
        for span in map(self._outline.spans.__getitem__, some):
            if owner := owner_of(span):
                why = "" if selector.text == span.label else f": it matches {clip_name(selector.text)}"
                complaint = f"is a forbidden {_RELATIVE[rules.scope]} of {named(owner)}{why}"
                yield Violation.at(span, f"{rules.scope}.forbid", complaint)


def _within(stretch: range, positions: Sequence[int]) -> int:
    return bisect_left(positions, stretch.stop) - bisect_left(positions, stretch.start) if stretch else 0
