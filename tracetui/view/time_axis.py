"""The stretch of time that the timeline shows."""

import math
from collections.abc import Iterator

from tracetui.view import units

# Times are exact to the microsecond, so there is nothing to see in less than ten of them.
_NARROWEST_MS = 0.01
_CELLS_PER_TICK = 10
_CLOCK_STEPS_MS = [
    1000 * seconds for seconds in (15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400)
]


class TimeAxis:
    def __init__(self) -> None:
        self.origin = 0.0
        """The run's start, from which ticks are counted."""
        self._extent = (0.0, 1.0)
        self._window: tuple[float, float] | None = None

    @property
    def window(self) -> tuple[float, float]:
        return self._window or self._extent

    @property
    def magnification(self) -> float:
        return (self._extent[1] - self._extent[0]) / (self.window[1] - self.window[0])

    def cover(self, start: float, end: float) -> None:
        """Set the run's extent, which the window follows until it is zoomed."""
        self.origin = start if math.isfinite(start) else 0.0
        self._extent = _at_least_narrowest(self.origin, end if end > self.origin else self.origin + 1)

    def fit(self, start: float, end: float) -> None:
        margin = (end - start) * 0.04 or 0.5
        self._window = _at_least_narrowest(start - margin, end + margin)

    def fit_run(self) -> None:
        self._window = None

    def zoom(self, factor: float, around: float | None) -> None:
        """`around` keeps its place on the screen if it is on it."""
        start, end = self.window
        pivot = around if around is not None and start <= around <= end else (start + end) / 2
        self._move_to(pivot - (pivot - start) / factor, (end - start) / factor)

    def pan(self, share: float) -> None:
        start, end = self.window
        self._move_to(start + (end - start) * share, end - start)

    def cell(self, at_ms: float, width: int) -> float:
        start, end = self.window
        return (at_ms - start) / (end - start) * width

    def ticks(self, width: int) -> Iterator[tuple[int, str]]:
        start, end = self.window
        step = _round_step((end - start) * _CELLS_PER_TICK / max(width, 1))
        first = math.ceil((start - self.origin) / step)
        for index in range(first, first + width):
            cell = int(self.cell(self.origin + index * step, width) + 1e-6)
            if cell >= width:
                return
            yield max(cell, 0), _label(index * step, step)

    def _move_to(self, start: float, length: float) -> None:
        earliest, latest = self._extent
        if length >= latest - earliest:
            self._window = None
        else:
            start = min(max(start, earliest), latest - length)
            self._window = _at_least_narrowest(start, start + length)


def _at_least_narrowest(start: float, end: float) -> tuple[float, float]:
    return start, max(end, start + max(_NARROWEST_MS, 8 * math.ulp(start)))


def _round_step(at_least_ms: float) -> float:
    if 10_000 < at_least_ms <= _CLOCK_STEPS_MS[-1]:
        return next(step for step in _CLOCK_STEPS_MS if step >= at_least_ms)
    unit = _CLOCK_STEPS_MS[-1] if at_least_ms > 10_000 else 1
    power = 10.0 ** math.floor(math.log10(at_least_ms / unit)) * unit
    return next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor >= at_least_ms)


def _label(offset_ms: float, step: float) -> str:
    """With as many digits as tell one tick from the next."""
    if not offset_ms:
        return "0"
    if step >= 15_000 and abs(offset_ms) < 3_600_000 * (
        1 if step < 60_000 else 24 if step < 3_600_000 else math.inf
    ):
        return units.duration(offset_ms).removesuffix(" 00s").removesuffix(" 00m").replace(".0s", "s")
    size, unit = (1000, "s") if abs(offset_ms) >= 1000 else (1, "ms")
    digits = max(-math.floor(math.log10(step / size) + 1e-9), 0)
    return f"{offset_ms / size:.{digits}f}{unit}"
