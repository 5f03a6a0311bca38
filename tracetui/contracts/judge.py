"""Judges a run by a contract, at a cost that is linear in its spans."""

from tracetui.analysis.faults import ends_by_run
from tracetui.analysis.trace_analysis import TraceAnalysis
from tracetui.contracts.contract import Contract
from tracetui.contracts.judged_run import JudgedRun
from tracetui.contracts.verdict import Verdict, Violation


def judge(contract: Contract, analysis: TraceAnalysis, *, settled: bool = True) -> Verdict:
    """Unless the input is `settled` or the run was terminated, what it may still satisfy is pending."""
    ends = ends_by_run(analysis.forest).get(analysis.trace.id, ())
    return verdict_on(JudgedRun(contract, analysis, ends, settled=settled))


def verdict_on(run: JudgedRun) -> Verdict:
    trace = run.trace
    violations: list[Violation] = []
    for rule in run.contract.rules_for(run.positions):
        if trace.spans or not rule.needs_spans:
            violations += rule.check(run)
    return Verdict(
        trace.id, trace.name if trace.spans else "", len(trace.spans), violations, list(run.warnings)
    )
