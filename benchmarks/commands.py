"""The commands, as whole processes, against a bare `json.loads` pass over ordinary native spans."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.bench import TRACETUI, Figure, Traces, at_most, bare_pass, cost_of, costs_of
from benchmarks.generate import SHAPES

SPANS = 100_000
# As many spans with 25 kB prompts as make 500 MB.
PROMPT_SPANS = 20_000
CONTRACT = """\
run: {required_root: agent, max_depth: null, max_spans: null}
children:
  agent: {forbid: ["delete_*"]}
descendants:
  "*": {forbid: ["kind:fallback"]}
gates: {max_attempts: 9}
"""


def contract_in(traces: Traces) -> Path:
    path = traces.folder / "contract.yaml"
    path.write_text(CONTRACT)
    return path


def _commands(path: Path, contract: Path) -> dict[str, tuple[list, int]]:
    return {
        "list": (["list", path], 2),
        "stats": (["stats", path], 3),
        "check": (["check", contract, path], 3),
        "diff": (["diff", path, path], 6),
        "show --json": (["show", "--json", path], 6),
        "export --to events": (["export", "--to", "events", path], 6),
        "export --to otlp": (["export", "--to", "otlp", path], 6),
    }


def shapes(traces: Traces) -> Iterator[Figure]:
    """Every command on 100,000 spans of each shape."""
    for shape in SHAPES:
        if shape in ("prompts", "history"):
            continue
        commands = _commands(traces.get(SPANS, shape), contract_in(traces))
        bare, *costs = costs_of(
            bare_pass(traces.get(SPANS)), *([TRACETUI, *argv] for argv, _ in commands.values())
        )
        for (name, (_, limit)), cost in zip(commands.items(), costs, strict=True):
            yield at_most(
                f"{name}, {shape}", cost.seconds / bare.seconds, limit, "×", f"{cost.seconds:.2f} s"
            )


def formats(traces: Traces) -> Iterator[Figure]:
    """`list` on 100,000 spans in other formats, compressed and piped."""
    inputs = {
        "OTLP in batches": (traces.get(SPANS, format_="otlp"), 2),
        "OTLP a span a line": (traces.get(SPANS, format_="otlp-lines"), 2),
        "one Jaeger document": (traces.get(SPANS, format_="jaeger"), 4),
        "gzip": (traces.get(SPANS, suffix=".gz"), 2),
    }
    plain = traces.get(SPANS)
    bare, *costs = costs_of(bare_pass(plain), *([TRACETUI, "list", path] for path, _ in inputs.values()))
    costs.append(min(cost_of([TRACETUI, "list", "-"], piped=plain) for _ in range(3)))
    for (name, (_, limit)), cost in zip([*inputs.items(), ("a pipe", (plain, 2))], costs, strict=True):
        yield at_most(f"list, {name}", cost.seconds / bare.seconds, limit, "×", f"{cost.seconds:.2f} s")


def prompts(traces: Traces) -> Iterator[Figure]:
    """Memory with 500 MB of prompts."""
    path = traces.get(PROMPT_SPANS, "prompts")
    for name, (argv, _) in _commands(path, contract_in(traces)).items():
        cost = cost_of([TRACETUI, *argv])
        yield at_most(name, cost.megabytes, 120, " MB", f"{cost.seconds:.2f} s")
    others = {
        "list, a pipe": cost_of([TRACETUI, "list", "-"], piped=path),
        "list, OTLP": cost_of([TRACETUI, "list", traces.get(PROMPT_SPANS, "prompts", "otlp")]),
    }
    for name, cost in others.items():
        yield at_most(name, cost.megabytes, 120, " MB", f"{cost.seconds:.2f} s")


def million(traces: Traces) -> Iterator[Figure]:
    """One trace of a million spans, and how the time grows on the way there."""
    path = traces.get(10 * SPANS, "giant")
    bare, listing = costs_of(bare_pass(path), [TRACETUI, "list", path], rounds=2)
    note = f"{listing.seconds:.1f} s against {bare.seconds:.1f} s"
    yield at_most("list, giant", listing.seconds / bare.seconds, 2, "×", note)
    yield at_most("list, giant, peak memory", listing.megabytes, 500, " MB")
    for shape in ("runs", "giant", "chain", "wide"):
        for name in ("list", "stats"):
            paths = [traces.get(spans, shape) for spans in (SPANS // 10, SPANS, 10 * SPANS)]
            small, medium, large = costs_of(*([TRACETUI, name, path] for path in paths), rounds=2)
            growth = max(medium.seconds / small.seconds, large.seconds / medium.seconds)
            note = f"{small.seconds:.2f}, {medium.seconds:.2f}, {large.seconds:.1f} s"
            yield at_most(f"{name}, {shape}, ten times the spans", growth, 13, "×", note)
