import random
from typing import NamedTuple

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from benchmarks.generate import FORMATS
from benchmarks.generate import write as generate
from tests.contracts.runs import flat
from tests.support import ended, span, started
from tracetui import check


class Node(NamedTuple):
    parent: int | None
    name: str
    kind: str
    status: str | None
    start: int
    length: int
    metadata: dict


@st.composite
def runs(draw, damaged=True):
    nodes = []
    for index in range(draw(st.integers(1, 12))):
        parent = st.integers(0, index - 1) if index else st.none()
        node = st.builds(
            Node,
            st.one_of(parent, parent, parent, st.none() | st.integers(0, 13)) if damaged else parent,
            st.sampled_from(["plan", "search", "a*", "kind:tool", "no"]),
            st.sampled_from(["tool", "tool", "model", "run", "fallback", "custom"]),
            st.sampled_from(["ok", "ok", "error", "cancelled", *[None] * damaged]),
            st.integers(0, 6).map(lambda tick, index=index: 100 * tick + 2 * index),
            st.integers(1, 150),
            st.sampled_from([{}, {}, {"attempt": 2}, {"inputTokens": 7}, {"gen_ai.tool.name": "plan"}]),
        )
        nodes.append(draw(node))
    return nodes


def events(all_runs, salt="", shift=0):
    def id_of(index):
        return None if index is None else f"{random.Random(f'{salt}{index}').getrandbits(40):x}"

    return [
        event
        for number, nodes in enumerate(all_runs)
        for index, node in enumerate(nodes)
        if node
        for event in span(
            id_of(index),
            id_of(node.parent),
            node.start + shift,
            node.status and node.start + node.length + shift,
            node.status,
            name=node.name,
            kind=node.kind,
            trace=f"{salt}run{number}",
            **node.metadata,
        )
    ]


files = st.lists(runs(), min_size=1, max_size=3)


@given(
    all_runs=files, extra=st.lists(st.sampled_from([ended("x", trace="lost"), started("x", trace="run0")]))
)
def test_a_learned_contract_passes_its_runs(tracetui, contract, write, all_runs, extra):
    path = write(events(all_runs), extra)
    report = check(contract(tracetui("learn", path).out), path)
    assert report.passed and not any("matched no span" in warning for warning in report.warnings)


@given(all_runs=files, shift=st.integers(-(10**9), 10**9), rng=st.randoms(use_true_random=True))
def test_ids_times_and_order_never_count(tracetui, write, all_runs, shift, rng):
    copy = events(all_runs, "new", shift)
    rng.shuffle(copy)
    path = write(events(all_runs))
    assert tracetui("diff", path, path).status == 0
    assert tracetui("diff", path, write(copy)).status == 0


@given(nodes=runs(damaged=False), data=st.data())
def test_check_and_diff_both_catch_a_required_child_that_is_taken_away(
    tracetui, contract, write, nodes, data
):
    nodes = [nodes[0]._replace(name="agent", metadata={})] + [
        node._replace(name=f"{node.name}@{node.parent}", kind="tool", status="ok", metadata={})
        for node in nodes[1:]
    ]
    names = [node.name for node in nodes]
    required = [node.name for node in nodes[1:] if names.count(names[node.parent]) == 1]
    assume(required)
    victim, rest = data.draw(st.sampled_from(required)), nodes[:1]
    for node in nodes[1:]:
        rest.append(node if node.name != victim and rest[node.parent] else None)
    whole, cut = write(events([nodes])), write(events([rest]))
    assert tracetui("check", contract(tracetui("learn", whole).out), cut).status == 1
    assert tracetui("diff", whole, cut).status == 1


@given(nodes=runs(damaged=False), most=st.integers(0, 3))
def test_descendants_are_counted_as_by_climbing(checked, nodes, most):
    counts = [0] * len(nodes)
    for node in nodes:
        above = node.parent if node.name == "search" else None
        while above is not None:
            counts[above] += 1
            above = nodes[above].parent
    report = checked(f"descendants: {{'*': {{max_count: {{search: {most}}}}}}}", events([nodes]))
    assert len(report.runs[0].violations) == sum(count > most for count in counts)


@pytest.mark.parametrize("format_", FORMATS[1:])
def test_formats_have_the_same_shape(tracetui, contract, tmp_path, format_):
    one, other = (generate(tmp_path / f"{name}.json", 200, "runs", name) for name in ("otlp", format_))
    assert tracetui("diff", one, other).status == 0
    assert check(contract(tracetui("learn", one).out), other)


def test_a_chain_100_000_deep(tracetui, contract, write):
    depth = 100_000
    chain = [started(f"s{n}", f"s{n - 1}" if n else None, name="step", kind="span") for n in range(depth)]
    path = write(chain, started("leaf", f"s{depth - 1}"))
    rules = """
        run: {max_depth: null, max_spans: null}
        descendants: {step: {require_all: [leaf], forbid: [leaf], max_count: {step: 99998}}}
        integrity: {no_open_spans: false}
    """
    (run,) = check(contract(rules), path).runs
    assert [(v.rule, v.span_id) for v in run.violations] == [
        ("descendants.max_count", "s0"),
        ("descendants.forbid", "leaf"),
    ]
    assert f"max_depth: {depth + 3}" in tracetui("learn", path).out
    result = tracetui("diff", path, write(chain))
    assert result.status == 1 and "… 99,996 levels …" in result.out and result.out.count("\n") < 10


def test_a_difference_at_every_level_prints_in_linear_size(tracetui, write):
    chain = [flat(f"s{n}", f"s{n - 1}" if n else None, name="step") for n in range(2000)]
    baseline, candidate = write(chain), write([{**record, "kind": "model"} for record in chain])
    for options in ([], ["--json"]):
        assert len(tracetui("diff", baseline, candidate, *options).out) < 2000 * 500
