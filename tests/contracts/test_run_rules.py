"""Rules over the whole run, its figures and its order, and over all runs together."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.contracts.runs import agent, attempts, flat
from tests.support import span
from tracetui import TracetuiError, check

TOKENS = {"inputTokens": 1_000_000, "outputTokens": 0}


def call(name, at, status="ok", parent="a", **arguments):
    return span(f"{name}{at}", parent, at, at + 10, status, name=name, arguments=arguments)


def model(at, **metadata):
    return span(f"m{at}", "a", at, at + 10, name="chat", kind="model", **metadata)


def refund(amount=20, *, lookup="ok", lookup_at=20, cost=0.5, end=1000):
    return [
        *span("a", None, 0, end, name="agent", kind="run"),
        *span("step", "a", 1, 900, kind="span"),
        *model(5, costUsd=cost, **TOKENS),
        *call("lookup_order", lookup_at, lookup, "step", order="A1"),
        *call("refund", 50, parent="step", amount=amount),
    ]


def message(report):
    (violation,) = report.runs[0].violations
    return violation.message


@pytest.mark.parametrize(
    ("rules", "change", "rule", "span_id"),
    [
        ("run: {outcome: clean}", {"lookup": "error"}, "run.outcome", "lookup_order20"),
        ("run: {forbid: ['status:error']}", {"lookup": "error"}, "run.forbid", "lookup_order20"),
        ("run: {forbid: [{where: 'tool:refund amount>20'}]}", {"amount": 21}, "run.forbid", "refund50"),
        ("run: {require_all: [{where: 'tool:refund amount=20'}]}", {"amount": 2}, "run.require_all", "a"),
        ("run: {require_any: [x, {where: amount<21}]}", {"amount": 21}, "run.require_any", "a"),
        ("run: {max_count: {'where: amount>20': 0}}", {"amount": 21}, "run.max_count", "a"),
        ("run: {max_cost_usd: 0.5}", {"cost": 0.51}, "run.max_cost_usd", "a"),
        ("run: {max_duration_ms: 1000}", {"end": 1001}, "run.max_duration_ms", "a"),
        ("order: [{first: lookup_order, then: refund}]", {"lookup_at": 45}, "order", "refund50"),
        ("order: [{first: lookup_order, then: refund}]", {"lookup": "error"}, "order", "refund50"),
    ],
)
def test_a_rule_fails_by_the_smallest_change(broken, rules, change, rule, span_id):
    assert broken(rules, refund()) == []
    assert broken(rules, refund(**change)) == [(rule, span_id)]


def test_rules_of_the_run_look_at_every_depth_and_the_root(broken):
    assert broken("run: {require_all: [agent, refund], max_count: {'*': 5}}", refund()) == []
    assert broken("run: {max_count: {'*': 4}}", refund()) == [("run.max_count", "a")]


def test_a_clean_root_does_not_hide_a_failed_run(checked):
    fatal = span("m", "a", 900, 1000, "error", kind="model", message="RateLimitError")
    root = span("a", None, 0, 1000, kind="run", workflow_name="Agent workflow")
    assert "made the run fail" in message(checked("run: {status: ok}", root, fatal))


def test_a_label_matches(checked):
    root = span("a", name="invoke_agent support", kind="run", **{"gen_ai.agent.name": "support"})
    assert not checked("children: {support: {require_all: [plan]}}", root)


def test_the_spans_of_one_call_count_once(checked):
    tool = {"gen_ai.tool.name": "refund", "gen_ai.tool.call.id": "call_1"}
    records = span("x", "a", 5, 20, name="execute_tool", **tool), span("y", "x", 6, 19, name="refund", **tool)
    assert checked("run: {max_count: {refund: 1}}", agent(), *records)


@pytest.mark.parametrize(
    ("rules", "records", "lack"),
    [
        ("run: {max_tokens: 9999999}", [model(5, **TOKENS), model(20)], "chat (m20) lacks token counts"),
        ("run: {max_cost_usd: 9}", [model(5, costUsd=1, **TOKENS), model(20)], "lacks token counts"),
        ("run: {max_cost_usd: 9}", [model(5, model="our-own", **TOKENS)], "no price is known for our-own"),
        ("run: {forbid: [{where: tool:rm path=/}]}", [span("rm", "a")], "has no recorded arguments"),
        (
            "run: {forbid: [{where: tool:rm path=/}]}",
            [span("rm", "a", arguments="<redacted 12 chars #0a1b2c>")],
            "record with --content, or with --keep arguments",
        ),
        ("gates: {max_repeats: 1}", [agent("poll", "poll")[2:]], "with no recorded input"),
    ],
)
def test_a_rule_that_lacks_its_data_fails_and_says_what_it_lacks(checked, rules, records, lack):
    assert lack in message(checked(rules, agent(), *records))


def test_a_run_without_times_has_no_duration_and_is_ordered_by_its_lines(checked):
    assert "no duration" in message(checked("run: {max_duration_ms: 5}", flat("a")))
    rules = "order: [{first: x, then: y}]"
    assert checked(rules, flat("a"), flat("x", "a"), flat("y", "a"))
    assert "inferred" in message(checked(rules, flat("a"), flat("y", "a"), flat("x", "a")))


def test_an_estimated_cost_says_so(checked):
    records = agent(), model(5, model="gpt-4o", **TOKENS)
    assert "(estimated)" in message(checked("run: {max_cost_usd: 1}", *records))
    report = checked("run: {max_cost_usd: 100}", *records)
    assert report.passed and "estimate" in report.warnings[0]


def test_repeats_are_equal_calls_in_a_row(broken):
    def polls(*jobs):
        return agent(), *(call("poll", 20 * at, job=job) for at, job in enumerate(jobs))

    assert broken("gates: {max_repeats: 3}", *polls(1, 1, 1, 2, 1)) == []
    assert broken("gates: {max_repeats: 3}", *polls(1, 1, 1, 1, 2)) == [("gates.max_repeats", "poll0")]


def test_without_inputs_each_call_after_a_failure_is_an_attempt(checked):
    records = agent(), span("x", "a", 5, 9, "error", name="f"), model(10), span("y", "a", 30, 39, name="f")
    assert "input is not recorded" in message(checked("gates: {max_attempts: 1}", *records))
    records = agent(), call("f", 5, "error", key=1), model(20), call("f", 40, key=2)
    assert checked("gates: {max_attempts: 1}", *records)


def test_a_pass_rate_allows_some_runs_to_fail_but_no_line_to_be_unread(tracetui, contract, write):
    rules = contract("run: {outcome: clean}\nsuite: {min_pass_rate: 0.9}")
    runs = [agent(trace=f"r{n}", status="ok" if n else "error") for n in range(10)]
    result = tracetui("check", rules, write(*runs), "--json")
    assert (result.status, result.json["passRate"], result.json["minPassRate"]) == (0, 0.9, 0.9)
    assert tracetui("check", rules, write(*runs[:9])).status == 1
    assert tracetui("check", rules, write(*runs, "oops")).status == 1


def test_a_contract_may_be_a_dict(write):
    path = write(attempts(2))
    assert check({"run": {"outcome": ["clean", "recovered"], "max_cost_usd": 1e-05}}, path)
    assert not check({"run": {"outcome": "clean"}}, path)
    with pytest.raises(TracetuiError, match="did you mean 'outcome'"):
        check({"run": {"outcomes": "clean"}}, path)


steps = st.lists(
    st.tuples(st.sampled_from("xy"), st.integers(1, 9), st.sampled_from(["ok", "error"])), max_size=8
)


@given(steps=steps)
def test_order_is_as_by_comparing_all_pairs(broken, steps):
    records = [
        span(f"s{n}", "a", 20 * at, 20 * at + 30, status, name=name)
        for n, (name, at, status) in enumerate(steps)
    ]
    ends = [20 * at + 30 for name, at, status in steps if (name, status) == ("x", "ok")]
    early = {
        ("order", f"s{n}")
        for n, (name, at, _) in enumerate(steps)
        if name == "y" and not any(end <= 20 * at for end in ends)
    }
    assert set(broken("order: [{first: x, then: y}]", agent(), *records)) == early


@given(jobs=st.lists(st.integers(0, 1), max_size=7), most=st.integers(3, 5))
def test_repeats_are_as_by_counting(checked, jobs, most):
    records = [call("poll", 20 * at, job=job) for at, job in enumerate(jobs)]
    text = "".join(map(str, jobs))
    passes = "0" * (most + 1) not in text and "1" * (most + 1) not in text
    assert checked(f"gates: {{max_repeats: {most}}}", agent(), *records).passed == passes


@given(amounts=st.lists(st.integers(0, 9), max_size=6), limit=st.integers(0, 9))
def test_a_query_selects_as_by_filtering(broken, amounts, limit):
    records = [call("refund", 20 * at, amount=amount) for at, amount in enumerate(amounts)]
    found = broken(f"run: {{forbid: [{{where: 'tool:refund amount>{limit}'}}]}}", agent(), *records)
    assert found == [("run.forbid", f"refund{20 * at}") for at, n in enumerate(amounts) if n > limit]


@given(statuses=st.lists(st.sampled_from(["ok", "error"]), min_size=1, max_size=7), tenths=st.integers(1, 10))
def test_the_pass_rate_is_as_by_dividing(checked, statuses, tenths):
    runs = [agent(trace=f"r{n}", status=status) for n, status in enumerate(statuses)]
    report = checked(f"run: {{status: ok}}\nsuite: {{min_pass_rate: {tenths / 10}}}", *runs)
    assert report.passed == (10 * statuses.count("ok") >= tenths * len(statuses))
