"""Any encoding that JSON allows, as UTF-8."""

import codecs
import json
import re

# These NULs are no UTF-16 or UTF-32: a log that was emptied under its writer, and the length of a protobuf.
_NO_TEXT = re.compile(rb"\0{4}|\0...\n", re.DOTALL)


class Transcoder:
    """Passes UTF-8 through untouched, so that its offsets stay those of the file."""

    def __init__(self) -> None:
        self._head: bytes | None = b""
        self._decoder: codecs.IncrementalDecoder | None = None

    @property
    def is_utf8(self) -> bool:
        return self._decoder is None

    def convert(self, data: bytes, *, last: bool = False) -> bytes:
        if self._head is not None:
            data = self._head + data
            if len(data) < 5 and not last:
                self._head = data
                return b""
            self._head = None
            encoding = "utf-8" if _NO_TEXT.match(data) else json.detect_encoding(data)
            if not encoding.startswith("utf-8"):
                self._decoder = codecs.getincrementaldecoder(encoding)("replace")
        return self._decoder.decode(data, last).encode() if self._decoder else data
