"""Arguments that may come by keyword, yet leave that keyword free for metadata when they do not."""

from typing import Any

BY_KEYWORD: Any = object()


def argument(given: Any, keyword: str, metadata: dict[str, Any]) -> Any:
    if given is not BY_KEYWORD:
        return given
    if keyword not in metadata:
        raise TypeError(f"missing required argument: {keyword!r}")
    return metadata.pop(keyword)
