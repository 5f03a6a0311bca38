"""The explorer, driven through a real pseudo-terminal."""

import json
import os
import statistics
import sys
import time
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

from benchmarks.bench import EMPTY_APP, TRACETUI, Figure, Traces, at_most, cost_of, p95
from benchmarks.commands import contract_in
from benchmarks.session import Session, cursor_row

MILLION = 1_000_000
DOWN, UP, PAGE_DOWN, PAGE_UP = "\x1b[B", "\x1b[A", "\x1b[6~", "\x1b[5~"
ARROWS = [DOWN, DOWN, DOWN, UP]
REPAINTS = [PAGE_DOWN, PAGE_UP, "G", "g", *"eRoErOg  10++><-ZGzZhh9Gg1E0g"]
PAGES = [*"??\r\rttdd]yY"]


def start_up(traces: Traces) -> Iterator[Figure]:
    """From launch to the first rows, against an empty Textual app."""
    launches = {
        "empty": ([sys.executable, "-c", EMPTY_APP], b"first rows"),
        "runs": ([TRACETUI, traces.get(MILLION, "busy")], b"Reading"),
        "giant": ([TRACETUI, traces.get(MILLION, "giant")], b"step"),
    }
    times: dict[str, list[float]] = {name: [] for name in (*launches, "check")}
    for _ in range(7):
        for name, (argv, mark) in launches.items():
            with Session(argv) as session:
                times[name].append(session.written_at(mark) - session.began)
        times["check"].append(cost_of([TRACETUI, "check", contract_in(traces), traces.get(50)]).seconds)
    empty, runs, giant, check = map(statistics.median, times.values())
    for name, seconds, limit in (
        ("first frame, a million spans, runs", runs, 1.75),
        ("first rows, a million spans, giant", giant, 1.75),
        ("check of a small file, to its exit", check, 1),
    ):
        yield at_most(name, seconds / empty, limit, "×", f"{seconds:.2f} s against {empty:.2f} s")


def keys(traces: Traces) -> Iterator[Figure]:
    """Keys, scans, appended spans, memory and idling on a million spans."""
    for shape in ("busy", "giant"):
        path = traces.get(MILLION, shape)
        for figure in (
            *(_while_loading(path) if shape == "giant" else ()),
            *_once_loaded(path, shape == "giant"),
        ):
            yield figure._replace(name=f"{figure.name}, {shape}")


def extremes(traces: Traces) -> Iterator[Figure]:
    """Keys on a chain 100,000 deep, a parent with 100,000 children, and 25 kB prompts."""
    for shape, spans in (("chain", 100_000), ("wide", 100_000), ("prompts", 20_000)):
        with Session([TRACETUI, traces.get(spans, shape)]) as session:
            session.wait_until_idle()
            yield _latency(f"arrow key, {shape}", session, ARROWS * 10, 12)
            yield _latency(f"full repaint, {shape}", session, REPAINTS * 2, 25)
            yield at_most(
                f"peak memory, {shape}", session.megabytes(), 120 if shape == "prompts" else 500, " MB"
            )


def conversation(traces: Traces) -> Iterator[Figure]:
    """A run of 2,000 model calls whose history grows to 400 kB."""
    with Session([TRACETUI, traces.get(4001, "history")]) as session:
        session.wait_until_idle()
        openings = []
        for place in ("g", PAGE_DOWN * 30, PAGE_DOWN * 30, "G", PAGE_UP * 3):
            session.send(place)
            session.wait_until_idle()
            session.send("v")
            sent_at = time.perf_counter()
            openings.append((session.written_at(b"assistant", b"Conversation") - sent_at) * 1000)
            session.send("v")
        yield at_most("opening the conversation, worst", max(openings), 100, " ms")
        for view, key in (("tree", "g"), ("conversation", "v")):
            session.send("G" + key * (view != "tree"))
            session.wait_until_idle()
            yield _latency(f"arrow key, {view}", session, [UP, UP, UP, DOWN] * 20, 12)
            yield _latency(f"page, {view}", session, [PAGE_UP, PAGE_UP, PAGE_DOWN] * 7, 25)
        yield at_most("peak memory", session.megabytes(), 200, " MB")


def _latency(name: str, session: Session, sequence: list[str], limit: int) -> Figure:
    times = [(ms, key) for key in sequence if (ms := session.key_ms(key)) is not None]
    worst = "worst {:.0f} ms, on {!r}".format(*max(times))
    return at_most(f"{name}, p95", p95([ms for ms, _ in times]), limit, " ms", worst)


def _while_loading(path: Path) -> Iterator[Figure]:
    times: list[float] = []
    while len(times) < 40:
        with Session([TRACETUI, path]) as session:
            session.written_at(b"step")
            session.send("g")
            session.rest(0.3)
            for key in cycle((DOWN, UP)):
                if "loading" not in session.catch_up().partition("\n")[0]:
                    break
                times.append(session.key_ms(key, cursor_row))
    yield at_most("key while loading, p95", p95(times), 50, " ms", f"worst {max(times):.0f} ms")


def _once_loaded(path: Path, with_scans: bool) -> Iterator[Figure]:
    info = path.stat()
    try:
        with Session([TRACETUI, path]) as session:
            loading = session.written_at(b"following") - session.began
            yield Figure("loaded", f"{loading:.1f} s")
            session.wait_until_idle()
            used = session.cpu_seconds()
            session.rest(10)
            yield at_most("idle CPU", (session.cpu_seconds() - used) * 10, 1.5, "%")
            yield _latency("arrow key", session, ARROWS * 15, 12)
            yield _latency("full repaint", session, REPAINTS * 3, 25)
            yield _latency("page or pane", session, PAGES * 3, 50)
            yield at_most("peak memory", session.megabytes(), 500, " MB")
            yield _appended(session, path)
            session.wait_until_idle()
            yield at_most("peak memory, analysed again as it grows", session.megabytes(), 500, " MB")
            if with_scans:
                yield from _scans(session, loading)
                yield at_most("peak memory after every scan", session.megabytes(), 500, " MB")
            session.send("q")
            asked_at = time.perf_counter()
            while session.process.poll() is None:
                session.listen(0.005)
            yield at_most("quitting", time.perf_counter() - asked_at, 1, " s")
    finally:
        os.truncate(path, info.st_size)
        os.utime(path, (info.st_atime, info.st_mtime))


def _scans(session: Session, loading: float) -> Iterator[Figure]:
    scans = {
        "search for an absent word": ("/no_such_word\r", b"No match"),
        "search by metadata": ("/user=u7 status:cancelled\r", b"No match"),
        "search for a common word": ("/timeout\rN", b"match "),
        "statistics": ("s", b"Most time"),
        "critical path": ("c", b"inferred"),
    }
    during: list[float] = []
    for name, (typed, mark) in scans.items():
        session.wait_until_idle()
        session.send(typed)
        sent_at = time.perf_counter()
        session.written_at(mark)
        seconds = session.wait_until_idle() - sent_at
        yield at_most(f"{name}, against loading", seconds / loading, 1, "×", f"{seconds:.1f} s")
        for keys_ in ("\x1b", "g", typed.rstrip("N") if typed != "s" else "", "g"):
            session.send(keys_)
            session.rest(0.15)
        during += [session.key_ms(key, cursor_row) for key in (DOWN, UP) * 3]
        session.send("\x1b")
    yield at_most("key during a scan, p95", p95(during), 50, " ms", f"worst {max(during):.0f} ms")


def _appended(session: Session, path: Path) -> Figure:
    with path.open("rb") as file:
        file.seek(-1000, os.SEEK_END)
        root_end = json.loads(file.readlines()[-1])
    session.wait_until_idle()
    session.send("fG")
    times = []
    for number in range(30):
        session.rest(0.2)
        name = f"late_{number:02}"
        span = {**root_end, "type": "span_started", "spanId": name, "parentSpanId": root_end["spanId"]}
        span |= {"name": name, "kind": "tool", "timestampMs": root_end["timestampMs"] + number}
        with path.open("a") as file:
            file.write(json.dumps(span) + "\n")
        written_at = time.perf_counter()
        times.append((session.written_at(name.encode()) - written_at) * 1000)
    return at_most(
        "appended span on screen, median", statistics.median(times), 50, " ms", f"p95 {p95(times):.0f} ms"
    )
