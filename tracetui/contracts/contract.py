"""A contract, once it has been read."""

from collections.abc import Iterable, Sequence

from tracetui.contracts.rule import Rule
from tracetui.contracts.selectors import Selector, Selectors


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
