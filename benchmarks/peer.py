"""tracetui beside otel-tui, in pairs, on the same OTLP files."""

import shutil
import socket
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.bench import TRACETUI, Figure, Traces
from benchmarks.explorer import DOWN, UP
from benchmarks.large import newest_run
from benchmarks.session import Session

_PAIRS = 5


def otel_tui(traces: Traces) -> Iterator[Figure]:
    """Beside otel-tui, if it is on the PATH. That is timed until its processor time stops growing."""
    if not shutil.which("otel-tui"):
        yield Figure("otel-tui is not on the PATH", "skipped")
        return
    many, one = traces.get(100_000, "busy", "otlp"), traces.get(10_000, "giant", "otlp")
    pairs = [(newest_run(many).seconds, _loaded(_peer(many))) for _ in range(_PAIRS)]
    yield _compared("launch to the newest of 2,000 runs on screen", pairs, "s", "2× as fast")
    ours, theirs = zip(
        *((_opened([TRACETUI, one], ""), _opened(_peer(one), "\r")) for _ in range(3)), strict=True
    )
    for index, (name, unit) in enumerate(
        (("launch to a trace of 10,000 spans open", "s"), ("a key in it", "ms"))
    ):
        yield _compared(name, [(a[index], b[index]) for a, b in zip(ours, theirs, strict=True)], unit)


def _peer(path: Path) -> list:
    with socket.create_server(("127.0.0.1", 0)) as http, socket.create_server(("127.0.0.1", 0)) as grpc:
        ports = ["--http", http.getsockname()[1], "--grpc", grpc.getsockname()[1]]
    return ["otel-tui", "--host", "127.0.0.1", *ports, "--disable-internal-metrics", "--from-json-file", path]


def _loaded(argv: list) -> float:
    with Session(argv) as session:
        return session.wait_until_idle() - session.began


def _opened(argv: list, opening_key: str) -> tuple[float, float]:
    with Session(argv) as session:
        seconds = session.wait_until_idle() - session.began
        if opening_key:
            session.send(opening_key)
            sent_at = time.perf_counter()
            seconds += session.wait_until_idle() - sent_at
        times = []
        for key in (DOWN, DOWN, UP) * 3:
            session.send(key)
            sent_at = time.perf_counter()
            assert session.listen(60), f"{argv[0]} did not answer a key"
            times.append((time.perf_counter() - sent_at) * 1000)
            session.wait_until_idle()
        return seconds, statistics.median(times)


def _compared(name: str, pairs: list[tuple[float, float]], unit: str, ambition: str = "") -> Figure:
    ours, theirs = (statistics.median(each) for each in zip(*pairs, strict=True))
    ratio = statistics.median(b / a for a, b in pairs)
    return Figure(name, f"{ratio:.1f}× as fast ({ours:.3g} against {theirs:.3g} {unit})", ambition)
