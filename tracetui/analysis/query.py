"""The small language of `/` and `--where`. A span matches when every term does."""

import operator
import re
from collections.abc import Callable
from typing import NamedTuple

from tracetui.errors import TracetuiError
from tracetui.model.attributes import ATTRIBUTES_OF_KIND
from tracetui.model.span import STATUS_OF, Span

SYNTAX = 'words  "a phrase"  kind:tool  status:error  dur>500ms  tokens>1000  key=value'
_TERM = re.compile(r'(?:[^\s"]|"[^"]*")+')
_COMPARISON = re.compile(r"(dur|tokens)(>=|<=|>|<|=(?=[\d.]+[^\W\d]))(.*)", re.DOTALL)
_SPACED_SIGN = re.compile(r'"[^"]*"|(?<!\S)(dur|tokens)\s*([<>]=?)\s*', re.IGNORECASE)
_AMOUNT = re.compile(r"(\d+(?:\.\d+)?|\.\d+)(\w*)")
_COMPARE = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}
_UNITS: dict[str, dict[str, float]] = {
    "dur": {"us": 0.001, "μs": 0.001, "ms": 1, "s": 1000, "m": 60_000, "min": 60_000, "h": 3_600_000},
    "tokens": {"": 1, "k": 1000},
}
_EXAMPLES = {
    "dur": "dur needs < or >, a number and a unit, as in dur>500ms",
    "tokens": "tokens needs < or > and a number, as in tokens>2k",
}


class QueryError(TracetuiError):
    """The message is a hint on how to go on."""


class Query(NamedTuple):
    text: str
    tests: list[Callable[[Span], bool]]
    """Terms that the span in memory answers."""
    words: list[str]
    pairs: list[tuple[str, str]]
    """Metadata keys, and the value that each must have."""


def parse(text: str) -> Query:
    if text.count('"') % 2:
        raise QueryError("A quote is still open.")
    query = Query(text, [], [], [])
    for written in _TERM.findall(_SPACED_SIGN.sub(_closed_up, text)):
        term = written.replace('"', "").casefold()
        field, colon, value = term.partition(":")
        if written.startswith('"'):
            query.words.append(term)
        elif comparison := _COMPARISON.fullmatch(term):
            query.tests.append(_compare(*comparison.groups()))
        elif colon and field in ("kind", "status", "name", "model"):
            query.tests.append(_field_is(field, value))
        elif "=" in term[1:] and "://" not in term.partition("=")[0]:
            key, _, value = term.partition("=")
            if written.endswith("=") and not value:
                raise QueryError("Give a value after =, as in model=gpt-4o.")
            query.pairs.append((key, value))
        else:
            query.words.append(term)
    if not (query.tests or query.pairs or any(query.words)):
        raise QueryError(f"Search for {SYNTAX}")
    return query


def _closed_up(found: re.Match[str]) -> str:
    """`dur > 1s` is one term, unless it is quoted."""
    return found[1] + found[2] if found[1] else found[0]


def _field_is(field: str, value: str) -> Callable[[Span], bool]:
    if field == "status":
        if not value or not (status := STATUS_OF[value]):
            raise QueryError("status is one of ok, error, open, cancelled and unknown.")
        return lambda span: span.status == status
    if not value:
        example = {"kind": "tool", "name": "search", "model": "gpt"}[field]
        raise QueryError(f"Give a {field}, as in {field}:{example}.")
    if field == "kind":
        kind = ATTRIBUTES_OF_KIND[value].kind
        return lambda span: span.attributes.kind.casefold() == kind
    if field == "model":
        return lambda span: value in (span.model or "").casefold()
    return lambda span: value in span.name.casefold() or value in span.label.casefold()


def _compare(measure: str, sign: str, written: str) -> Callable[[Span], bool]:
    amount = _AMOUNT.fullmatch(written)
    if sign == "=" or not amount or amount[2] not in _UNITS[measure]:
        raise QueryError(_EXAMPLES[measure] + ".")
    limit, holds = float(amount[1]) * _UNITS[measure][amount[2]], _COMPARE[sign]
    if measure == "dur":
        return lambda span: (duration := span.duration_ms) is not None and holds(duration, limit)
    return lambda span: (tokens := span.tokens) is not None and holds(tokens, limit)
