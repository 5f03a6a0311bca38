"""Replies of an API that come a page at a time, and whether the last page is among the inputs."""

from typing import Any

from tracetui.formats.events import Unreadable
from tracetui.formats.values import as_dict, number

_NEXT_KEYS = ("next_cursor", "nextCursor", "next_page_token", "nextPageToken", "has_more", "hasMore")


class Pages:
    """Shared by all inputs, since each page may be a file of its own."""

    def __init__(self) -> None:
        self._promises: dict[str, int] = {}
        self._last_pages: set[str] = set()
        self._numbers: dict[tuple[float, float | None], set[float]] = {}
        self._numbered: dict[tuple[float, float | None], tuple[str, int]] = {}

    def note(self, reply: dict[str, Any], source: str, line: int) -> None:
        meta = as_dict(reply.get("meta"))
        page, pages = number(meta.get("page")), number(meta.get("totalPages"))
        if page is not None and pages is not None:
            query = pages, number(meta.get("totalItems"))
            self._numbered[query] = source, line
            self._numbers.setdefault(query, set()).update([page] if page <= pages else ())
        elif (
            meta.get("cursor") or as_dict(reply.get("cursors")).get("next") or any(map(reply.get, _NEXT_KEYS))
        ):
            self._promises[source] = line
            self._last_pages.discard(source)
        elif source in self._promises or not reply.keys().isdisjoint(
            ("meta", "cursors", "items", *_NEXT_KEYS)
        ):
            self._promises.pop(source, None)
            self._last_pages.add(source)

    def missing(self) -> tuple[str, int, Unreadable] | None:
        """The source and line of a reply that lacks a page."""
        for query, (source, line) in self._numbered.items():
            if (have := len(self._numbers[query])) < query[0]:
                message = f"The reply in {source} has {query[0]:,.0f} pages, and the input holds {have:,}."
                return source, line, Unreadable(message, is_partial=True)
        for source, line in self._promises.items() if not self._last_pages else ():
            message = f"The reply in {source} says that another page follows, and none does."
            return source, line, Unreadable(message, is_partial=True)
        return None
