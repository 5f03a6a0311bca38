"""Retries are planted among calls that only look like them."""

import random

import pytest

from tests.support import span


def planted(rng):
    """Turns of parallel calls with a model call between. Returns the events and the true retries."""
    events, retries, owed, serial = span("root", None, 0, 10**6, kind="run"), {}, [], 0
    for turn in range(rng.randrange(2, 12)):
        at, parent = turn * 1000, "root"
        events += span(f"m{turn}", "root", at, at + 10, kind="model", name="chat")
        if rng.random() < 0.5:
            events += span(parent := f"step{turn}", "root", at + 15, at + 900, kind="span", name="step")
        rng.shuffle(owed)
        count = rng.randrange(len(owed) + 1)
        calls, owed = owed[:count], owed[count:]
        for _ in range(rng.randrange(4)):
            serial += 1
            calls.append((None, rng.choice(("fetch", "refund")), {"id": serial, "deep": [1, {"x": 2}]}))
        rng.shuffle(calls)
        for index, (failed, tool, arguments) in enumerate(calls):
            span_id, start, fails = f"c{turn}.{index}", at + rng.randrange(20, 60), rng.random() < 0.5
            spelled = dict(rng.sample(list(arguments.items()), 2))
            status = "error" if fails else "ok"
            events += span(
                span_id, parent, start, start + rng.randrange(800), status, name=tool, args=spelled
            )
            if failed:
                retries[span_id] = failed
            if fails and rng.random() < 0.8:
                owed.append((span_id, tool, arguments))
    rng.shuffle(events)
    return events, retries


@pytest.mark.parametrize("seed", range(60))
def test_every_planted_retry_is_found_and_no_other(shown, seed):
    events, retries = planted(random.Random(seed))
    spans = shown(events)["spans"]
    assert {span_id: span["retryOf"] for span_id, span in spans.items() if span["retryOf"]} == retries
    for span_id, found in spans.items():
        last = span_id
        while later := next((retry for retry, failed in retries.items() if failed == last), None):
            last = later
        is_recovered = last != span_id and spans[last]["status"] == "ok"
        assert found["recoveredBy"] == (last if is_recovered else None)
