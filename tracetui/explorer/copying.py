"""A span or its subtree as text for the clipboard."""

from itertools import islice

import msgspec

from tracetui.analysis.json_report import span_report
from tracetui.analysis.trace_analysis import TraceAnalysis
from tracetui.explorer.explorer import Explorer
from tracetui.explorer.run import RunView
from tracetui.explorer.work import ERRAND
from tracetui.jobs import Job, gather
from tracetui.model.trace import walk
from tracetui.view import units
from tracetui.view.cursor import Row
from tracetui.view.text import UNSAFE, plain
from tracetui.view.visible_spans import VisibleSpans

# Terminals drop a longer clipboard sequence without a word, or stall on it.
_MOST_BYTES = 1_000_000
_MOST_ROWS = 2000
_WIDTH = 120


def copy_span(explorer: Explorer) -> None:
    def copy(run: RunView, analysis: TraceAnalysis) -> None:
        data = msgspec.json.encode(span_report(run.forest, run.trace, analysis, run.path.value, run.span))
        if len(data) > _MOST_BYTES:
            size = units.size(len(data))
            explorer.say(f"{size} is too much for a terminal to copy; use show --json", "warning")
            return
        text = UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", data.decode())
        explorer.clipboard = msgspec.json.format(text)
        explorer.say("Copied the span as JSON", "ok")

    explorer.when_answered(copy)


def copy_subtree(explorer: Explorer) -> None:
    def lay_out(run: RunView) -> Job[list[str]]:
        renderer = run.renderer(_WIDTH, VisibleSpans(run.trace))
        rows = [Row(span, depth) for span, depth in islice(walk([run.span]), _MOST_ROWS + 1)]
        return gather(rows, lambda some: [plain(renderer.line(row)) for row in some], 10)

    def copy(lines: list[str]) -> None:
        explorer.clipboard = "\n".join(lines[:_MOST_ROWS]) + "\n"
        if len(lines) > _MOST_ROWS:
            explorer.say(f"Copied the first {_MOST_ROWS:,} spans; `tracetui show` prints all", "warning")
        else:
            explorer.say(f"Copied {units.counted(len(lines), 'span')} as text", "ok")

    explorer.when_answered(lambda run, _: explorer.work.start(ERRAND, lay_out(run), copy, "Copying"))
