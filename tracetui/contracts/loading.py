"""A contract, and how it is read. Whatever could make a check pass by accident is refused, with its line."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from typing import Any

import tracetui.contracts.rules  # noqa: F401
from tracetui.contracts.rule import RULES, SPAN_SECTIONS, Place, Rule, home_of
from tracetui.contracts.selectors import Selector, Selectors
from tracetui.contracts.yaml_values import Document, Value


class Contract:
    def __init__(self, file: str, rules: Sequence[Rule], selectors: Selectors) -> None:
        self.file, self.selectors = file, selectors
        self.rules = [rule for rule in rules if rule.setting is not None]
        """Those that are switched on, in the order in which their violations are listed."""
        self._by_owner: dict[Selector | None, list[int]] = {}
        for index, rule in enumerate(self.rules):
            self._by_owner.setdefault(rule.place.owner, []).append(index)

    def rules_for(self, matched: Iterable[Selector]) -> list[Rule]:
        """Rules under a selector that matched nothing cost a run nothing, however many they are."""
        indexes = [index for owner in (None, *matched) for index in self._by_owner.get(owner, ())]
        return [self.rules[index] for index in sorted(indexes)]


ContractSource = str | os.PathLike[str] | Mapping[str, Any]


def load_contract(source: ContractSource) -> Contract:
    """Raises `TracetuiError` if the contract, or the baseline that it names, cannot be used."""
    if isinstance(source, Mapping):  # JSON is YAML.
        document = Document("<contract>", json.dumps(source, indent=1, ensure_ascii=False, default=_plain))
    else:
        document = Document(os.fspath(source))
    top, selectors = document.read(), Selectors()
    values = top.fields(section_names(), home_of)
    rules: list[Rule] = []
    for section in section_names():
        if section not in SPAN_SECTIONS:
            rules += rules_in(section, values.get(section), selectors)
        elif section in values:
            rules += _span_rules(section, values[section], selectors)
    # To switch off a gate, or to say which links it counts, is to state nothing.
    if not any(
        rule.setting is not None if rule.place.section == "gates" else rule.place.values for rule in rules
    ):
        top.refuse("the contract states no rule; `tracetui learn FILE` writes a first one.")
    # Damage comes first, because it is the likely cause of whatever else is missing.
    rules.sort(key=lambda rule: rule.place.section != "integrity")
    return Contract(top.file, rules, selectors)


def _plain(value: Any) -> Any:
    return (
        dict(value) if isinstance(value, Mapping) else sorted(value) if isinstance(value, Set) else str(value)
    )


def section_names() -> list[str]:
    return list(dict.fromkeys(["run", *SPAN_SECTIONS, *(name for rule in RULES for name in rule.sections)]))


def rules_in(
    section: str, value: Value | None, selectors: Selectors, owner: Value | None = None
) -> list[Rule]:
    """Every rule of the section, with the setting that `value` gives it or else its default."""
    by_key = {rule.key: rule for rule in RULES if section in rule.sections}
    place = Place(section, {}, selectors)
    if owner:
        place.owner, place.line = selectors.parse(owner), owner.line
        if place.owner.query:
            owner.refuse(f"a query cannot be a key of {section}; use it in the lists of the rules.")
    if value:
        place.values = {"": value} if "" in by_key else value.fields(by_key, home_of)
    return [rule(place) for rule in by_key.values()]


def _span_rules(section: str, value: Value, selectors: Selectors) -> Iterator[Rule]:
    for name, (owner, block) in value.entries().items():
        if block.is_list and any(rule.key == name and section in rule.sections for rule in RULES):
            owner.refuse(f"{name} must stand under the name of a span, indented further.")
        rules = rules_in(section, block, selectors, owner)
        if all(rule.setting in (None, [], {}) for rule in rules):
            owner.refuse(f"no rule is stated for {block.name}; add one, or remove the key.")
        yield from rules
