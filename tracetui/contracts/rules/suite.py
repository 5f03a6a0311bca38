"""The rule on all the runs of a check together."""

from collections.abc import Iterable

from tracetui.contracts.judge import JudgedRun
from tracetui.contracts.rule import Rule
from tracetui.contracts.verdict import Violation
from tracetui.contracts.yaml_values import Value


class MinPassRate(Rule):
    """The report reads it."""

    sections, key = ("suite",), "min_pass_rate"

    def parse(self, value: Value) -> float:
        rate = value.number(0, 1, whole=False)
        return rate or value.refuse("a min_pass_rate of 0 would let every run fail.")

    def check(self, run: JudgedRun) -> Iterable[Violation]:
        return ()
