"""What is wrong with the input, said so that a person can act on it."""

from collections import Counter
from typing import Literal, get_args

from msgspec import Struct

Code = Literal[
    "span_left_open",
    "torn_line",
    "partial_input",
    "parent_missing",
    "cycle_detected",
    "end_without_start",
    "duplicate_start",
    "duplicate_end",
    "end_before_start",
    "unknown_status",
    "suspect_time",
    "bad_line",
]
CODES: tuple[Code, ...] = get_args(Code)
UNREAD_CODES: tuple[Code, ...] = ("bad_line", "torn_line", "partial_input")
"""Those that mean that spans may be missing."""
KEPT_PER_CODE = 1000


class Diagnostic(Struct, rename="camel", frozen=True, gc=False):
    code: Code
    trace_id: str | None
    span_id: str | None
    file: str
    line: int
    message: str


class Diagnostics:
    """Counts every diagnostic, and keeps the first thousand of each code."""

    def __init__(self) -> None:
        self.kept: list[Diagnostic] = []
        self.counts: Counter[Code] = Counter()

    def add(self, diagnostic: Diagnostic) -> None:
        self.counts[diagnostic.code] += 1
        if self.counts[diagnostic.code] <= KEPT_PER_CODE:
            self.kept.append(diagnostic)

    def update(self, other: "Diagnostics") -> None:
        for diagnostic in other.kept:
            self.add(diagnostic)
        self.counts.update(dict(other.not_kept()))

    def forget(self, trace_ids: set[str]) -> None:
        self.counts -= Counter(found.code for found in self.kept if found.trace_id in trace_ids)
        self.kept = [found for found in self.kept if found.trace_id not in trace_ids]

    def in_order(self) -> list[Diagnostic]:
        return sorted(self.kept, key=lambda found: (CODES.index(found.code), found.file, found.line))

    def not_kept(self) -> list[tuple[Code, int]]:
        return list((self.counts - Counter(found.code for found in self.kept)).items())


def clip_id(identifier: str) -> str:
    """Enough of an id to find it by."""
    return identifier if len(identifier) <= 18 else f"{identifier[:8]}…{identifier[-6:]}"


def clip_name(name: str) -> str:
    return (name if len(name) <= 60 else name[:59] + "…") or "(unnamed)"
