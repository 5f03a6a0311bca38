"""The panel: what breaks the contract, what is wrong with the records, and what is still awaited."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from tracetui.analysis.live_diagnostics import LiveDiagnostics, find_diagnostics
from tracetui.explorer.feed import Feed
from tracetui.explorer.pane import Pane, clamp, share
from tracetui.explorer.run import RunView
from tracetui.explorer.work import Derived, Work
from tracetui.jobs import Job
from tracetui.model.diagnostics import KEPT_PER_CODE, Code, Diagnostics
from tracetui.view.text import Line, cells, clip, fit, joined, spread, with_role, wrap

if TYPE_CHECKING:
    from tracetui.contracts.contract import Contract
    from tracetui.contracts.verdict import Verdict

_BROKEN = "contract broken"
_WAITING: dict[Code, str] = {
    "span_left_open": "open",
    "parent_missing": "waiting for a parent",
    "end_without_start": "waiting for a start",
    "torn_line": "being written",
}


class Group(NamedTuple):
    title: str
    size: int
    role: str


class Entry(NamedTuple):
    group: Group
    message: str
    span_id: str | None
    file: str | None
    line: int | None


class Listed(NamedTuple):
    entries: list[Entry]
    counts: list[Line]


class Panel(Pane):
    hints = (("↑↓", "move"), ("enter", "go to the span"), ("tab", "next pane"), ("esc", "back"))

    def __init__(self, work: Work, contract: "Contract | None") -> None:
        super().__init__()
        self._contract = contract
        self._listed: Derived[Listed] = Derived(work)
        self._run: RunView | None = None
        self._cursor = self._top = 0
        self._drawn: list[int] = []
        self._names_files = False
        self.has_had_entries = False
        """For this run. Until then it leaves its place to the details, and after that it does not flicker."""

    @property
    def entries(self) -> list[Entry]:
        return self._listed.value.entries if self._listed.value else []

    @property
    def chosen(self) -> Entry | None:
        return self.entries[self._cursor] if self._cursor < len(self.entries) else None

    @property
    def counts(self) -> Line:
        return joined(self._listed.value.counts) if self._listed.value else []

    @property
    def first_violation(self) -> str | None:
        return next((entry.message for entry in self.entries[:1] if entry.group.title == _BROKEN), None)

    def keep(self, feed: Feed, run: RunView | None, settled: bool) -> None:
        if run is not self._run or (run and not run.is_worth_analysing):
            self._run, self._cursor, self.has_had_entries = run, 0, False
            self._listed.clear()
        if run is None or run.is_worth_analysing:
            self._names_files = len(feed.loader.inputs.sources) > 1
            basis = feed.forest.version, feed.bytes_read, settled
            self._listed.keep(basis, lambda: self._list(feed, run, settled))
            self.has_had_entries |= bool(self.entries)

    def title(self) -> Line:
        return self.counts or [("Diagnostics", "")]

    def lines(self, width: int, height: int, focused: bool) -> list[Line]:
        self.height = height
        self.move(0)
        if not self.entries:
            self._drawn = []
            is_known = self._listed.value is not None
            return [[("✓ ", "ok"), ("Nothing is missing or unreadable", "muted")]] * is_known
        self._top = clamp(self._top, self._cursor - height + 1, self._cursor)
        while True:
            drawn = list(self._lines_from(self._top, width, height + 1))
            if self._top == self._cursor or len(drawn) <= height or drawn[height][0] > self._cursor:
                break
            self._top += 1
        self._drawn = [index for index, _, _ in drawn[:height]]
        return [
            with_role(fit(line, width), "cursor") if focused and is_body and index == self._cursor else line
            for index, line, is_body in drawn[:height]
        ]

    def extent(self) -> tuple[float, float] | None:
        return share(self._top, len(set(self._drawn)), len(self.entries))

    def move(self, steps: int) -> None:
        self._cursor = clamp(self._cursor + steps, 0, len(self.entries) - 1)

    def page(self, direction: int) -> None:
        self.move(direction * max(len(set(self._drawn)) - 1, 1))

    def click(self, x: int, y: int) -> bool:
        if y < len(self._drawn):
            self._cursor = self._drawn[y]
        return y < len(self._drawn)

    def _lines_from(self, top: int, width: int, most: int) -> Iterator[tuple[int, Line, bool]]:
        count, group = 0, None
        for index, entry in enumerate(self.entries[top : top + most], top):
            if count >= most:
                return
            if entry.group is not group:
                group, count = entry.group, count + 1
                yield index, [(group.title, f"{group.role} bold"), (f"  {group.size:,}", "muted")], False
            place = "" if entry.line is None else f"line {entry.line}"
            if self._names_files and entry.file:
                place = f"{clip(entry.file.rpartition('/')[2], width // 4)}:{entry.line}"
            *lines, last = ["  " + text for text in wrap(entry.message, width - 2)]
            if cells(last) + 2 + cells(place) > width and place:
                lines, last = [*lines, last], ""
            yield from ((index, [(text, "")], True) for text in lines)
            yield index, spread([(last, "")], [(place, "faint")], width), True
            count += len(lines) + 1

    def _list(self, feed: Feed, run: RunView | None, settled: bool) -> Job[Listed]:
        traces = [run.trace] if run else []
        listed = Listed([], [])
        if run and self._contract:
            from tracetui.contracts.judge import judge

            verdict = yield from judge(self._contract, feed.forest, run.trace, settled=run.is_settled)
            _add_verdict(listed, verdict)
        findings = yield from find_diagnostics(feed.loader, traces, settled=settled)
        if run and (unattached := run.trace.unattached_count):
            listed.counts.append([(f"Unattached {unattached:,}", "warning" if run.is_settled else "muted")])
        _add_findings(listed, findings)
        return listed


def _add_verdict(listed: Listed, verdict: "Verdict") -> None:
    broken = [violation for violation in verdict.violations if not violation.pending]
    pending = [violation for violation in verdict.violations if violation.pending]
    # What the integrity rules wait for is listed as in progress already.
    lacking = [violation for violation in pending if not violation.rule.startswith("integrity.")]
    for title, violations, role in ((_BROKEN, broken, "error"), ("contract pending", lacking, "open")):
        group = Group(title, len(violations), role)
        listed.entries.extend(
            Entry(group, found.message, found.span_id, found.file, found.line)
            for found in violations[:KEPT_PER_CODE]
        )
    if broken:
        listed.counts.append([(f"Contract ✗ {len(broken):,}", "error")])
    else:
        listed.counts.append([("Contract pending", "open") if pending else ("Contract ✓", "ok")])


def _add_findings(listed: Listed, findings: LiveDiagnostics) -> None:
    def add(diagnostics: Diagnostics, titles: dict[Code, str], role: str) -> None:
        groups = {
            code: Group(titles.get(code, code), size, role) for code, size in diagnostics.counts.items()
        }
        listed.entries.extend(
            Entry(groups[found.code], found.message, found.span_id, found.file, found.line)
            for found in diagnostics.in_order()
        )

    add(findings.faults, {}, "warning")
    add(findings.waiting, _WAITING, "open")
    if faults := findings.faults.counts.total():
        listed.counts.append([(f"Diagnostics {faults:,}", "warning")])
    if waiting := findings.waiting.counts.total():
        listed.counts.append([(f"In progress {waiting:,}", "open")])
