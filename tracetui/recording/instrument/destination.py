"""The file that the hooks in this process write to. Hooks stay for good, and write nothing without one."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from tracetui.recording.writer import FilePath, Writer

if TYPE_CHECKING:
    from tracetui.openai_agents import FileProcessor
    from tracetui.otel import FileSpanProcessor


class Destination:
    """Each processor is made when it is first needed, since its library may not be installed."""

    def __init__(
        self, path: FilePath | None = None, *, content: bool | None = None, keep: Iterable[str] = ()
    ) -> None:
        # The program may change its folder or its environment before its first span.
        now = Writer(path, content=content, keep=keep)
        self.path = now.path
        self._settings: dict[str, Any] = {"content": now.content, "keep": now.keep}

    @cached_property
    def otel(self) -> "FileSpanProcessor":
        from tracetui.otel import FileSpanProcessor

        return FileSpanProcessor(self.path, **self._settings)

    @cached_property
    def agents_sdk(self) -> "FileProcessor":
        from tracetui.openai_agents import FileProcessor

        return FileProcessor(self.path, **self._settings)


DESTINATIONS: list[Destination] = []
"""The last one counts."""
