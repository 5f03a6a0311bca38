"""The page that `?` shows."""

from collections.abc import Iterator
from itertools import zip_longest

from tracetui.tui import keys
from tracetui.tui.widgets.text_pane import TextPane
from tracetui.view.palette import GLYPHS
from tracetui.view.text import Line, fit, pad
from tracetui.view.timeline_cells import FIRST_OUTPUT, POINT

_COLUMN_CELLS = 48
_KEY_CELLS = 13
_QUERIES = [
    ("timeout", "in names, ids, errors, metadata"),
    ('"rate limit"', "a phrase"),
    ("kind:tool", "also name: and model:"),
    ("status:error", "or ok, open, cancelled, unknown"),
    ("dur>500ms", "also tokens>2k"),
    ("city=Oslo", "a metadata key and its value"),
]
_MARKS = [
    (GLYPHS["ok"], "ok", "ok"),
    (GLYPHS["error"], "error", "failed"),
    (GLYPHS["recovered"], "recovered", "failed, and recovered later"),
    (GLYPHS["degraded"], "degraded", "finished, with failures left"),
    (GLYPHS["running"], "running", "running"),
    (GLYPHS["open"], "open", "open: no end has been read"),
    (GLYPHS["dead"], "dead", "open, and its producer is dead"),
    (GLYPHS["cancelled"], "cancelled", "cancelled"),
    (GLYPHS["unknown"], "unknown", "ended with no known outcome"),
    ("↻ 2/3", "accent", "attempt 2 of 3"),
    ("⟳ 3/25", "warning", "repeat 3 of a loop of 25"),
    ("▲ context", "warning", "the context jumped here"),
    ("[+5 ✗1]", "muted", "folded: 5 hidden, 1 failed"),
    ("━━━ ███", "tool", "a parent; a leaf or a fold"),
    ("██···▹", "open", "quiet since the last event"),
    (f"{FIRST_OUTPUT}  {POINT}", "", "first output; a lone time"),
]


class HelpPage(TextPane):
    def open(self) -> None:
        super().open()
        sections = {**keys.SECTIONS, "Move": keys.MOVE + keys.FOLD, "Messages": [*keys.READ, keys.RAW]}
        rows = {
            title: [_row(keys.listed(key), "accent", key.tooltip) for key in bound if key.tooltip]
            for title, bound in sections.items()
        }
        rows["Queries"] = [_row(text, "accent", means) for text, means in _QUERIES]
        rows["Marks"] = [_row(*mark) for mark in _MARKS]
        blocks = [[[(" " + title, "muted bold")], *lines, []] for title, lines in rows.items()]
        self.show("Help", lambda width: _in_columns(blocks, width))


def _row(sign: str, role: str, meaning: str) -> Line:
    return [(" ", ""), (sign, role), (pad("", _KEY_CELLS + 1 - len(sign)), ""), (meaning, "")]


def _in_columns(blocks: list[list[Line]], width: int) -> Iterator[Line]:
    count = min(max(width // _COLUMN_CELLS, 1), 3)
    height = sum(map(len, blocks)) / count
    columns: list[list[Line]] = [[]]
    for block in blocks:
        if len(columns) < count and len(columns[-1]) + len(block) / 2 > height:
            columns.append([])
        columns[-1] += block
    for cells in zip_longest(*columns):
        yield [piece for cell in cells for piece in fit(cell or [], width // count)]
