"""The details of the span under the cursor: in brief below the tree, and in full as the reader."""

import time
from functools import partial

from tracetui.jobs import Job
from tracetui.model.content import Content, content_of, record_refs
from tracetui.model.span import Span
from tracetui.tui.keys import key
from tracetui.tui.widgets.text_pane import TextPane
from tracetui.view.details import Details, title_of
from tracetui.view.state.explorer_state import ExplorerState
from tracetui.view.state.open_run import OpenRun
from tracetui.view.state.scheduler import Derived

# Records beyond either of these take longer to read than a key may, so a passing cursor leaves them be.
_HEAVY_BYTES = 2_000_000
_HEAVY_RECORDS = 2000
_DWELL_SECONDS = 0.1


class DetailsPane(TextPane):
    BINDINGS = [key("enter", "screen.toggle_page('reader')", footer="in full")]
    needs_run = True
    is_full = False

    def __init__(self, state: ExplorerState, id: str | None = None) -> None:
        super().__init__(state, id)
        self._span: Span | None = None
        self._content: Derived[Content] = Derived(state.scheduler)
        self._shown: Content | None = None
        self._basis: object = None

    def update(self) -> None:
        run, span = self.run, self.run.span
        if not self.is_full:
            self.search_query = self.state.options.query
        if span is not self._span:
            self._span, self.top, self._basis = span, 0, None
            self._content.clear()
            self.search(self.search_query)
            self.screen.selections.pop(self, None)
        events = run.forest.moments.get(run.trace.id, {}).get(span.id, ())
        self._content.keep((span.ref, span.end_records, len(events)), _read(run), "Reading")
        if self._content.value is not self._shown:
            self._shown, self._basis = self._content.value, None
        # The reader may be scrolled far down, and laying it out again for each new measure would be slow.
        if self.is_full and self._basis and (self.top or self in self.state.scheduler.tasks):
            return
        openness = (run.now_ms, run.liveness.state, run.is_settled) if span.status == "open" else None
        basis = (run.analysis, run.findings, run.estimate, run.path, run.axis.origin, openness)
        if basis != self._basis:
            self._basis = basis
            details = Details(run, span, self._shown or Content({}, []))
            self.show(title_of(span), partial(details.lines, full=self.is_full))


class Reader(DetailsPane):
    BINDINGS = [
        key("enter", "screen.back"),
        key("left,h", "step(-1)", footer="other spans", shown_as="←→"),
        key("right,l", "step(1)"),
        key("y", "screen.copy('span')", footer="copy"),
    ]
    is_full = True

    def open(self) -> None:
        self._span = None
        self.search(self.state.options.query)

    def action_step(self, steps: int) -> None:
        self.run.cursor.move(steps)


def _read(run: OpenRun) -> Job[Content]:
    span, until = run.span, time.monotonic() + _DWELL_SECONDS
    refs = record_refs(run.forest, run.trace, span)
    is_heavy = len(refs) > _HEAVY_RECORDS or any(ref.records.size > _HEAVY_BYTES for ref in refs)
    while is_heavy and time.monotonic() < until:
        yield
    return content_of(run.forest, run.trace, span)
