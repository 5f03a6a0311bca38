"""A folder of runs that come out in several ways. The later a file's name, the earlier its run."""

from tests.support import jsonl, span

WAYS = ["limit", "timeout", "timeout", *["clean"] * 30, "timeout", "limit", *["degraded"] * 30]


def trace_id(number):
    return f"{number:08x}" + "f" * 24


def make_folder(folder):
    folder.mkdir()
    for number, way in enumerate(WAYS):
        at, trace = (100 - number) * 100, trace_id(number)
        root = {
            "name": "support",
            "kind": "run",
            "input": f"Refund order {number}",
            "session_id": f"s{number % 20}",
        }
        error = {"limit": "MaxTurns", "timeout": "TimeoutError"}.get(way)
        has_failed = way in ("timeout", "degraded")
        call = {"category": "TimeoutError" if has_failed else None, "args": {"amount": number * 10}}
        events = span(
            "root", None, at, at + 50, "error" if error else "ok", category=error, trace=trace, **root
        )
        events += span("refund", "root", at + 1, at + 9, "error" if has_failed else "ok", trace=trace, **call)
        events += span("policy", "root", at + 10, at + 20, trace=trace) if not error else []
        (folder / f"case-{number:02}.jsonl").write_bytes(jsonl(events))
    return folder
