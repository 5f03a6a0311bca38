"""Following for a long time, and floods of what cannot become a span."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import count, cycle, islice
from pathlib import Path

from benchmarks import generate
from benchmarks.bench import TRACETUI, Figure, Traces, at_most, p95
from benchmarks.explorer import DOWN, UP
from benchmarks.session import Session, cursor_row

SECONDS = 600
SPANS_PER_SECOND = 2000
ROTATION_SECONDS = 45
_WRITES_PER_SECOND = 20


def soak(traces: Traces) -> Iterator[Figure]:
    """One run followed for ten minutes at 2,000 spans a second, through rotations."""
    path = traces.folder / "soak" / "run.jsonl"
    path.parent.mkdir(exist_ok=True)
    for old in path.parent.iterdir():
        old.unlink()
    times = []
    with Session([TRACETUI, path]) as session:
        session.written_at(b"Waiting")
        writer = subprocess.Popen([sys.executable, "-m", "benchmarks.soak", path])
        session.written_at(b"step")
        session.send("g")
        session.rest(1)
        for key in cycle((DOWN, UP)):
            if writer.poll() is not None:
                break
            times.append(session.key_ms(key, cursor_row))
        session.rest(30)
        followed, peak = _picture(session), session.megabytes()
    with Session([TRACETUI, path.parent]) as session:
        session.written_at(b"following")
        cold = _picture(session)
    yield at_most("key, p95", p95(times), 50, " ms", f"worst {max(times):.0f} ms of {len(times):,}")
    is_whole = f"{SECONDS * SPANS_PER_SECOND:,} spans" in followed[0]
    yield Figure(
        "totals, rows and statistics against a cold read", followed[0], "equal", followed == cold and is_whole
    )
    yield Figure("peak memory", f"{peak:.0f} MB")


def _picture(session: Session) -> list[str]:
    """The totals, the last rows and the statistics."""
    seen = []
    for key in "Gs":
        session.wait_until_idle()
        session.send(key)
        session.wait_until_idle()
        seen.append(session.catch_up().splitlines())
    return [seen[0][0][-80:].strip(), *seen[0][1:28], *seen[1][2:]]


def floods(traces: Traces) -> Iterator[Figure]:
    """Growth of the explorer's memory from 200,000 to a million lines that arrive live."""
    end = {"type": "span_ended", "traceId": "t", "timestampMs": 1, "status": "ok"}
    kinds = {
        "ends without starts": (json.dumps({**end, "spanId": f"{number:016x}"}) for number in count()),
        "bad lines": (f'{{"type": "span_started", "spanId": {number}, oops}}' for number in count()),
    }
    path = traces.folder / "flood.jsonl"
    for name, lines in kinds.items():
        path.write_bytes(traces.get(50).read_bytes())
        sizes = []
        with Session([TRACETUI, path]) as session, path.open("a") as file:
            session.written_at(b"following")
            for more in (200_000, 800_000):
                file.writelines(line + "\n" for line in islice(lines, more))
                file.flush()
                session.wait_until_idle()
                sizes.append(session.megabytes())
        yield at_most(name, sizes[1] - sizes[0], 20, " MB", f"from {sizes[0]:.0f} MB")
    path.unlink()


def _write(path: Path) -> None:
    happenings = generate.happenings(SECONDS * SPANS_PER_SECOND, "giant", seed=7)
    began = time.monotonic()
    for tick in count(1):
        some = list(islice(happenings, 2 * SPANS_PER_SECOND // _WRITES_PER_SECOND))
        if not some:
            return
        with path.open("a") as file:
            file.writelines(json.dumps(generate.event(*happening)) + "\n" for happening in some)
        if not tick % (ROTATION_SECONDS * _WRITES_PER_SECOND):
            path.rename(f"{path}.{tick:06}")
        time.sleep(max(began + tick / _WRITES_PER_SECOND - time.monotonic(), 0))


if __name__ == "__main__":
    _write(Path(sys.argv[1]))
