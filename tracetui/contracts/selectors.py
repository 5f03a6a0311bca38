"""How a contract names spans: by name or label, with `*` as the only wildcard, or as `kind:NAME`."""

import re
from collections.abc import Iterable

from msgspec import Struct

from tracetui.contracts.yaml_values import Value
from tracetui.memo import Memo
from tracetui.model.attributes import ATTRIBUTES_OF_KIND
from tracetui.model.diagnostics import clip_name
from tracetui.model.span import Span

KIND_PREFIX = "kind:"
_TOKEN = re.compile(r"\\[\\*:]|.", re.DOTALL)


class Selector(Struct, frozen=True, eq=False):
    text: str
    """As the contract spells it."""
    of_kind: bool
    pieces: tuple[str, ...]
    """The literal text between the wildcards."""

    def fits(self, word: str) -> bool:
        """Takes each piece at its first place, so that no pattern can make it backtrack."""
        if len(self.pieces) == 1:
            return word == self.pieces[0]
        first, *middle, last = self.pieces
        at, end = len(first), len(word) - len(last)
        if at > end or not word.startswith(first) or not word.endswith(last):
            return False
        for piece in middle:
            if (found := word.find(piece, at, end)) < 0:
                return False
            at = found + len(piece)
        return True


def parse_selector(text: str) -> Selector:
    of_kind = text.startswith(KIND_PREFIX)
    pattern = ATTRIBUTES_OF_KIND[text.removeprefix(KIND_PREFIX).strip()].kind if of_kind else text
    pieces: list[list[str]] = [[]]
    for token in _TOKEN.findall(pattern):
        if token == "*":
            pieces.append([])
        else:
            pieces[-1].append(token[-1])
    return Selector(text, of_kind, tuple(map("".join, pieces)))


def exactly(name: str) -> str:
    """The text of the selector that matches this name and no other."""
    escaped = re.sub(r"[\\*]", r"\\\g<0>", name)
    return escaped.replace(":", r"\:", 1) if name.startswith(KIND_PREFIX) else escaped


def is_worth_naming(name: str) -> bool:
    """A longer name is data, such as a query, sooner than a step, and no rule for anyone to edit."""
    return len(name) <= 100


def any_of(selectors: Iterable[Selector]) -> str:
    return " or ".join(clip_name(selector.text) for selector in selectors)


class Selectors:
    """Those of one contract. To find the ones that a span matches, only wildcards are tried one by one."""

    def __init__(self) -> None:
        self.lines: dict[Selector, int] = {}
        """The line on which each first stands."""
        self._by_text: dict[str, Selector] = {}
        self._literal: dict[tuple[bool, str], list[Selector]] = {}
        self._wild: list[Selector] = []
        self._known = Memo(self._find)

    def parse(self, value: Value) -> Selector:
        text = value.text()
        if text.rstrip() == KIND_PREFIX:
            value.refuse("kind: must be followed by a kind, as in kind:model.")
        if text not in self._by_text:
            selector = self._by_text[text] = parse_selector(text)
            self.lines[selector] = value.line
            if len(selector.pieces) == 1:
                self._literal.setdefault((selector.of_kind, selector.pieces[0]), []).append(selector)
            else:
                self._wild.append(selector)
        return self._by_text[text]

    def parse_all(self, values: Iterable[Value]) -> list[Selector]:
        return list(dict.fromkeys(map(self.parse, values)))

    def of(self, span: Span) -> frozenset[Selector]:
        return self._known[span.name, span.label, span.attributes.kind]

    def _find(self, words: tuple[str, str, str]) -> frozenset[Selector]:
        name, label, kind = words
        keys = ((False, name), (False, label), (True, kind))
        found = [selector for key in keys for selector in self._literal.get(key, ())]
        found += (s for s in self._wild if (s.fits(kind) if s.of_kind else s.fits(name) or s.fits(label)))
        return frozenset(found)
