"""Builders for events, and ways to run the product on them."""

import json
from pathlib import Path

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "sample_traces"
FIXTURES = Path(__file__).parent / "fixtures"
T0 = 1_790_000_000_000


def started(span_id, parent=None, at=0, *, name=None, kind="tool", trace="t", **metadata):
    return {
        "type": "span_started",
        "traceId": trace,
        "spanId": span_id,
        "parentSpanId": parent,
        "name": name or span_id,
        "kind": kind,
        "timestampMs": T0 + at,
        "metadata": metadata,
    }


def ended(span_id, at=0, status="ok", *, category=None, message=None, trace="t", **metadata):
    failure = {"errorCategory": category, "errorMessage": message}
    return {
        "type": "span_ended",
        "traceId": trace,
        "spanId": span_id,
        "timestampMs": T0 + at,
        "status": status,
        **{key: value for key, value in failure.items() if value},
        "metadata": metadata,
    }


def span(span_id, parent=None, start=0, end=10, status="ok", *, category=None, trace="t", **rest):
    """The events of one span; with `end=None` it stays open."""
    events = [started(span_id, parent, start, trace=trace, **rest)]
    return events if end is None else [*events, ended(span_id, end, status, category=category, trace=trace)]


def jsonl(*records):
    """Records, lists of records and raw lines, as the bytes of a file."""
    flat = [item for record in records for item in (record if isinstance(record, list) else [record])]
    return "".join((item if isinstance(item, str) else json.dumps(item)) + "\n" for item in flat).encode()


def append(path, *records):
    with open(path, "ab") as file:
        file.write(jsonl(*records))
