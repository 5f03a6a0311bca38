"""The rules of assembly, applied to a whole list of native events at once and as plainly as possible."""

from collections import Counter

NO_PARENT = (None, "", "null", "0" * 16)


def assemble(events):
    """By trace id, its name, status and rows; and a count of (code, trace id, span id)."""
    starts, ends, found = {}, {}, Counter()
    for event in events:
        key = event["traceId"], event["spanId"]
        seen, code = (starts, "duplicate_start") if "name" in event else (ends, "duplicate_end")
        if key in seen:
            found[code, *key] += 1
        seen.setdefault(key, event)
    found.update(("end_without_start", *key) for key in ends.keys() - starts.keys())
    traces = {}
    for (trace_id, span_id), start in starts.items():
        traces.setdefault(trace_id, {})[span_id] = _span(start, ends.get((trace_id, span_id)))
    for trace_id, spans in traces.items():
        for span_id, span in spans.items():
            span["unattached"] = _why_unattached(spans, span_id)
            found.update((code, trace_id, span_id) for code in (span["unattached"], *span["codes"]) if code)
    return {trace_id: _trace(spans) for trace_id, spans in traces.items()}, found


def _span(start, end):
    parent = None if start["parentSpanId"] in NO_PARENT else start["parentSpanId"]
    span = {"id": start["spanId"], "name": start["name"], "start": start["timestampMs"], "parent": parent}
    if end is None:
        return span | {"status": "open", "duration": None, "codes": ["span_left_open"]}
    duration, known = end["timestampMs"] - span["start"], end["status"] in ("ok", "error", "cancelled")
    codes = ["end_before_start"] * (duration < 0) + ["unknown_status"] * (not known)
    status = end["status"] if known else "unknown"
    return span | {"status": status, "duration": max(duration, 0), "codes": codes}


def _why_unattached(spans, span_id):
    above = spans[span_id]["parent"]
    if above is not None and above not in spans:
        return "parent_missing"
    for _ in spans:
        if above == span_id:
            return "cycle_detected"
        above = spans[above]["parent"] if above in spans else None
    return None


def _trace(spans):
    ordered = sorted(spans.values(), key=lambda span: (span["start"], span["id"]))

    def rows(span, depth):
        yield span["id"], span["parent"], depth, span["status"], span["duration"], span["unattached"]
        for child in ordered:
            if child["parent"] == span["id"] and not child["unattached"]:
                yield from rows(child, depth + 1)

    roots = [span for span in ordered if span["parent"] is None]
    unattached = [span for span in ordered if span["unattached"]]
    # Those that name one parent stay together, where the earliest of them falls.
    parents = [span["parent"] for span in unattached]
    unattached.sort(key=lambda span: parents.index(span["parent"]))
    statuses = [s for s in ("open", "error", "cancelled", "unknown", "ok") for r in roots if r["status"] == s]
    everything = [row for top in roots + unattached for row in rows(top, 0)]
    return (roots or ordered)[0]["name"], next(iter(statuses), "unknown"), everything
