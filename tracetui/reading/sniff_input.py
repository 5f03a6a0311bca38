"""What an input without spans seems to be, and what to do about it."""

import re

_GUESSES = (
    (rb"\A\s*\Z", "is empty"),
    (
        rb"(?s)\A\{\s+(resource|traceId): .*(traceId|attributes): ",
        "is the output of the JavaScript console exporter, which is not JSON; "
        "send the spans to `tracetui record` instead",
    ),
    (
        rb"(?s)\A....\x28\xb5\x2f\xfd",
        "is the Collector's own framing of zstd, which `zstd` cannot unpack; "
        "take `compression` out of its file exporter",
    ),
    (
        rb'\A\s*(\[\s*\]|\{\s*"(data|items|runs|traces|spans)":\s*\[\s*\][^\[]*\})\s*\Z',
        "is an empty list or page",
    ),
    (rb"(?i)\A\s*<(!doctype|html)", "is a web page, perhaps one that asks you to sign in"),
    (rb"\APAR1", "is a Parquet table; write it as JSON Lines"),
    (rb"\A\x28\xb5\x2f\xfd", "is compressed with zstd; pipe it in with `zstd -dc FILE | tracetui -`"),
    (rb"\A(PK\x03\x04|BZh|\xfd7zXZ)", "is an archive; unpack it first"),
    (rb"\ASQLite format", "is an SQLite database; export its traces as JSON"),
    (
        rb"(?s)\A(\x00...)?\n.{0,8}[\n\x12].*[\x00-\x08]",
        "seems to be OTLP protobuf; write it as JSON (`format: json` in the Collector's file exporter) "
        "or send it to `tracetui record`",
    ),
    (rb"[\x00-\x08]", "is a binary file, not a JSON trace"),
    (rb'"resource_?(Metrics|Logs|metrics|logs)"', "holds OpenTelemetry metrics or logs, but no spans"),
    (rb"\A[^{\[\n]*[,;\t][^{\[\n]*\n", "seems to be a table or plain text; tracetui reads JSON"),
)


def explain(name: str, head: bytes, first_complaint: str | None) -> str:
    """One sentence, from the first bytes of the input and the first thing that was wrong with it."""
    for pattern, verdict in _GUESSES:
        if re.search(pattern, head):
            return f"No spans: {name} {verdict}."
    return f"No spans in {name}: {first_complaint}" if first_complaint else f"No spans in {name}."
