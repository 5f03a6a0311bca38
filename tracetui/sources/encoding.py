"""Any encoding that JSON allows, as UTF-8."""

import codecs
import json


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
            if len(data) < 4 and not last:
                self._head = data
                return b""
            self._head = None
            # A log that was emptied under its writer begins with a run of NULs, which is no UTF-32.
            encoding = json.detect_encoding(data) if data[:4].strip(b"\0") else "utf-8"
            if not encoding.startswith("utf-8"):
                self._decoder = codecs.getincrementaldecoder(encoding)("replace")
        return self._decoder.decode(data, last).encode() if self._decoder else data
