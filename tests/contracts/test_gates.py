import pytest

from tests.contracts.runs import agent, attempts, flat
from tests.support import span

NORM = "gates: {{retry_norm: {{baseline: history.jsonl, percentile: {}}}, links: {}}}"


def only(report):
    (violation,) = report.runs[0].violations
    return violation


@pytest.mark.parametrize("declared", [True, False])
def test_attempt_budget(checked, declared):
    assert checked("gates: {max_attempts: 3}", attempts(3, declared=declared))
    violation = only(checked("gates: {max_attempts: 3}", attempts(4, declared=declared)))
    assert (violation.rule, violation.span_id) == ("gates.max_attempts", "x4")
    assert "took 4 attempts" in violation.message
    assert violation.inferred == ("inferred" in violation.message) == (not declared)


def test_declared_links_alone_can_be_counted(checked):
    rules = "gates: {max_attempts: 3, links: declared}"
    assert checked(rules, attempts(4))
    assert not checked(rules, attempts(4, declared=True))


def test_an_operation_that_never_succeeded_is_not_for_this_gate(checked):
    assert checked("gates: {max_attempts: 1}", attempts(4, last="error"))


def test_a_fallback_does_not_hide_the_attempts_before_it(checked):
    records = [attempts(4, last="error"), span("cache", "a", 200, 210, kind="fallback")]
    assert checked("gates: {max_attempts: 4}", *records)
    assert "and the fallback cache" in only(checked("gates: {max_attempts: 3}", *records)).message


def test_an_attempt_number_counts_without_the_earlier_spans(checked):
    assert not checked("gates: {max_attempts: 3}", flat("a", attempt=4))
    assert not checked("gates: {max_attempts: 3}", flat("a", attempt=4, status=None))


def test_retries_without_times_cannot_be_judged_unless_they_are_declared(checked):
    records = [flat("a"), flat("x1", "a", name="fetch", status="error")]
    report = checked("gates: {max_attempts: 1}", records, flat("x2", "a", name="fetch"))
    assert "no times" in only(report).message
    report = checked("gates: {max_attempts: 1}", records, flat("x2", "a", name="fetch", retry_of="x1"))
    assert "took 2 attempts" in only(report).message


@pytest.mark.parametrize(
    ("age", "parent", "own", "passes"),
    [
        (60_000, "ok", "ok", True),
        (60_001, "ok", "ok", False),
        (9e9, "error", "ok", True),
        (9e9, "ok", "error", True),
    ],
)
def test_fallback_age(broken, age, parent, own, passes):
    records = [agent(status=parent), span("cache", "a", 5, 9, own, kind="fallback", cacheAgeMs=age)]
    expected = [] if passes else [("gates.max_fallback_age_ms", "cache")]
    assert broken("gates: {max_fallback_age_ms: 60000}", *records) == expected


def test_only_a_fallback_is_too_old(checked):
    rules = "gates: {max_fallback_age_ms: 0}"
    assert checked(rules, agent(), span("cache", "a", cacheAgeMs=5))
    assert not checked(rules, agent(("live", "error")), span("cache", "a", cacheAgeMs=5, fallbackFor="c0"))
    assert "no cacheAgeMs" in only(checked(rules, agent(), span("cache", "a", kind="fallback"))).message


@pytest.mark.parametrize(("percentile", "allowed"), [(1, 0), (50, 0), (51, 1), (90, 4), (95, 5), (100, 5)])
def test_retry_norm_is_a_percentile_of_earlier_runs(checked, write, percentile, allowed):
    retries = [0, 0, 0, 0, 0, 1, 2, 3, 4, 5]
    write(*(attempts(n + 1, trace=f"h{i}") for i, n in enumerate(retries)), name="history.jsonl")
    assert checked(NORM.format(percentile, "all"), attempts(allowed + 1))
    violation = only(checked(NORM.format(percentile, "all"), attempts(allowed + 2)))
    assert (violation.rule, violation.inferred) == ("gates.retry_norm", True)
    assert f"over the norm of {allowed} (p{percentile} of 10 earlier runs)" in violation.message


def test_retry_norm_is_by_kind_and_heeds_links(checked, write):
    write(attempts(3, trace="h"), name="history.jsonl")
    assert not checked(NORM.format(95, "all"), attempts(2, kind="retrieval"))
    assert checked(NORM.format(95, "declared"), attempts(9))
    assert not checked(NORM.format(95, "declared"), attempts(2, declared=True))


def test_a_run_is_no_baseline_for_itself(checked, write):
    write(attempts(2, trace="h"), attempts(5), name="history.jsonl")
    assert (
        "over the norm of 1 (p95 of 1 earlier run)"
        in only(checked(NORM.format(95, "all"), attempts(5))).message
    )
    write(attempts(5), name="history.jsonl")
    assert "only run of the baseline" in only(checked(NORM.format(95, "all"), attempts(5))).message
