"""A contract, once it has been read. Fields are named after the keys of the file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from tracetui.contracts.retry_counts import RetryNorm
from tracetui.contracts.selectors import Matcher, Selector

INTEGRITY_RULES = (
    "no_open_spans",
    "parent_must_exist",
    "no_cycles",
    "single_root",
    "unique_span_ids",
    "no_unmatched_ends",
)
Scope = Literal["children", "descendants"]


@dataclass(frozen=True)
class RunRules:
    required_root: Sequence[Selector] = ()
    status: Sequence[str] = ()
    max_depth: int | None = 32
    max_spans: int | None = 10_000
    max_tokens: int | None = None


@dataclass(frozen=True)
class SpanRules:
    """What holds for each span that matches `key`, and for its children or its descendants."""

    scope: Scope
    key: Selector
    line: int
    require_all: Sequence[Selector] = ()
    require_any: Sequence[Selector] = ()
    forbid: Sequence[Selector] = ()
    max_count: Mapping[Selector, int] = field(default_factory=dict)
    status: Sequence[str] = ()


@dataclass(frozen=True)
class Gates:
    max_attempts: int | None = None
    max_fallback_age_ms: float | None = None
    retry_norm: RetryNorm | None = None
    links: str = "all"


@dataclass(frozen=True)
class Contract:
    file: str
    run: RunRules
    span_rules: Sequence[SpanRules]
    gates: Gates
    integrity: frozenset[str]
    """The integrity rules that are switched on."""
    selectors: Mapping[Selector, int]
    """Every selector that the rules use, with the line on which it first stands."""

    @cached_property
    def matcher(self) -> Matcher:
        return Matcher(self.selectors)

    @cached_property
    def rules_by_key(self) -> Mapping[Selector, Sequence[SpanRules]]:
        by_key: dict[Selector, list[SpanRules]] = {}
        for rules in self.span_rules:
            by_key.setdefault(rules.key, []).append(rules)
        return by_key
