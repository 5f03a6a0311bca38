import pytest

from tests.contracts.runs import NO_SEARCH, PASSING, agent, attempts, flat
from tests.support import ended, span
from tracetui import check


def test_a_learned_contract_reads_well_and_catches_the_skipped_step(tracetui, contract):
    result = tracetui("learn", PASSING)
    assert result.out.splitlines()[2:] == [
        "run:",
        "  required_root: agent",
        "  status: ok",
        "  outcome: clean",
        "  max_depth: 5          # deepest seen 3, plus 2",
        "  max_spans: 12         # most seen 8, plus 50%",
        "  max_tokens: 11025     # most seen 7,350, plus 50%",
        "",
        "children:",
        "  agent:",
        "    require_all: [patch, plan, run_tests, summarise]",
        "  plan:",
        "    require_all: [draft_fix, read_file, search]",
    ]
    assert not check(contract(result.out), NO_SEARCH)


def test_only_what_every_span_of_a_name_has_is_required(tracetui, write):
    path = write(agent("plan", "plan", "patch"), span("s", "c0"), agent("plan", trace="u"))
    assert tracetui("learn", path).out.endswith("children:\n  agent:\n    require_all: [plan]\n")


def test_mishaps_are_not_required(tracetui, contract, write):
    path = write(attempts(2, last="error"), span("cache", "a", 90, 99, kind="fallback"))
    learned = tracetui("learn", path).out
    assert "max_attempts: 3" in learned
    assert check(contract(learned), write(agent()))


def test_a_rule_allows_for_spans_that_have_its_key_as_their_name(tracetui, contract, write):
    path = write(agent("run"), span("s", "c0"), span("x", "a", name="run", **{"gen_ai.tool.name": "ls"}))
    assert check(contract(tracetui("learn", path).out), path)


@pytest.mark.parametrize(
    "name",
    ["a*", "*", "kind:tool", "it's", 'say "hi"\n', "a\\", "a\\*\t", "no", "404", "<<", "", " a ",
     "#a", "a: b", "“a”", "é😀", "\x1b[2J", "\x85\u2028\ufeff", "forbid", "- a", "{a}"],
)  # fmt: skip
def test_any_name_is_learned_exactly(tracetui, contract, write, name):
    def run(child):
        return write(flat("a", name=name), flat("b", "a", name="x"), flat("c", "b", name=child))

    path = write(flat("a", name=name), flat("b", "a", name="x"), flat("c", "b", name=name + "!"))
    learned = tracetui("learn", path).out
    assert all(line.isprintable() for line in learned.split("\n"))
    report = check(contract(learned), path)
    assert report.passed and not report.warnings
    assert not check(contract(learned), run(name + "other!"))


def test_damaged_and_failed_runs_are_learned_with_a_warning(tracetui, contract, write):
    path = write(agent(status="error"), span("x", "a", end=None), ended("y", trace="lost"))
    result = tracetui("learn", path)
    assert "no_open_spans: false" in result.out and "no_cycles" not in result.out
    assert "damaged" in result.err and "did not succeed" in result.err
    assert check(contract(result.out), path)


def test_names_that_never_repeat_still_give_a_contract_that_loads(tracetui, contract, write):
    path = write([flat(f"{n:0100}", f"{n - 1:0100}" if n else None) for n in range(3000)])
    learned = tracetui("learn", path).out
    assert "too many different names" in learned
    assert check(contract(learned), path)


def test_ids_and_counters_in_names_do_not_fail_a_rerun(tracetui, contract, write):
    def run(crew, *steps):
        return write(agent(*steps, name=f"Crew_{crew}.kickoff"))

    first = run("0b9e3c1a-77d2-4c55-9a10-5f2e8d6b4c01", "Step 1", "Step 2", "gpt-4")
    rules = contract(tracetui("learn", first).out)
    rerun = run("f41d8e22-1c0b-4e7a-b3d4-09a6c7e5d8f3", "Step 7", "Step 8", "gpt-4")
    assert check(rules, rerun) and tracetui("diff", first, rerun).status == 0
    other = run("f41d8e22-1c0b-4e7a-b3d4-09a6c7e5d8f3", "Stop 1", "Stop 2", "gpt-4")
    assert not check(rules, other) and tracetui("diff", first, other).status == 1


def test_the_outcomes_seen_and_all_better_ones_are_allowed(tracetui, write):
    assert "outcome: [clean, recovered]\n" in tracetui("learn", write(attempts(2))).out


def test_no_cap_is_learned_from_incomplete_figures(tracetui, write):
    calls = (
        span("m", "a", kind="model", inputTokens=5, outputTokens=5),
        span("n", "a", name="m", kind="model"),
    )
    assert "max_tokens" not in tracetui("learn", write(agent(), *calls)).out


def test_duplicate_spans_are_a_difference(tracetui, write):
    assert tracetui("diff", write(agent("x")), write(agent("x"), agent("x"))).status == 1
