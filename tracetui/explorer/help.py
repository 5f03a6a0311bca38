"""The page that `?` shows."""

import re
from collections.abc import Iterator
from itertools import zip_longest

from tracetui.explorer.pager import Pager
from tracetui.explorer.work import Work
from tracetui.view.text import Line, fit, pad
from tracetui.view.timeline import FIRST_OUTPUT, OPEN_TEXTURE, POINT
from tracetui.view.tree_rows import GLYPHS

_COLUMN_CELLS = 48
_KEY_CELLS = 13
_SPELLINGS = {"up": "↑", "down": "↓", "left": "←", "right": "→", "escape": "esc", "ctrl+q": "", "=": ""}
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
    (GLYPHS["open"], "open", "open: no end has been read"),
    (GLYPHS["cancelled"], "cancelled", "cancelled"),
    (GLYPHS["unknown"], "unknown", "ended with no known outcome"),
    ("↻ 2/3", "accent", "attempt 2 of 3"),
    ("[+5 ✗1]", "muted", "folded: 5 hidden, 1 failed"),
    ("━━━ ███", "tool", "a parent; a leaf or a fold"),
    (OPEN_TEXTURE * 3 + "▸", "open", "has lasted at least this long"),
    (f"{FIRST_OUTPUT}  {POINT}", "", "first output; a lone time"),
]


class HelpPage(Pager):
    def __init__(self, work: Work, sections: dict[str, list[tuple[str, str]]]) -> None:
        blocks = [_block(title, list(_key_rows(keys))) for title, keys in sections.items()]
        blocks[-1].insert(-3, _row("ctrl+p", "accent", "command palette"))
        blocks.append(_block("Queries", [_row(text, "accent", means) for text, means in _QUERIES]))
        blocks.append(_block("Marks", [_row(*mark) for mark in _MARKS]))
        super().__init__(work, [("Help", "")], lambda width: _in_columns(blocks, width))


def spelled(names: str) -> str:
    return " ".join(filter(None, (_SPELLINGS.get(name, name) for name in names.split())))


def _key_rows(keys: list[tuple[str, str]]) -> Iterator[Line]:
    for names, does in keys:
        if names == "1":
            yield _row("1 … 9", "accent", "fold to that depth")
        elif not re.fullmatch("[2-9]", names):
            yield _row(spelled(names), "accent", does)


def _row(sign: str, role: str, meaning: str) -> Line:
    return [(" ", ""), (sign, role), (pad("", _KEY_CELLS + 1 - len(sign)), ""), (meaning, "")]


def _block(title: str, rows: list[Line]) -> list[Line]:
    return [[(" " + title, "muted bold")], *rows, []]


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
