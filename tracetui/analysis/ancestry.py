"""Questions about a span's ancestors that stay cheap on a chain a million deep."""

from collections.abc import Callable

from tracetui.model.span import Span


class Nearest:
    """Finds the nearest ancestor that passes a test, climbing past each span at most once."""

    def __init__(self, test: Callable[[Span], bool]) -> None:
        self._test = test
        self._at_or_above: dict[Span, Span | None] = {}

    def above(self, span: Span) -> Span | None:
        known = self._at_or_above
        ancestor = span.parent
        climbed = []
        while ancestor is not None and ancestor not in known and not self._test(ancestor):
            climbed.append(ancestor)
            ancestor = ancestor.parent
        found = None if ancestor is None else known.get(ancestor, ancestor)
        for passed in climbed:
            known[passed] = found
        return found
