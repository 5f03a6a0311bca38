"""The details of the span under the cursor, in their pane or as a page."""

from functools import partial

from tracetui.explorer.pager import Pager
from tracetui.explorer.run import RunView
from tracetui.explorer.work import Work
from tracetui.model.content import Content, content_of, places_of
from tracetui.model.span import Span
from tracetui.view.details import Details, title_of

_PANE_HINTS = (("↑↓", "scroll"), ("enter", "in full"), ("esc", "back"), ("tab", "next pane"))
_PAGE_HINTS = (("esc", "back"), ("←→", "other spans"), ("/", "search"), ("n", "next match"), ("y", "copy"))


class DetailsPane(Pager):
    def __init__(self, work: Work, *, full: bool = False) -> None:
        super().__init__(work, [])
        self.hints = _PAGE_HINTS if full else _PANE_HINTS
        self._full = full
        self._run: RunView | None = None
        self._span: Span | None = None
        self._content = Content({}, [])
        self._records: object = None
        self._basis: object = None

    def keep(self, run: RunView) -> None:
        span, records = run.span, places_of(run.forest, run.trace, run.span)
        if span is not self._span or records != self._records:
            self._content = content_of(run.forest, run.trace, span)
            if span is not self._span:
                self.top = 0
                self.search(self.query)
            self._span, self._records, self._basis = span, records, None
        self._run = run
        # A page may be scrolled far down, and laying it out again for each new measure would be slow.
        if self._full and self._basis and (self.top or self in self.work.tasks):
            return
        openness = (run.until_ms, run.is_settled) if span.status == "open" else None
        basis = run.analysis.basis, run.answers is None, run.path.basis, run.axis.origin, openness
        if basis != self._basis:
            self._basis, self.heading = basis, [(title_of(span), "")]
            self.show(partial(self._details(run).lines, full=self._full))

    def press(self, key: str) -> bool:
        steps = {"left": -1, "h": -1, "right": 1, "l": 1}
        if self._run and key in steps:
            self._run.move(steps[key])
        return key in steps

    def _details(self, run: RunView) -> Details:
        return Details(
            run.forest,
            run.trace,
            run.answers,
            run.path.value,
            run.span,
            self._content,
            run.axis.origin,
            run.until_ms,
            run.is_settled,
        )
