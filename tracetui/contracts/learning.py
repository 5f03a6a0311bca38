"""Writes a first contract, which the runs that it is learned from all pass."""

import math
import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from tracetui.contracts.contract import INTEGRITY_RULES, Contract, Gates, RunRules
from tracetui.contracts.report import check_runs
from tracetui.contracts.selectors import exactly
from tracetui.contracts.yaml_values import MOST_BYTES
from tracetui.diff.path_tree import Branch, PathTree, path_tree_of
from tracetui.jobs import finish
from tracetui.model.forest import Forest
from tracetui.model.trace import Trace

_SPARE_LEVELS = 2
_SPARE_ATTEMPTS = 1
_SPARE_PERCENT = 50
# Past these, names are data (a query, an id) sooner than steps, and no rule for anyone to edit.
_LONGEST_NAME = 100
_MOST_ROOT_NAMES = 20
_MOST_CHILDREN = 100
_LINE_CELLS = 100
_PLAIN = re.compile(r"[A-Za-z_]([\w ./-]*[\w./-])?", re.ASCII)
# tracetui reads these as names, but an editor or another YAML tool would not.
_YAML_WORDS = frozenset({"true", "false", "yes", "no", "on", "off", "null", "y", "n"})


def damage_in(forest: Forest, prefix: str | None, *, last: bool) -> dict[str, str]:
    """The integrity rules that the chosen runs break, each with the id of a run that does."""
    bare = Contract("", RunRules(max_depth=None, max_spans=None), (), Gates(), frozenset(INTEGRITY_RULES), {})
    runs = check_runs(bare, forest, prefix, last=last).runs
    return {v.rule.removeprefix("integrity."): run.trace_id for run in reversed(runs) for v in run.violations}


def learn(forest: Forest, traces: Sequence[Trace], damage: dict[str, str]) -> str:
    shape = finish(path_tree_of(forest, traces))
    # Runs that left only ends have no root, and are not among the traces.
    is_rooted = "single_root" not in damage or (
        all(trace.roots for trace in traces) and not forest.waiting_ends
    )
    count = len(traces)
    sections = [
        [
            f"# Learned from {count:,} run{'s' * (count > 1)}. Keep the rules that must hold, "
            "and delete those that only happened to."
        ],
        ["run:", *(_root_rules(shape, traces) if is_rooted else ()), *_caps(shape)],
        list(_children(shape)),
        list(_gates(shape)),
        list(_integrity(damage)),
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"


def _root_rules(shape: PathTree, traces: Sequence[Trace]) -> Iterator[str]:
    labels = shape.rooted.children
    if len(labels) <= _MOST_ROOT_NAMES and all(len(label) <= _LONGEST_NAME for label in labels):
        yield from _one_or_list("  required_root", list(map(_selector, sorted(labels))))
    yield from _one_or_list("  status", sorted({root.status for trace in traces for root in trace.roots}))


def _caps(shape: PathTree) -> Iterator[str]:
    yield _cap(
        "max_depth", shape.depth + _SPARE_LEVELS, f"deepest seen {shape.depth:,}, plus {_SPARE_LEVELS}"
    )
    spans, tokens = max(run.span_count for run in shape.runs), max(run.tokens or 0 for run in shape.runs)
    for key, most in (("max_spans", spans), ("max_tokens", tokens)):
        if most > 0:
            cap = math.ceil(most * (100 + _SPARE_PERCENT) / 100)
            yield _cap(key, cap, f"most seen {most:,}, plus {_SPARE_PERCENT}%")


def _children(shape: PathTree) -> Iterator[str]:
    refs: dict[str, list[Branch]] = {}
    for branch in shape.branches():
        refs.setdefault(branch.label, []).append(branch)
    room = MOST_BYTES // 4
    lines: list[str] = []
    for label, branches in refs.items():
        # A selector matches names as well as labels, so a rule can bind spans of other branches too.
        always = _always_beneath([*branches, *shape.also_named.get(label, ())])
        names = sorted(name for name in always if len(name) <= _LONGEST_NAME)[:_MOST_CHILDREN]
        if not names or len(label) > _LONGEST_NAME:
            continue
        rule = [f"  {_selector(label)}:", *_list("    require_all", list(map(_selector, names)))]
        if (room := room - len("\n".join(rule).encode())) < 0:
            lines.append("  # The runs have too many different names to give each a rule.")
            break
        lines += rule
    if any(not line.startswith("  #") for line in lines):
        yield from ["children:", *lines]


def _always_beneath(branches: Iterable[Branch]) -> set[str]:
    """The labels of the children that every span of these branches has, mishaps aside."""
    always: set[str] | None = None
    for branch in branches:
        spans = sum(visit.count for visit in branch.visits.values())
        always = {
            label
            for label, child in branch.children.items()
            if (always is None or label in always) and sum(v.parents for v in child.visits.values()) == spans
        }
        if not always:
            break
    return always or set()


def _gates(shape: PathTree) -> Iterator[str]:
    most = max(visit.attempts for branch in shape.branches() for visit in branch.visits.values())
    if most > 1:
        yield "gates:"
        yield _cap("max_attempts", most + _SPARE_ATTEMPTS, f"most seen {most:,}, plus {_SPARE_ATTEMPTS}")


def _integrity(damage: dict[str, str]) -> Iterator[str]:
    if damage:
        yield "integrity:  # Off only because these runs are damaged: learn from whole ones if you can."
    for rule in INTEGRITY_RULES:
        if rule in damage:
            yield f"  {rule}: false  # run {_quoted(damage[rule][:_LONGEST_NAME])}"


def _cap(key: str, cap: int, why: str) -> str:
    return f"  {key}: {cap}".ljust(22) + f"  # {why}"


def _one_or_list(key: str, items: Sequence[str]) -> list[str]:
    return [f"{key}: {items[0]}"] if len(items) == 1 else _list(key, items)


def _list(key: str, items: Collection[str]) -> list[str]:
    line = f"{key}: [{', '.join(items)}]"
    indent = " " * (len(key) - len(key.lstrip()) + 2)
    return [line] if len(line) <= _LINE_CELLS else [f"{key}:", *(f"{indent}- {item}" for item in items)]


def _selector(name: str) -> str:
    return _quoted(exactly(name))


def _quoted(text: str) -> str:
    """As YAML that holds nothing on which a terminal would act."""
    if _PLAIN.fullmatch(text) and text.lower() not in _YAML_WORDS:
        return text
    if text.isprintable():
        return "'" + text.replace("'", "''") + "'"
    escaped = (c if c.isprintable() and c not in '"\\' else c.encode("unicode_escape").decode() for c in text)
    return '"' + "".join(escaped).replace('"', '\\"') + '"'
