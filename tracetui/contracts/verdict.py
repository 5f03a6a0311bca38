"""What a contract has to say of one run."""

from msgspec import Struct

from tracetui.model.diagnostics import Diagnostic, clip_id, clip_name
from tracetui.model.span import Span


class Violation(Struct, rename="camel", frozen=True, gc=False):
    rule: str
    """The section and the key in the contract, as in `children.require_all`."""
    message: str
    span_id: str | None
    file: str
    line: int
    pending: bool = False
    """The run is still going, and may yet satisfy the rule."""
    inferred: bool = False
    """It rests on a retry or a fallback that was inferred."""

    @classmethod
    def of(cls, fault: Diagnostic, rule: str, *, pending: bool = False) -> "Violation":
        return cls(rule, fault.message.removesuffix("."), fault.span_id, fault.file, fault.line, pending)


class Verdict(Struct, rename="camel"):
    trace_id: str
    name: str
    span_count: int
    violations: list[Violation]
    warnings: list[str]
    """The rules that had nothing to judge, or only an estimate."""
    title: tuple[str, str] = ("", "")
    """For a test report: its group and its name."""

    @property
    def passed(self) -> bool:
        return all(violation.pending for violation in self.violations)


def named(span: Span) -> str:
    return f"{clip_name(span.label)} ({clip_id(span.id)})"


def figure(number: float) -> str:
    return f"{number:,.3f}".rstrip("0").removesuffix(".")
