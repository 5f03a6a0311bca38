"""The details of the span under the cursor, in their pane or as a page."""

import time
from functools import partial

from tracetui.explorer.pager import Pager
from tracetui.explorer.run import RunView
from tracetui.explorer.work import Derived, Work
from tracetui.jobs import Job
from tracetui.model.content import Content, content_of, record_refs
from tracetui.model.span import Span
from tracetui.view.details import Details, title_of

_PANE_HINTS = (("↑↓", "scroll"), ("enter", "in full"), ("esc", "back"), ("tab", "next pane"))
_PAGE_HINTS = (("esc", "back"), ("←→", "other spans"), ("/", "search"), ("n", "next match"), ("y", "copy"))
# Records beyond either of these take longer to read than a key may, so a passing cursor leaves them be.
_HEAVY_BYTES = 2_000_000
_HEAVY_RECORDS = 2000
_DWELL_SECONDS = 0.1


class DetailsPane(Pager):
    def __init__(self, work: Work, *, full: bool = False) -> None:
        super().__init__(work, [])
        self.hints = _PAGE_HINTS if full else _PANE_HINTS
        self._full = full
        self._run: RunView | None = None
        self._span: Span | None = None
        self._content: Derived[Content] = Derived(work)
        self._shown: Content | None = None
        self._basis: object = None

    def keep(self, run: RunView) -> None:
        span, self._run = run.span, run
        if span is not self._span:
            self._span, self.top = span, 0
            self._content.clear()
            self.search(self.query)
        moments = run.forest.moments.get(run.trace.id, {}).get(span.id, ())
        self._content.keep((span.ref, span.end_records, len(moments)), lambda: _read(run), "Reading")
        if self._content.value is not self._shown:
            self._shown, self._basis = self._content.value, None
        # A page may be scrolled far down, and laying it out again for each new measure would be slow.
        if self._full and self._basis and (self.top or self in self.work.tasks):
            return
        openness = (run.until_ms, run.is_settled) if span.status == "open" else None
        basis = (
            span.number,
            run.latest.basis,
            run.analysis is None,
            run.path.basis,
            run.axis.origin,
            openness,
        )
        if basis != self._basis:
            self._basis, self.heading = basis, [(title_of(span), "")]
            self.show(partial(self._details(run).lines, full=self._full))

    def close(self) -> None:
        super().close()
        self._content.pause()

    def press(self, key: str) -> bool:
        steps = {"left": -1, "h": -1, "right": 1, "l": 1}
        if self._run and key in steps:
            self._run.move(steps[key])
        return key in steps

    def _details(self, run: RunView) -> Details:
        return Details(
            run.forest,
            run.trace,
            run.analysis,
            run.path.value,
            run.span,
            self._shown or Content({}, []),
            run.axis.origin,
            run.until_ms,
            run.is_settled,
        )


def _read(run: RunView) -> Job[Content]:
    span, until = run.span, time.monotonic() + _DWELL_SECONDS
    places = record_refs(run.forest, run.trace, span)
    is_heavy = len(places) > _HEAVY_RECORDS or any(place.records.size > _HEAVY_BYTES for place in places)
    while is_heavy and time.monotonic() < until:
        yield 0
    return content_of(run.forest, run.trace, span)
