"""`tracetui.Tracer`.

Importing it loads next to nothing; the encoder and the redaction load with the first `Tracer`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tracetui.recording.tracer.arguments import BY_KEYWORD, argument

if TYPE_CHECKING:
    from collections.abc import Iterable

    from tracetui.recording.tracer.scope import F, SpanScope
    from tracetui.recording.writer import FilePath


class Tracer:
    """Records spans so that a crash leaves evidence: each start is written before the work begins.

    `path` defaults to `$TRACETUI_FILE`, then `run.jsonl`. With `run_id` every span belongs to that run;
    without it each top-level span begins its own. Text that is not known to be safe is stored as its
    length and a hash, unless `keep` names its key or `content` is true.
    """

    def __init__(
        self,
        path: FilePath | None = None,
        *,
        run_id: str | None = None,
        content: bool | None = None,
        keep: Iterable[str] = (),
    ) -> None:
        from tracetui.recording import writer
        from tracetui.recording.tracer import scope, spans

        self._spans = spans.Spans(writer.Writer(path, content=content, keep=keep), run_id)
        self._spans.writer.may_be_diverted = path is None
        self._scope = scope.SpanScope

    @property
    def path(self) -> str:
        return self._spans.writer.path

    def span(self, kind: str = BY_KEYWORD, name: str = BY_KEYWORD, /, **metadata: Any) -> SpanScope:
        """For `with` and `async with`, or to decorate a plain, async or generator function."""
        kind, name = argument(kind, "kind", metadata), argument(name, "name", metadata)
        return self._scope(self._spans, kind, name, metadata)

    def bind(self, function: F) -> F:
        """`function`, running under the span that is current now in whichever thread or process calls it."""
        from tracetui.recording.tracer.scope import bound

        return bound(self._spans, function)

    def environ(self) -> dict[str, str]:
        """A whole environment for a subprocess, whose `Tracer()` continues under the current span."""
        return self._spans.writer.environ(*self._spans.place())
