"""The rules on a span's children and descendants, or on all the spans of a run."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from tracetui.analysis.ancestry import Nearest
from tracetui.contracts.judge import JudgedRun
from tracetui.contracts.rule import SPAN_SECTIONS, Examples, Learned, Rule
from tracetui.contracts.selectors import Selector, any_of, exactly, is_worth_naming, parse_selector
from tracetui.contracts.verdict import Violation, named
from tracetui.contracts.yaml_values import Value
from tracetui.model.diagnostics import clip_name
from tracetui.model.span import Span

_MOST_CHILDREN = 100


class SpanRule(Rule):
    sections = (*SPAN_SECTIONS, "run")

    @property
    def relative(self) -> str:
        return {"children": "child", "descendants": "descendant", "run": "span"}[self.place.section]

    def owners(self, run: JudgedRun) -> list[Span]:
        """The run's first span stands for the run."""
        return run.matching(self.place.owner) if self.place.owner else [run.trace.first]

    def parse(self, value: Value) -> object:
        return self.place.selectors.parse_all(value.items())

    def counter(self, run: JudgedRun, positions: Sequence[int]) -> Callable[[Span], int]:
        """Counts a span's children or descendants that stand at `positions`."""
        if not self.place.owner:
            return lambda _: len(positions)
        if self.relative == "child":
            spans = run.analysis.outline.spans
            return Counter([spans[at].parent for at in positions]).__getitem__
        return lambda span: _count_beneath(run, span, positions)

    def missing(self, run: JudgedRun, choices: Sequence[Selector]) -> Iterator[Violation]:
        spans = self.owners(run)
        for selector in choices:
            count = self.counter(run, run.positions.get(selector, ()))
            spans = [span for span in spans if not count(span)]
        for span in spans:
            pending = not run.settled and (
                span.status == "open"
                or not self.place.owner
                or (self.relative == "descendant" and _count_beneath(run, span, run.open_positions) > 0)
            )
            missing = f"missing {self.relative}" if self.place.owner else "heads a run that has no"
            yield self.violation(span, f"{missing} {any_of(choices)}", pending=pending)


class RequireAll(SpanRule):
    key = "require_all"

    def check(self, run: JudgedRun) -> Iterator[Violation]:
        for selector in self.setting:
            yield from self.missing(run, [selector])

    @classmethod
    def learn(cls, seen: Examples) -> Iterator[Learned]:
        for label, children in seen.tree.constant_children(_fits):
            names = sorted(filter(is_worth_naming, children))[:_MOST_CHILDREN]
            if names and is_worth_naming(label):
                yield Learned(list(map(seen.selector_for, names)), owner=seen.selector_for(label))


class RequireAny(SpanRule):
    key = "require_any"

    def parse(self, value: Value) -> list[Selector]:
        return self.place.selectors.parse_all(value.some_items())

    def check(self, run: JudgedRun) -> Iterator[Violation]:
        return self.missing(run, self.setting)


class MaxCount(SpanRule):
    key = "max_count"

    def parse(self, value: Value) -> dict[Selector, int]:
        return {
            self.place.selectors.parse(name): int(most.number()) for name, most in value.entries().values()
        }

    def check(self, run: JudgedRun) -> Iterator[Violation]:
        for selector, most in self.setting.items():
            count = self.counter(run, run.call_positions(selector))
            for span in self.owners(run):
                if (found := count(span)) > most:
                    what = f"{found:,} {self.relative if found == 1 else self.place.section}"
                    has = f"has {what}" if self.place.owner else f"heads a run with {found:,} of"
                    yield self.violation(span, f"{has} {clip_name(selector.text)}, over max_count {most:,}")


class Forbid(SpanRule):
    key = "forbid"

    def check(self, run: JudgedRun) -> Iterator[Violation]:
        def is_owner(span: Span) -> bool:
            return self.place.owner in self.place.selectors.of(span)

        # Only the nearest owner is named, so that each offender is listed once.
        owners = Nearest(is_owner)
        for selector in self.setting:
            named_calls = set()
            for span in run.matching(selector):
                call = run.analysis.calls.same_as.get(span, span)
                owner = span.parent if self.relative == "child" else owners.above(span)
                if (not self.place.owner or (owner and is_owner(owner))) and call not in named_calls:
                    named_calls.add(call)
                    why = "" if selector.text == span.label else f": it matches {clip_name(selector.text)}"
                    what = (
                        f"a forbidden {self.relative} of {named(owner)}"
                        if owner and self.place.owner
                        else "forbidden"
                    )
                    yield self.violation(span, f"is {what}{why}")


def _fits(pattern: str, name: str) -> bool:
    return parse_selector(exactly(pattern, keep_wildcards=True)).fits(name)


def _count_beneath(run: JudgedRun, span: Span, positions: Sequence[int]) -> int:
    """Descendants are one range of the outline, so this is two bisections however deep the trace is."""
    beneath = run.analysis.outline.beneath(span)
    return bisect_left(positions, beneath.stop) - bisect_left(positions, beneath.start) if beneath else 0
