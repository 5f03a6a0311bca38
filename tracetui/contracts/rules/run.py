"""The rules on a run as a whole."""

import math
from collections.abc import Iterator
from typing import get_args

from tracetui.contracts.judge import JudgedRun
from tracetui.contracts.rule import SPAN_SECTIONS, Cap, Examples, Learned, Rule
from tracetui.contracts.selectors import Selector, any_of, exactly, is_worth_naming
from tracetui.contracts.verdict import Violation
from tracetui.contracts.yaml_values import Value
from tracetui.model.span import Status

_SPARE_LEVELS = 2
_HEADROOM = 0.5
_MOST_ROOT_NAMES = 20


class RequiredRoot(Rule):
    sections, key, needs_spans = ("run",), "required_root", False

    def parse(self, value: Value) -> list[Selector]:
        return self.place.selectors.parse_all(value.one_or_more())

    def check(self, run: JudgedRun) -> Iterator[Violation]:
        roots, selectors = run.trace.roots, self.place.selectors
        if not roots:
            yield self.rootless(run, f"missing root {any_of(self.setting)}")
        elif all(selectors.of(root).isdisjoint(self.setting) for root in roots):
            pending = not run.settled and not any(rule.key == "single_root" for rule in run.contract.rules)
            yield self.violation(roots[0], f"is the root, expected {any_of(self.setting)}", pending=pending)

    @classmethod
    def learn(cls, seen: Examples) -> Iterator[Learned]:
        labels = seen.tree.rooted.children
        if seen.all_have_roots and len(labels) <= _MOST_ROOT_NAMES and all(map(is_worth_naming, labels)):
            yield _one_or_list([exactly(label) for label in sorted(labels)])


class HasStatus(Rule):
    """Of the roots, or of the spans that match the selector above it."""

    sections, key, needs_spans = ("run", *SPAN_SECTIONS), "status", False

    def parse(self, value: Value) -> list[str]:
        return [item.word(get_args(Status)) for item in value.one_or_more()]

    def check(self, run: JudgedRun) -> Iterator[Violation]:
        wanted = " or ".join(self.setting)
        spans = run.matching(self.place.owner) if self.place.owner else run.trace.roots
        if not spans:
            yield self.rootless(run, f"missing a root with status {wanted}")
        for span in spans:
            if span.status not in self.setting:
                pending = span.status == "open" and not run.settled
                yield self.violation(span, f"has status {span.status}, expected {wanted}", pending=pending)

    @classmethod
    def learn(cls, seen: Examples) -> Iterator[Learned]:
        if seen.all_have_roots:
            yield _one_or_list(sorted({root.status for trace in seen.traces for root in trace.roots}))


class MaxDepth(Cap):
    sections, key, default = ("run",), "max_depth", 32

    def check(self, run: JudgedRun) -> Iterator[Violation]:
        outline = run.analysis.outline
        if (depth := max(outline.depths) + 1) > self.setting:
            deepest = outline.spans[outline.depths.index(depth - 1)]
            yield self.violation(deepest, f"is at depth {depth:,}, over max_depth {self.setting:,}")

    @classmethod
    def learn(cls, seen: Examples) -> Iterator[Learned]:
        depth = seen.tree.depth
        yield Learned(depth + _SPARE_LEVELS, f"deepest seen {depth:,}, plus {_SPARE_LEVELS}")


class MaxSpans(Cap):
    sections, key, default = ("run",), "max_spans", 10_000

    def check(self, run: JudgedRun) -> Iterator[Violation]:
        if (count := len(run.trace.spans)) > self.setting:
            complaint = f"heads a run of {count:,} spans, over max_spans {self.setting:,}"
            yield self.violation(run.trace.first, complaint)

    @classmethod
    def learn(cls, seen: Examples) -> Iterator[Learned]:
        yield _with_headroom(max(run.span_count for run in seen.tree.runs))


class MaxTokens(Cap):
    sections, key, least = ("run",), "max_tokens", 0

    def check(self, run: JudgedRun) -> Iterator[Violation]:
        tokens = run.analysis.summary.tokens
        if tokens is None:
            run.warn("max_tokens cannot judge a run that reports no tokens")
        elif tokens > self.setting:
            complaint = f"heads a run of {tokens:,} tokens, over max_tokens {self.setting:,}"
            yield self.violation(run.trace.first, complaint)

    @classmethod
    def learn(cls, seen: Examples) -> Iterator[Learned]:
        if (most := max(run.tokens or 0 for run in seen.tree.runs)) > 0:
            yield _with_headroom(most)


def _with_headroom(most: int) -> Learned:
    return Learned(math.ceil(most * (1 + _HEADROOM)), f"most seen {most:,}, plus {_HEADROOM:.0%}")


def _one_or_list(items: list[str]) -> Learned:
    return Learned(items[0] if len(items) == 1 else items)
