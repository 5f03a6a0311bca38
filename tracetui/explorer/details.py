"""The details of the span under the cursor."""

from functools import partial

from tracetui.explorer.pager import Pager
from tracetui.explorer.run import RunView
from tracetui.explorer.work import Work
from tracetui.model.content import Content, content_of, places_of
from tracetui.model.span import Span
from tracetui.view.details import Details, title_of


class DetailsPane(Pager):
    hints = (("↑↓", "scroll"), ("enter", "in full"), ("tab", "next pane"), ("esc", "back"))

    def __init__(self, work: Work) -> None:
        super().__init__(work, [])
        self._span: Span | None = None
        self._content = Content({}, [])
        self._records = 0
        self._basis: object = None

    def keep(self, run: RunView | None) -> None:
        if run is None:
            self._span, self.heading = None, []
            self.show(lambda _: ())
            return
        span, records = run.span, len(places_of(run.forest, run.trace, run.span))
        if span is not self._span or records != self._records:
            self._content = content_of(run.forest, run.trace, span)
            self.top *= span is self._span
            self._span, self._records, self._basis = span, records, None
        openness = (run.until_ms, run.is_settled) if span.status == "open" else None
        basis = run.analysis.basis, run.answers is None, run.path.basis, run.axis.origin, openness
        if basis != self._basis:
            self._basis, self.heading = basis, [(title_of(span), "")]
            self.show(partial(self._details(run).lines, full=False))

    def in_full(self, run: RunView) -> Pager:
        self.keep(run)
        return Pager(self.work, self.heading, partial(self._details(run).lines, full=True))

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
