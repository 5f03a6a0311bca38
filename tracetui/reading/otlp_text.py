"""OTLP that the typed route has left where it is. It becomes events once someone looks at it."""

from typing import NamedTuple

import msgspec

from tracetui.formats.events import SpanRecord
from tracetui.formats.json_text import decode, nests_too_deep
from tracetui.formats.spans import otlp, otlp_typed
from tracetui.formats.values import as_dict
from tracetui.sources.spool import Spool


class OtlpText(NamedTuple):
    around: tuple[bytes, bytes] | None
    """The text before and after a part of a document. None for whole requests, one a line."""
    spool: Spool | None
    """Where its events are to be kept, if not in memory."""

    def events(self, data: bytes) -> list[SpanRecord]:
        return [event for text in self._requests(data) for event in otlp_typed.read(text)]

    def as_events(self, data: bytes) -> bytes:
        """One a line, with all their metadata."""
        lines = []
        for text in self._requests(data):
            for event in otlp.read(as_dict(decode(text))):
                line = msgspec.json.encode(event)
                # Typed decoding has checked the depth of everything but the resource and the links.
                if isinstance(event, SpanRecord) and nests_too_deep(line):
                    line = msgspec.json.encode(msgspec.structs.replace(event, otel=None))
                lines.append(line)
        return b"\n".join(lines)

    def _requests(self, data: bytes) -> list[bytes]:
        return [data.join(self.around)] if self.around else data.removesuffix(b"\n").split(b"\n")
