"""What every rule has: a section and a key, and a way to be parsed, checked and learned."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

from msgspec import Struct

from tracetui.analysis.trace_analysis import TraceAnalysis
from tracetui.contracts.judge import JudgedRun
from tracetui.contracts.selectors import Selector, Selectors, exactly
from tracetui.contracts.verdict import Violation, named
from tracetui.contracts.yaml_values import Value
from tracetui.diff.path_tree import PathTree
from tracetui.model.span import Span
from tracetui.model.trace import Trace

RULES: list[type["Rule"]] = []
# In these, rules stand one level deeper, under a selector.
SPAN_SECTIONS = ("children", "descendants")


class Place(Struct):
    """Where in a contract a rule stands."""

    section: str
    values: Mapping[str, Value]
    """By key: the rule's own value and those beside it."""
    selectors: Selectors
    owner: Selector | None = None
    """The selector that it stands under, in one of `SPAN_SECTIONS`."""
    line: int = 0
    """The owner's line."""


class Examples(Struct):
    """The runs that rules learn from."""

    runs: list[TraceAnalysis]
    tree: PathTree
    damage: dict[str, str]
    """The integrity rules that are broken, each with the id of a run that breaks it."""

    @property
    def traces(self) -> list[Trace]:
        return [run.trace for run in self.runs]

    def selector_for(self, label: str) -> str:
        return exactly(label, keep_wildcards=label in self.tree.patterns)

    @property
    def all_have_roots(self) -> bool:
        return all(trace.roots for trace in self.traces)


class Learned(Struct):
    value: bool | int | str | list[str]
    comment: str = ""
    owner: str | None = None


class Rule:
    sections: ClassVar[tuple[str, ...]]
    """Where it may stand. `learn` writes it into the first."""
    key: ClassVar[str]
    """Empty for a rule that is a whole section."""
    inner_keys: ClassVar[tuple[str, ...]] = ()
    default: ClassVar[object] = None
    needs_spans: ClassVar[bool] = True
    """If so, it skips a run of which only ends were recorded."""
    files: Sequence[str] = ()
    """Those that it has read, which no report may overwrite."""

    def __init_subclass__(cls) -> None:
        if "key" in vars(cls):
            RULES.append(cls)

    def __init__(self, place: Place) -> None:
        self.place = place
        self.name = f"{place.section}.{self.key}" if self.key else place.section
        earlier = len(place.selectors.parsed)
        self.setting: Any = self.parse(place.values[self.key]) if self.key in place.values else self.default
        self.queries = [selector for selector in place.selectors.parsed[earlier:] if selector.query]

    def parse(self, value: Value) -> object:
        """The setting, or None to switch the rule off."""
        raise NotImplementedError

    def check(self, run: JudgedRun) -> Iterable[Violation]:
        raise NotImplementedError

    @classmethod
    def learn(cls, seen: Examples) -> Iterable[Learned]:
        """What to write into a first contract, which all of `seen` must pass."""
        return ()

    def violation(
        self, span: Span, complaint: str, *, pending: bool = False, inferred: bool = False
    ) -> Violation:
        message = f"{named(span)} {complaint}"
        if inferred:
            message += " (inferred)"
        return Violation(self.name, message, span.id, span.ref.file, span.ref.line, pending, inferred)

    def cannot_judge(self, run: JudgedRun, span: Span, lack: str) -> Violation:
        """A check that cannot be made does not pass."""
        return self.violation(
            span, f"{lack}, so {self.key or self.name} cannot be checked", pending=not run.settled
        )

    def rootless(self, run: JudgedRun, complaint: str) -> Violation:
        """No span is to blame for a root that is absent, so this points at a record of the run."""
        ref = (run.trace.spans or run.ends)[0].ref
        return Violation(self.name, complaint, None, ref.file, ref.line, pending=not run.settled)


class Cap(Rule):
    """A whole number, or null for no cap."""

    least: ClassVar[int] = 1

    def parse(self, value: Value) -> int | None:
        return None if value.is_null else int(value.number(self.least))


def home_of(key: str) -> str:
    """Advice for a key that stands in the wrong place."""
    for rule in RULES:
        if key in rule.sections:
            return "it belongs at the top level"
        if key in rule.inner_keys:
            return f"it belongs under {rule.key or rule.sections[0]}"
        if key == rule.key and rule.sections[0] in SPAN_SECTIONS:
            return "it belongs under a span's name in children or descendants, or under run"
        if key == rule.key:
            return f"it belongs under {rule.sections[0]}"
    return ""
