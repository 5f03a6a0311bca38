"""Questions about a span's ancestors that stay cheap on a chain a million deep."""

from collections.abc import Callable
from typing import Literal

from tracetui.model.span import Span


class Nearest:
    """Finds the nearest ancestor that passes a test, climbing past each span at most once."""

    def __init__(self, test: Callable[[Span], bool]) -> None:
        self._test = test
        # By span number, and False where no one has asked. A dictionary would stall as it grew.
        self._at_or_above: list[Span | Literal[False] | None] = []

    def above(self, span: Span) -> Span | None:
        known, ancestor, found, climbed = self._at_or_above, span.parent, None, []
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
        for passed in climbed:
            known[passed.number] = found
        return found
