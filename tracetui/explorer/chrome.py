"""The lines above and below the panes: where the data stands, the headline, and the footer."""

import time

from tracetui.analysis.headline import headline
from tracetui.analysis.trace_analysis import TraceAnalysis
from tracetui.explorer.explorer import Explorer
from tracetui.explorer.run import RunView
from tracetui.model.diagnostics import clip_id
from tracetui.view import units
from tracetui.view.run_header import headline_line, totals
from tracetui.view.text import Line, cells, clean, clip, joined, spread, width_of, with_role

_GAP = ("  ", "")
# The most useful first: on a narrow screen they are dropped from the end.
_TREE_HINTS = (
    ("e", "error"),
    ("r", "retry"),
    ("o", "open span"),
    ("s", "stats"),
    ("enter", "details"),
    ("t", "runs"),
    ("/", "search"),
    ("c", "critical path"),
    ("z", "zoom"),
    ("space", "fold"),
    ("d", "diagnostics"),
)
_MINOR_KEYS = ("c", "z", "space", "d")
_MATCH_HINTS = (("n", "next match"), ("F", "filter"), ("esc", "clear"))
_PAGER_HINTS = (("↑↓", "scroll"), ("esc", "back"), ("/", "search"))
_LAST_HINTS = (("?", "help"), ("q", "quit"))
_METER_CELLS = 10
# Any sooner and the words would flicker between events.
_SILENCE_SECONDS = 2


def top_line(explorer: Explorer, width: int) -> Line:
    feed, run = explorer.feed, explorer.run
    names = ["stdin" if name == "-" else name.rstrip("/").rpartition("/")[2] or name for name in feed.names]
    source = clip(explorer.title or names[0], max(width // 4, 12))
    others = f" +{len(names) - 1}" if names[1:] else ""
    left: list[Line] = [[(" " + source, "accent bold"), (others, "accent")], _state(explorer)]
    right: list[Line] = []
    if run:
        if (count := len(feed.forest.traces)) > 1:
            left.append([("run ", "muted"), (f"{run.index + 1:,}", ""), (f"/{count:,}", "muted")])
        left.append([(clip(run.trace.name, max(width // 4, 12)), "bold")])
        if explorer.marked is run.trace:
            left.append([("marked", "critical")])
        right = totals(run.trace, run.analysis, run.until_ms)
        left.append([(clean(clip_id(run.trace.id)), "faint")])
        if width_of(joined(left + right, _GAP)) + 3 > width:
            left.pop()
    while len(right) > 1 and width_of(joined(left + right, _GAP)) + 2 > width:
        right.pop()
    return with_role(spread(joined(left, _GAP), [*joined(right, _GAP), (" ", "")], width), "bar")


class Headline:
    """Remembers its facts, because finding out why a span failed reads the file."""

    def __init__(self) -> None:
        self._analysis: TraceAnalysis | None = None
        self._facts: Line = []

    def line(self, explorer: Explorer, width: int) -> Line:
        run, feed = explorer.run, explorer.feed
        analysis = run.analysis if run else None
        if analysis is not self._analysis:
            self._analysis = analysis
            self._facts = headline_line(headline(run.forest, run.trace, analysis)) if run and analysis else []
        clauses = self._facts
        if feed.trouble and run:
            clauses = [(clean(feed.trouble), "error")]
        elif run and not clauses:
            clauses = [("Still reading…" if feed.is_loading else "Analysing…", "faint")]
        elif clauses and (violation := explorer.panel.first_violation):
            others = [("   ", ""), *clauses] if clauses[0][1] != "ok" else []
            clauses = [(f"✗ Contract: {clip(violation, width // 2 if others else width)}", "error"), *others]
        silence = _silence(run) if run else []
        if width_of(silence) + min(width_of(clauses), 50) + 4 > width:
            silence = []
        return with_role(spread([(" ", ""), *clauses], silence, width), "bar")


def footer(explorer: Explorer, width: int) -> tuple[Line, dict[range, str]]:
    """The line, and the key that a click on each stretch of it stands for."""
    task = explorer.work.awaited()
    status: Line = [*explorer.notice, (" ", "")] if explorer.notice else []
    if task:
        status = [(task.label + " ", "accent"), *_meter(task.progress), ("  esc cancels ", "muted")]
    if explorer.is_asking_to_quit:
        question = [(" The command is still running. Stop it and quit?  ", "warning bold")]
        return with_role(spread(question + _hint("y", "yes") + _hint("n", "no"), [], width), "bar"), {}
    if explorer.prompt:
        count = explorer.run.match_count() if explorer.run and explorer.page is None else []
        return with_role(explorer.prompt.line(width, status or [*count, (" ", "")]), "bar"), {}
    hints = _hints_that_fit(explorer, width - width_of(status))
    line: Line = [(" ", "")]
    spots = {}
    for key, does in hints:
        spots[range(width_of(line), width_of(line) + cells(key + does) + 1)] = key.replace("esc", "escape")
        line += _hint(key, does)
    return with_role(spread([*line[:-1], (line[-1][0].rstrip(), line[-1][1])], status, width), "bar"), spots


def _hints_that_fit(explorer: Explorer, width: int) -> list[tuple[str, str]]:
    focus, run = explorer.focus, explorer.run
    hints = [] if focus is None else list(focus.hints or _PAGER_HINTS)
    idle: list[str] = []
    if run and focus is run:
        hints = [*_MATCH_HINTS * bool(explorer.lens.query), *_TREE_HINTS]
        lead_somewhere = {
            "t": len(run.forest.traces) > 1,
            "o": run.trace.open_count,
            "r": not run.analysis or run.analysis.attempts,
            "e": run.trace.failures,
        }
        idle = [key for key, leads in lead_somewhere.items() if not leads]
    # From the end, but the keys that lead nowhere in this run before the few that always matter.
    spare = sorted(hints, key=lambda hint: (hint[0] in _MINOR_KEYS, hint[0] in idle))[::-1]
    hints += _LAST_HINTS
    for hint in (*spare, *_LAST_HINTS):
        if sum(width_of(_hint(*each)) for each in hints) > width:
            hints.remove(hint)
    return hints


def _hint(key: str, does: str) -> Line:
    return [(key, "accent bold"), (f" {does}  ", "muted")]


def _state(explorer: Explorer) -> Line:
    feed = explorer.feed
    if feed.is_loading:
        progress = feed.loader.progress()
        return [("loading ", "accent"), *(_meter(progress) if progress is not None else [])]
    if not feed.forest.traces:
        return [("○ waiting", "muted")]
    if feed.is_finished:
        return [("■ read to the end", "muted")]
    if not feed.is_there:
        return [("○ file is gone", "warning")]
    if feed.is_quiet and not explorer.is_producer_alive:
        return [("○ following", "muted")]
    return [("● ", "ok"), ("following", "muted")]


def _meter(progress: float) -> Line:
    done = round(min(progress, 1) * _METER_CELLS)
    return [("━" * done, "accent"), ("─" * (_METER_CELLS - done), "faint"), (f" {progress:4.0%}", "muted")]


def _silence(run: RunView) -> Line:
    """Silence does not prove a crash, so it is only stated."""
    seconds = time.time() - run.forest.latest_ms(run.trace) / 1000
    if not run.trace.open_count or run.trace.id in run.forest.terminations:
        return []
    return [(f"  last event {units.ago(seconds)} ", "muted")] if _SILENCE_SECONDS <= seconds < 1e9 else []
