"""A YAML file as values that know their lines.

Nothing is converted until the reader says what it expects there, so `no` and `404` can be names.
"""

import json
import re
import warnings
from collections.abc import Callable, Collection
from difflib import get_close_matches
from typing import NoReturn

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError

from tracetui.errors import TracetuiError
from tracetui.model.diagnostics import clip_name

MOST_BYTES = 2**19
# Aliases let a few lines stand for billions of values.
MOST_VALUES = 300_000
_MOST_NESTING = 20
# The tags that YAML gives to values by itself.
_PLAIN_TAG = re.compile(r"tag:yaml.org,2002:(str|seq|map|int|float|bool|null|timestamp|merge|value)")
_NUMBER = re.compile(r"[0-9](_?[0-9]){0,17}(\.[0-9]+)?([eE][+-]?[0-9]{1,2})?")
_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_TRACE = re.compile(rb'\W*"(type|\w+_id|\w+Id|resource_?[sS]pans|batches|data|spans)"')


class Document:
    def __init__(self, file: str, text: str | None = None) -> None:
        """With a `text`, `file` only names it."""
        self.file, self._given = file, text
        self.values_read = 0

    def refuse(self, line: int, complaint: str) -> NoReturn:
        raise TracetuiError(f"{self.file}:{line}: {complaint}")

    def read(self) -> "Value":
        text = self._text() if self._given is None else self._given
        yaml = YAML(typ="base", pure=True)
        yaml.max_depth = _MOST_NESTING
        try:
            with warnings.catch_warnings(action="ignore"):
                values = [Value(self, node, "the contract") for node in yaml.compose_all(text)]
        except MarkedYAMLError as error:
            self.refuse(*_explain(error, text))
        except ReaderError as error:
            line = text.count("\n", 0, error.position) + 1
            self.refuse(line, f"YAML does not allow the character U+{error.character:04X}; remove it.")
        except (YAMLError, AssertionError, ValueError, OverflowError):
            # What the parser raises on an unknown `%YAML` version or an impossible `\U` escape.
            self.refuse(yaml.reader.line + 1, "this is not valid YAML.")
        # A closing `---` begins a document with nothing in it, which does no harm.
        values = [value for value in values if not value.is_blank]
        if not values:
            self.refuse(1, "the contract is empty; `tracetui learn FILE` writes a first one.")
        if len(values) > 1:
            values[1].refuse("a second YAML document begins here, but a contract is one; remove the `---`.")
        return values[0]

    def _text(self) -> str:
        try:
            with open(self.file, "rb") as file:
                data = file.read(MOST_BYTES + 1)
        except OSError as error:
            raise TracetuiError(f"Cannot read the contract {self.file}: {error.strerror}.") from error
        if _TRACE.match(data):
            self.refuse(1, "this is a trace, not a contract; name the contract first.")
        if len(data) > MOST_BYTES:
            self.refuse(1, f"a contract may be at most {MOST_BYTES // 1024} KiB.")
        try:
            return data.decode(json.detect_encoding(data))
        except UnicodeDecodeError as error:
            self.refuse(data.count(b"\n", 0, error.start) + 1, "this is not UTF-8; save the file as UTF-8.")


class Value:
    def __init__(self, document: Document, node: Node, name: str) -> None:
        self._document, self._node, self.name = document, node, name
        self.file = document.file
        self.line: int = node.start_mark.line + 1
        document.values_read += 1
        if document.values_read > MOST_VALUES:
            self.refuse(f"aliases expand the contract to more than {MOST_VALUES:,} values.")
        if not _PLAIN_TAG.fullmatch(str(node.tag)):
            self.refuse(
                f"YAML reads {clip_name(str(node.tag))} as a tag; put a name that begins with ! in quotes."
            )

    @property
    def is_blank(self) -> bool:
        return self._bare == ""

    @property
    def is_list(self) -> bool:
        return isinstance(self._node, SequenceNode)

    @property
    def is_mapping(self) -> bool:
        return isinstance(self._node, MappingNode)

    @property
    def is_null(self) -> bool:
        return self._bare in ("null", "Null", "NULL", "~")

    def refuse(self, complaint: str) -> NoReturn:
        self._document.refuse(self.line, complaint)

    def text(self, wanted: str = "a name") -> str:
        node = self._node
        if not isinstance(node, ScalarNode) or self.is_blank:
            is_pair = isinstance(node, MappingNode) and len(node.value) == 1
            slip = is_pair and node.value[0][0].value in ("kind", "status") and node.value[0][0].value
            self._expected(wanted, f"write {slip}:NAME with no space after the colon" if slip else "")
        if self._bare and self._bare[0] in "“”„‘’":
            self.refuse(
                f'{clip_name(self._bare)} is in curly quotes, which YAML takes for letters; use " instead.'
            )
        # YAML joins such an item to the one before it, and a `forbid` would then forbid neither.
        if self._bare and " - " in self._bare and node.end_mark.line > node.start_mark.line:
            self.refuse(
                f"YAML reads {clip_name(self._bare)!r} as one name; indent the items of a list alike."
            )
        if node.style in ("|", ">"):
            return str(node.value).rstrip("\n")
        return self._bare or node.value

    def word(self, choices: Collection[str]) -> str:
        wanted = f"one of {', '.join(choices)}"
        if (word := self.text(wanted)) not in choices:
            self._expected(wanted, _did_you_mean(word, choices))
        return word

    def truth(self) -> bool:
        if (word := (self._bare or "").lower()) not in _TRUTH:
            self._expected("true or false")
        return _TRUTH[word]

    def number(self, least: int = 0, most: float = float("inf"), *, whole: bool = True) -> float:
        number = float(self._bare) if self._bare and _NUMBER.fullmatch(self._bare) else None
        if number is None or not least <= number <= most or (whole and not number.is_integer()):
            bounds = f"of at least {least}" if most == float("inf") else f"from {least} to {most}"
            wanted = f"a whole number {bounds}" if whole else f"a number {bounds}"
            self._expected(wanted, "write digits alone" if number is None else "")
        return number

    def items(self) -> "list[Value]":
        if not self.is_list:
            self._expected("a list", f"write [{clip_name(self._bare)}]" if self._bare else "")
        return [Value(self._document, node, f"an item of {self.name}") for node in self._node.value]

    def some_items(self) -> "list[Value]":
        return self.items() or self.refuse(f"{self.name} is an empty list, which nothing can satisfy.")

    def one_or_more(self) -> "list[Value]":
        return self.some_items() if self.is_list else [self]

    def entries(self, nesting: int = 0) -> "dict[str, tuple[Value, Value]]":
        """The keys and values of a mapping by the keys' text, with those that `<<` merges into it."""
        if not isinstance(self._node, MappingNode):
            self._expected("a mapping of keys to values")
        if nesting > _MOST_NESTING:
            self.refuse("`<<` merges a mapping into itself, or through too many others.")
        own: dict[str, tuple[Value, Value]] = {}
        merged: dict[str, tuple[Value, Value]] = {}
        for key_node, value_node in self._node.value:
            key = Value(self._document, key_node, f"a key of {self.name}")
            text = key.text()
            value = Value(self._document, value_node, clip_name(text))
            if value.is_blank:  # It is marked as being where the next token is.
                value.line = key.line
            if key._bare == "<<":
                for source in value.items() if value.is_list else [value]:
                    for merged_text, entry in source.entries(nesting + 1).items():
                        merged.setdefault(merged_text, entry)
            elif text in own:
                key.refuse(
                    f"the key {clip_name(text)!r} is repeated; merge it with line {own[text][0].line}."
                )
            else:
                own[text] = key, value
        return merged | own

    def fields(self, known: Collection[str], home_of: Callable[[str], str]) -> "dict[str, Value]":
        """A mapping with no keys but `known`. `home_of` says where another key belongs."""
        entries = self.entries()
        for text, (key, _) in entries.items():
            if text not in known:
                advice = home_of(text) or _did_you_mean(text, known) or f"it takes {', '.join(known)}"
                key.refuse(_sentence(f"unknown key {clip_name(text)!r} in {self.name}", advice))
        return {text: value for text, (_, value) in entries.items()}

    @property
    def _bare(self) -> str | None:
        """The text of a scalar that is not in quotes."""
        node = self._node
        return node.value.strip() if isinstance(node, ScalarNode) and not node.style else None

    def _expected(self, wanted: str, advice: str = "") -> NoReturn:
        if not isinstance(self._node, ScalarNode):
            found = "a list" if self.is_list else "a mapping"
        elif self._bare is None:
            found = f"the quoted text {clip_name(self._node.value)!r}"
        else:
            found = repr(clip_name(self._bare)) if self._bare else "empty"
        self.refuse(_sentence(f"{self.name} must be {wanted}, but is {found}", advice))


def _did_you_mean(word: str, choices: Collection[str]) -> str:
    longer = [choice for choice in choices if choice.startswith(word + "_")]
    nearest = get_close_matches(word[:100].lower(), longer or choices, 1)
    return f"did you mean {nearest[0]!r}?" if nearest else ""


def _sentence(complaint: str, advice: str) -> str:
    sentence = f"{complaint}; {advice}" if advice else complaint
    return sentence if sentence.endswith("?") else sentence + "."


def _explain(error: MarkedYAMLError, text: str) -> tuple[int, str]:
    problem, context = str(error.problem), str(error.context or "")
    # What was left unclosed is noticed only lines later.
    is_unclosed = any(word in context for word in ("flow", "quoted", "simple key"))
    mark = (error.context_mark if is_unclosed else None) or error.problem_mark
    if "'\\t'" in problem:
        return error.problem_mark.line + 1, "YAML does not allow a tab here; use spaces."
    if found := re.search(r"(?m)(^ *|:)\xa0", text):
        return text.count("\n", 0, found.end()) + 1, "YAML does not take a no-break space for a space."
    if "'`'" in problem:
        advice = "remove the Markdown fence around it"
    elif "alias" in problem or "alias" in context:
        advice = "put a name that begins with * in quotes"
    elif "escape" in problem:
        advice = "put a name with a backslash in single quotes"
    elif "max" in problem and "depth" in problem:
        return mark.line + 1, f"values are nested more than {_MOST_NESTING} deep."
    else:
        advice = "check the brackets, quotes and colons" if is_unclosed else "check the indentation"
    return mark.line + 1, _sentence(f"this is not valid YAML ({problem[:100]})", advice)
