"""Questions about a span's ancestors that stay cheap on a chain a million deep."""

from collections.abc import Callable, Iterable
from typing import Literal

from tracetui.jobs import STEP, Job, finish
from tracetui.model.span import Span


class Nearest:
    """Finds the nearest ancestor that passes a test, climbing past each span at most once."""

    def __init__(self, test: Callable[[Span], bool]) -> None:
        self._test = test
        # By span number, and False where no one has asked. A dictionary would stall as it grew.
        self._at_or_above: list[Span | Literal[False] | None] = []

    def above(self, span: Span) -> Span | None:
        parent, known = span.parent, self._at_or_above
        if parent is None:
            return None
        if parent.number >= len(known) or known[parent.number] is False:
            finish(self.prepare((span,)))
        return known[parent.number] or None

    def prepare(self, spans: Iterable[Span]) -> Job[None]:
        """Climb in steps, so that `above` answers for `spans` at once."""
        known, work = self._at_or_above, 0
        for span in spans:
            ancestor, found, climbed = span.parent, None, []
            while ancestor is not None:
                if ancestor.number >= len(known):
                    known += [False] * (ancestor.number + 64 - len(known))
                if (answer := known[ancestor.number]) is not False:
                    found = answer
                    break
                climbed.append(ancestor)
                if self._test(ancestor):
                    found = ancestor
                    break
                ancestor = ancestor.parent
                if not (work := work + 1) % STEP:
                    yield 0
            while climbed:
                known[climbed.pop().number] = found
                if not (work := work + 1) % STEP:
                    yield 0
            if not (work := work + 1) % STEP:
                yield 0
