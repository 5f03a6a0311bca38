"""Puts the panes in their places, and finds the one under the mouse."""

from typing import NamedTuple

from tracetui.explorer import actions, chrome, keys
from tracetui.explorer.explorer import Explorer
from tracetui.explorer.pane import Pane, clamp
from tracetui.view.text import Line, clean, fit, joined, width_of, with_role, wrap

_SMALLEST = (40, 8)
# A lower pane needs this much; where two do not fit, they share one place.
_PANE_CELLS = 50
_WHEEL_STEPS = 3
_TOP = 2


class Area(NamedTuple):
    x: int
    y: int
    width: int
    height: int


class Screen:
    def __init__(self, explorer: Explorer) -> None:
        self._explorer = explorer
        self._headline = chrome.Headline()
        self._size = _SMALLEST
        self._body: list[Line] = []
        self._areas: dict[Pane, Area] = {}
        self._footer_spots: dict[range, str] = {}

    def lines(self, width: int, height: int, *, panes_changed: bool = True) -> list[Line]:
        """One for each row of a terminal of that size, and at least as wide."""
        explorer, size = self._explorer, (max(width, _SMALLEST[0]), max(height, _SMALLEST[1]))
        if panes_changed or size != self._size or not self._body:
            self._size, self._areas = size, {}
            self._body = self._panes(size[0], size[1] - _TOP - 1)
        footer, self._footer_spots = chrome.footer(explorer, size[0])
        top = [chrome.top_line(explorer, size[0]), self._headline.line(explorer, size[0])]
        return [*top, *self._body, footer][:height]

    def click(self, x: int, y: int, *, double: bool = False) -> None:
        if y == self._size[1] - 1:
            for key in [key for spot, key in self._footer_spots.items() if x in spot]:
                keys.press(self._explorer, key)
        elif found := self._pane_at(x, y):
            pane, area = found

            def act(explorer: Explorer) -> None:
                if explorer.prompt:
                    explorer.prompt.press("escape")
                    explorer.prompt = None
                if explorer.page is None:
                    explorer.lower_focus = pane if pane in explorer.lower_panes else None
                is_inside = x >= area.x and area.y <= y < area.y + area.height
                if pane is explorer.focus and is_inside and pane.click(x - area.x, y - area.y) and double:
                    actions.enter(explorer)

            keys.perform(self._explorer, act)

    def wheel(self, x: int, y: int, direction: int, *, zoom: bool = False) -> None:
        if zoom and not self._explorer.prompt:
            keys.press(self._explorer, "-" if direction > 0 else "+")
        elif found := self._pane_at(x, y):

            def act(explorer: Explorer) -> None:
                if found[0] in (explorer.page, explorer.run, *explorer.lower_panes):
                    found[0].scroll(direction * _WHEEL_STEPS)

            keys.perform(self._explorer, act)

    def _pane_at(self, x: int, y: int) -> tuple[Pane, Area] | None:
        """A frame counts as part of its pane."""
        for pane, area in reversed(self._areas.items()):
            if area.x - 2 <= x < area.x + area.width + 2 and area.y - 1 <= y <= area.y + area.height:
                return pane, area
        return None

    def _panes(self, width: int, height: int) -> list[Line]:
        explorer = self._explorer
        if explorer.page is not None:
            return self._framed(explorer.page, Area(0, _TOP, width, height), [])
        panes = explorer.lower_panes
        has_lower = panes and (height >= 12 or explorer.lower_focus)
        lower_height = min(clamp(round(height * 0.36), 6, 20), height) if has_lower else 0
        upper = self._upper(width, height - lower_height)
        return (
            upper + self._lower(panes, Area(0, _TOP + len(upper), width, lower_height))
            if has_lower
            else upper
        )

    def _upper(self, width: int, height: int) -> list[Line]:
        run = self._explorer.run
        if not run:
            message = [[(text, role)] for said, role in self._why_empty() for text in wrap(said, width - 8)]
            centred = [[(" " * ((width - width_of(line)) // 2), ""), *line] for line in message]
            return _filled([[]] * ((height - len(message)) // 2) + centred, width, height)
        self._areas[run] = Area(0, _TOP, width - 1, height)
        lines = _filled(run.lines(width - 1, height, self._explorer.focus is run), width - 1, height)
        edge = [(" ", ""), *_scroll_bar(run, run.height, (" ", "")), (" ", "")]
        return [[*line, piece] for line, piece in zip(lines, edge, strict=False)]

    def _lower(self, panes: list[Pane], place: Area) -> list[Line]:
        explorer = self._explorer
        shown = [pane for pane in panes if pane is not explorer.panel or explorer.panel.has_had_entries]
        shown = shown[: max(place.width // _PANE_CELLS, 1)]
        if explorer.lower_focus and explorer.lower_focus not in shown:
            shown = [*shown[: max(place.width // _PANE_CELLS, 1) - 1], explorer.lower_focus]
        notes: list[Line] = []
        if explorer.panel not in shown and explorer.panel.counts:
            notes.append([("d ", "accent bold"), *explorer.panel.counts])
        if explorer.output and explorer.output not in shown:
            notes.append([("tab ", "accent bold"), *explorer.output.gist()])
        note = joined(notes, ("   ", ""))
        # The first pane gets half as much again as each other one.
        other = place.width * 2 // (2 * len(shown) + 1)
        widths = [place.width - other * (len(shown) - 1), *[other] * (len(shown) - 1)]
        frames = [
            self._framed(
                pane, place._replace(x=sum(widths[:at]), width=widths[at]), note * (pane is shown[-1])
            )
            for at, pane in enumerate(shown)
        ]
        return [[piece for line in row for piece in line] for row in zip(*frames, strict=True)]

    def _framed(self, pane: Pane, place: Area, note: Line) -> list[Line]:
        area = self._areas[pane] = Area(place.x + 2, place.y + 1, place.width - 4, place.height - 2)
        focused = pane is self._explorer.focus
        role = "accent" if focused else "frame"
        lines = _filled(pane.lines(area.width, area.height, focused), area.width, area.height)
        edge = _scroll_bar(pane, area.height, ("│", role))
        return [
            _rule(
                "╭╮", with_role(pane.title(), "bold resting" if focused else "bold"), [], place.width, role
            ),
            *([("│ ", role), *line, (" ", ""), piece] for line, piece in zip(lines, edge, strict=True)),
            _rule("╰╯", [], note, place.width, role),
        ]

    def _why_empty(self) -> list[tuple[str, str]]:
        explorer, feed = self._explorer, self._explorer.feed
        names = clean(", ".join("standard input" if name == "-" else name for name in feed.names))
        if feed.trouble:
            return [(feed.trouble, "error")]
        if feed.is_loading:
            return [(f"Reading {names}", "bold")]
        if explorer.sought_id is not None:
            title = f"Waiting for a run whose id begins with {explorer.sought_id}"
            return [(title, "bold"), ("t lists the runs so far.", "muted")]
        if explorer.output:
            return [("Waiting for the first span", "bold"), (explorer.output.child.title, "muted")]
        if not feed.is_there:
            return [
                (f"Waiting for {names}", "bold"),
                ("Spans show here as soon as they are written.", "muted"),
            ]
        why = feed.loader.why_empty() if feed.bytes_read else "It is empty so far."
        return [(f"Waiting for the first span in {names}", "bold"), (why, "muted")]


def _filled(lines: list[Line], width: int, height: int) -> list[Line]:
    return [fit(line, width) for line in (lines + [[]] * height)[:height]]


def _scroll_bar(pane: Pane, height: int, track: tuple[str, str]) -> Line:
    extent = pane.extent()
    if extent is None:
        return [track] * height
    length = clamp(round((extent[1] - extent[0]) * height), 1, height)
    first = height - length if extent[1] >= 1 else clamp(int(extent[0] * height), 0, height - length)
    return [("┃", "muted") if first <= row < first + length else track for row in range(height)]


def _rule(corners: str, left: Line, right: Line, width: int, role: str) -> Line:
    def label(line: Line) -> Line:
        return [(" ", ""), *fit(line, min(width_of(line), width - 6)), (" ", "")] if line else []

    left, right = label(left), label(right)
    middle = "─" * (width - 4 - width_of(left) - width_of(right))
    return [(corners[0] + "─", role), *left, (middle, role), *right, ("─" + corners[1], role)]
