"""Reads a contract. Whatever could make a check pass by accident is refused, with its line."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

from tracetui.contracts.contract import INTEGRITY_RULES, Contract, Gates, RunRules, Scope, SpanRules
from tracetui.contracts.retry_counts import RetryNorm
from tracetui.contracts.selectors import KIND_PREFIX, Selector, parse_selector
from tracetui.contracts.yaml_values import Document, Value
from tracetui.errors import TracetuiError
from tracetui.model.loader import load
from tracetui.model.span import Status

_SECTIONS = ("run", "children", "descendants", "gates", "integrity")
_DEFAULT_PERCENTILE = 95
_KEYS_BY_PLACE = {
    "at the top level": _SECTIONS,
    "under run": ("required_root", "status", "max_depth", "max_spans", "max_tokens"),
    "under a span's name in children or descendants": ("require_all", "require_any", "forbid", "max_count"),
    "under gates": ("max_attempts", "max_fallback_age_ms", "retry_norm", "links"),
    "under retry_norm": ("baseline", "percentile"),
    "under integrity": INTEGRITY_RULES,
}
_HOMES = {key: f"it belongs {ref}" for ref, keys in _KEYS_BY_PLACE.items() for key in keys}


def load_contract(path: str | os.PathLike[str]) -> Contract:
    """Raises `TracetuiError` if the contract, or the baseline that it names, cannot be used."""
    return _Reader(os.fspath(path)).contract()


class _Reader:
    def __init__(self, file: str) -> None:
        self._file = file
        self._selectors: dict[str, Selector] = {}
        self._lines: dict[Selector, int] = {}

    def contract(self) -> Contract:
        top = Document(self._file).read()
        sections = top.fields(_SECTIONS, _HOMES)
        run = _read(
            sections.get("run"),
            required_root=lambda value: [self._selector(item) for item in _one_or_more(value)],
            status=_statuses,
            max_depth=_cap(1),
            max_spans=_cap(1),
            max_tokens=_cap(0),
        )
        span_rules = [
            self._span_rules(scope, key, value)
            for scope in get_args(Scope)
            if scope in sections
            for key, value in sections[scope].entries().values()
        ]
        integrity = _read(sections.get("integrity"), **dict.fromkeys(INTEGRITY_RULES, Value.truth))
        gates = self._gates(sections.get("gates"))
        if not (run or span_rules or integrity or gates != Gates(links=gates.links)):
            top.refuse("the contract states no rule; `tracetui learn FILE` writes a first one.")
        switched_on = frozenset(rule for rule in INTEGRITY_RULES if integrity.get(rule, True))
        return Contract(self._file, RunRules(**run), span_rules, gates, switched_on, self._lines)

    def _span_rules(self, scope: Scope, key: Value, value: Value) -> SpanRules:
        if key.text() in ("require_all", "require_any", "forbid") and value.is_list:
            key.refuse(f"{key.text()} must stand under the name of a span, indented further.")
        selector = self._selector(key)
        rules = _read(
            value,
            require_all=lambda value: self._distinct(value.items()),
            require_any=lambda value: self._distinct(_some(value)),
            forbid=lambda value: self._distinct(value.items()),
            max_count=lambda value: {
                self._selector(name): int(most.number()) for name, most in value.entries().values()
            },
            status=_statuses,
        )
        if not any(rules.values()):
            key.refuse(f"no rule is stated for {value.name}; add one, or remove the key.")
        return SpanRules(scope, selector, key.line, **rules)

    def _gates(self, section: Value | None) -> Gates:
        gates = _read(
            section,
            max_attempts=_cap(1),
            max_fallback_age_ms=lambda value: None if value.is_null else value.number(whole=False),
            retry_norm=lambda value: value,
            links=lambda value: value.word(("all", "declared")),
        )
        if "retry_norm" in gates:
            gates["retry_norm"] = self._retry_norm(gates["retry_norm"], gates.get("links", "all"))
        return Gates(**gates)

    def _retry_norm(self, section: Value, links: str) -> RetryNorm:
        norm = _read(
            section, baseline=lambda value: value, percentile=lambda value: value.number(1, 100, whole=False)
        )
        if "baseline" not in norm:
            section.refuse("retry_norm needs a baseline: the file or folder that holds the earlier runs.")
        baseline: Value = norm["baseline"]
        name = baseline.text("a path")
        if not name or not name.isprintable():
            baseline.refuse(f"{name!r:.60} is not a path.")
        try:
            loader = load([str(Path(self._file).absolute().parent / name)])
        except TracetuiError as error:
            baseline.refuse(f"the baseline cannot be used. {error}")
        with loader:
            files = [source.name for source in loader.inputs.sources]
            return RetryNorm(loader.forest.traces, norm.get("percentile", _DEFAULT_PERCENTILE), files, links)

    def _distinct(self, values: list[Value]) -> list[Selector]:
        return list(dict.fromkeys(map(self._selector, values)))

    def _selector(self, value: Value) -> Selector:
        text = value.text()
        if text.rstrip() == KIND_PREFIX:
            value.refuse("kind: must be followed by a kind, as in kind:model.")
        if text not in self._selectors:
            self._selectors[text] = parse_selector(text)
            self._lines[self._selectors[text]] = value.line
        return self._selectors[text]


def _read(section: Value | None, **readers: Callable[[Value], Any]) -> dict[str, Any]:
    """Each key of `section`, read by the reader of its name."""
    values = section.fields(readers, _HOMES) if section else {}
    return {key: readers[key](value) for key, value in values.items()}


def _cap(least: int) -> Callable[[Value], int | None]:
    return lambda value: None if value.is_null else int(value.number(least))


def _statuses(value: Value) -> list[str]:
    return [item.word(get_args(Status)) for item in _one_or_more(value)]


def _one_or_more(value: Value) -> list[Value]:
    return _some(value) if value.is_list else [value]


def _some(value: Value) -> list[Value]:
    if not (items := value.items()):
        value.refuse(f"{value.name} is an empty list, which nothing can satisfy.")
    return items
