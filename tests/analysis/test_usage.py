import random

import pytest

from tests.support import span


def used(span_id, parent, kind, tokens_in=None, tokens_out=None, cost=None):
    return span(span_id, parent, kind=kind, inputTokens=tokens_in, outputTokens=tokens_out, costUsd=cost)


CALLS = [used("a", "top", "model", 10, 1, 0.25), used("b", "top", "model", 20, 2, 0.5)]
CASES = {
    "no usage": ([span("top")], (None, None, None)),
    "model calls add up": ([span("top"), *CALLS], (30, 3, 0.75)),
    "a run repeats its calls": ([used("top", None, "run", 30, 3, 0.75), *CALLS], (30, 3, 0.75)),
    "a run holds only its last step": ([used("top", None, "run", 20, 2), *CALLS], (30, 3, 0.75)),
    "only the run knows": ([used("top", None, "run", 5, 6, 1.5), span("a", "top")], (5, 6, 1.5)),
    "a wrapper": ([used("top", None, "model", 30, 3, 0.75), *CALLS], (30, 3, 0.75)),
    "calls nested in a call": ([used("top", None, "model", 7, 1, 1), *CALLS], (37, 4, 1.75)),
    "only the wrapper knows the cost": (
        [used("top", None, "model", 10, 1, 2), used("a", "top", "model", 10, 1)],
        (10, 1, 2),
    ),
    "wrappers of wrappers, with steps between": (
        [used("w", None, "model", 30, 3), span("s", "w"), used("top", "s", "model", 30, 3), *CALLS],
        (30, 3, 0.75),
    ),
    "unattached calls": (CALLS, (30, 3, 0.75)),
    "two spellings on one span": (
        [span("a", kind="model", inputTokens=4, **{"gen_ai.usage.input_tokens": 4})],
        (4, None, None),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_usage_is_counted_once(shown, case):
    records, expected = CASES[case]
    (trace,) = shown(*records)["traces"]
    assert (trace["inputTokens"], trace["outputTokens"], trace["costUsd"]) == expected


@pytest.mark.parametrize("seed", range(10))
def test_subtrees_the_run_and_the_statistics_agree_with_the_rule(shown, tracetui, write, seed):
    rng = random.Random(seed)
    parents = [None, *(rng.randrange(max(n - 6, 0), n) for n in range(1, 40))]
    # No model span stands directly beneath another, which would make them one call.
    kinds = []
    for parent in parents:
        kinds.append(
            "tool" if parent is not None and kinds[parent] == "model" else rng.choice(("model", "decision"))
        )
    tokens = [rng.choice((None, 1, 1, 2)) for _ in parents]
    tokens = [None if kind == "tool" else count for kind, count in zip(kinds, tokens, strict=True)]
    tokens = [
        count and count * (1 if kind == "model" else 1000) for kind, count in zip(kinds, tokens, strict=True)
    ]
    totals, of_models = [0] * 40, [0] * 40
    for n in reversed(range(40)):
        is_model = kinds[n] == "model"
        if tokens[n] and (tokens[n] != of_models[n] if is_model else not totals[n]):
            totals[n] += tokens[n]
            of_models[n] += tokens[n] * is_model
        if n:
            totals[parents[n]] += totals[n]
            of_models[parents[n]] += of_models[n]
    path = write(*(used(f"s{n}", f"s{parents[n]}" if n else None, kinds[n], tokens[n]) for n in range(40)))
    report = shown(path)
    assert [report["spans"][f"s{n}"]["subtree"]["inputTokens"] for n in range(40)] == totals
    assert report["traces"][0]["inputTokens"] == totals[0]
    operations = tracetui("stats", path, "--json").json["operations"]
    assert sum(operation["inputTokens"] or 0 for operation in operations) == totals[0]
