"""Random keys, clicks and sizes, while a damaged file grows and jobs are left half done."""

import os
import random

import pytest

from tests.support import SAMPLES, T0, ended, jsonl, started
from tracetui.contracts.loading import load_contract
from tracetui.explorer import keys
from tracetui.model.loader import load
from tracetui.model.trace import walk
from tracetui.view.text import UNSAFE, width_of

KEYS = [key.names.split()[0] for section in keys.SECTIONS.values() for key in section] + ["a", "backspace"]
NAMES = [
    "fetch",
    "[/oops]",
    "\x1b[2J\x07",
    "\u202eabc",
    "日本語" * 30,
    "👩‍👩‍👧",
    "e\u0301",
    "",
    "a\nb",
    "\ud83d",
]
TIMES = [0, 1, 5, 20, 500, 9000, -T0, 10**15, 1e300, -1e300]
SEEDS = range(int(os.environ.get("TRACETUI_FUZZ_SEEDS", 12)))


def record(chance):
    span_id, other = (f"s{chance.randrange(40)}" for _ in "ab")
    trace, at = (
        chance.choice(["t", "t", "t", chance.choice(NAMES)]),
        chance.choice(TIMES[: chance.choice([6, 10])]),
    )
    name = chance.choice(NAMES)
    metadata = chance.choice(
        [{}, {"retryOf": other}, {"fallbackFor": other}, {"inputTokens": 7}, {"prompt": name, name: [name]}]
    )
    whole = {"run_id": trace, "span_id": span_id, "parent_id": other, "name": name}
    return chance.choice(
        [
            started(
                span_id, other, at, name=name, kind=chance.choice(["model", name]), trace=trace, **metadata
            ),
            started(span_id, chance.choice([None, "s0", "s1", name]), at, trace=trace, **metadata),
            ended(span_id, at, chance.choice(["ok", "error", "cancelled", name]), category=name, trace=trace),
            ended(span_id, at, "error", message=name, trace=trace),
            {**whole, "status": "running", "start_time": T0 + at},
            {**whole, "status": "ok", **chance.choice([{}, {"ts": T0 + at, "duration_ms": 4}])},
            {"type": "span_event", "traceId": trace, "spanId": span_id, "name": name, "timestampMs": T0 + at},
            {"type": "trace_terminated", "traceId": name, "timestampMs": T0, "reason": name},
            ascii(name) + "\x1b]0;title\x07",
        ]
    )


def spans_of(forest):
    return [(t.id, s.id, s.status, depth) for t in forest.traces for s, depth in walk(t.tops())]


@pytest.mark.parametrize("seed", SEEDS)
def test_nothing_breaks_the_screen_or_loses_a_span(explore, tmp_path, seed):
    chance, path = random.Random(seed), tmp_path / "run.jsonl"
    contract = load_contract(SAMPLES / "coding_agent.contract.yaml") if seed % 2 else None
    seat = explore(path, contract=contract)
    explorer, unwritten = seat.explorer, jsonl(*(record(chance) for _ in range(150)))
    while unwritten:
        width, height = seat.size
        match chance.randrange(12):
            case 0 | 1:
                size = chance.randrange(900)
                with open(path, "ab") as file:
                    file.write(unwritten[:size])
                unwritten = unwritten[size:]
                explorer.feed.poll(explorer.work)
            case 2:
                seat.size = chance.choice(
                    [(160, 45), (80, 24), (chance.randint(1, 200), chance.randint(1, 60))]
                )
            case 3:
                seat.screen.click(
                    chance.randrange(width), chance.randrange(height), double=chance.random() < 0.3
                )
            case 4:
                seat.screen.wheel(chance.randrange(width), chance.randrange(height), chance.choice([-1, 1]))
            case 6 if chance.random() < 0.1:
                path.write_bytes(jsonl(*(record(chance) for _ in range(20))))
                explorer.feed.poll(explorer.work)
            case 5 if explorer.prompt:
                keys.press(explorer, chance.choice(["enter", "escape"]))
            case _:
                keys.press(explorer, chance.choice(KEYS))
        for _ in range(chance.choice([0, 1, 3, 30])):
            explorer.work.step()
        if chance.random() < 0.3:
            continue
        explorer.refresh()
        lines = seat.screen.lines(*seat.size)
        assert len(lines) == seat.size[1]
        assert {width_of(line) for line in lines} == {max(seat.size[0], 40)}
        assert not UNSAFE.search("".join(text for line in lines for text, _ in line))
    seat.settle().settle()
    with load([str(path)]) as cold:
        assert spans_of(explorer.feed.forest) == spans_of(cold.forest)
