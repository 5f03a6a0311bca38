"""Judges runs by a contract, at a cost that is linear in their spans."""

from collections.abc import Iterator, Mapping, Sequence

from tracetui.analysis.outline import Outline, make_outline
from tracetui.analysis.usage import count_usage
from tracetui.contracts.contract import Contract
from tracetui.contracts.gates import apply_gates
from tracetui.contracts.integrity import ends_by_run, integrity_violations, rootless
from tracetui.contracts.relatives import Relatives
from tracetui.contracts.selectors import Selector
from tracetui.contracts.verdict import Verdict, Violation, wrong_status
from tracetui.jobs import STEP, Job, gather
from tracetui.model.diagnostics import clip_name
from tracetui.model.forest import Forest, WaitingEnd
from tracetui.model.span import Span
from tracetui.model.trace import Trace


def judge(contract: Contract, forest: Forest, trace: Trace, *, settled: bool = True) -> Job[Verdict]:
    """Unless the input is `settled` or the run was terminated, what it may still make good is pending."""
    ends = yield from ends_by_run(forest)
    return (yield from Judge(contract, forest, ends).verdict(trace, settled=settled))


class Judge:
    """For many runs of one forest."""

    def __init__(self, contract: Contract, forest: Forest, ends: Mapping[str, Sequence[WaitingEnd]]) -> None:
        self.matched: set[Selector] = set()
        """The selectors that some span of some run has matched."""
        self._contract, self._forest, self._ends = contract, forest, ends

    def verdict(self, trace: Trace, *, settled: bool = True) -> Job[Verdict]:
        """`trace` may have no spans if there are ends that bear its id."""
        contract, forest, ends = self._contract, self._forest, self._ends.get(trace.id, ())
        settled = settled or trace.id in forest.terminations
        # Damage comes first, because it is the likely cause of whatever else is missing.
        found = yield from integrity_violations(contract.integrity, forest, trace, ends, settled)
        verdict = Verdict(trace.id, trace.name if trace.spans else "", len(trace.spans), found, [])
        found += yield from self._roots(trace, ends, settled)
        if not trace.spans:
            return verdict
        outline = yield from make_outline(trace)
        found += yield from self._depth(outline)
        found += self._size(trace)
        found += yield from self._tokens(trace, verdict)
        relatives = Relatives(contract, outline, settled)
        found += yield from relatives.violations()
        self.matched.update(relatives.positions)
        yield from apply_gates(contract.gates, trace, verdict, settled)
        return verdict

    def _roots(self, trace: Trace, ends: Sequence[WaitingEnd], settled: bool) -> Job[list[Violation]]:
        rules, roots = self._contract.run, list(trace.roots)
        found: list[Violation] = []

        def is_required(root: Span) -> bool:
            return not self._contract.matcher.of(root).isdisjoint(rules.required_root)

        if rules.required_root and not any((yield from gather(roots, lambda some: map(is_required, some)))):
            rule, wanted = "run.required_root", " or ".join(clip_name(s.text) for s in rules.required_root)
            if roots:
                pending = not settled and "single_root" not in self._contract.integrity
                found.append(Violation.at(roots[0], rule, f"is the root, expected {wanted}", pending=pending))
            else:
                found.append(rootless(rule, f"missing root {wanted}", trace, ends, settled))
        if rules.status and not roots:
            complaint = f"missing a root with status {' or '.join(rules.status)}"
            found.append(rootless("run.status", complaint, trace, ends, settled))
        elif rules.status:
            wrong = yield from gather(roots, lambda some: [s for s in some if s.status not in rules.status])
            found += yield from gather(
                wrong, lambda some: [wrong_status(root, "run.status", rules.status, settled) for root in some]
            )
        return found

    def _depth(self, outline: Outline) -> Job[list[Violation]]:
        most = self._contract.run.max_depth
        if most is None:
            return []
        deepest = max((yield from gather(outline.depths, lambda some: [max(some)], 20 * STEP)), default=0)
        if deepest < most:
            return []
        span = outline.spans[outline.depths.index(deepest)]
        return [Violation.at(span, "run.max_depth", f"is at depth {deepest + 1:,}, over max_depth {most:,}")]

    def _size(self, trace: Trace) -> Iterator[Violation]:
        most = self._contract.run.max_spans
        if most is not None and len(trace.spans) > most:
            complaint = f"heads a run of {len(trace.spans):,} spans, over max_spans {most:,}"
            yield Violation.at(trace.first, "run.max_spans", complaint)

    def _tokens(self, trace: Trace, verdict: Verdict) -> Job[list[Violation]]:
        most = self._contract.run.max_tokens
        if most is None:
            return []
        usage = yield from count_usage(trace)
        if usage.input_tokens is None and usage.output_tokens is None:
            verdict.warnings.append("max_tokens cannot judge a run that reports no tokens")
        if (tokens := (usage.input_tokens or 0) + (usage.output_tokens or 0)) <= most:
            return []
        complaint = f"heads a run of {tokens:,} tokens, over max_tokens {most:,}"
        return [Violation.at(trace.first, "run.max_tokens", complaint)]
