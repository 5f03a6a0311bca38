"""The tables of runs and of operations, for the explorer and for `list` and `stats`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Generic, TypeVar

from tracetui.analysis.stats import OperationStats
from tracetui.analysis.summary import Summary
from tracetui.view import units
from tracetui.view.palette import GLYPHS, OUTCOME_ROLES, kind_role
from tracetui.view.sparkline import sparkline
from tracetui.view.text import Line, cells, clip, pad

T = TypeVar("T")

_GAP = "  "


@dataclass(eq=False)
class Column(Generic[T]):
    title: str
    value: Callable[[T], Any]
    show: Callable[[Any], str] = str
    role: Callable[[T], str] = lambda _: ""
    numeric: bool = True
    dispensable: int = 0
    """On a narrow screen the columns with the highest numbers go first."""
    qualify: Callable[[T, str], str] = lambda _, text: text

    def text(self, item: T) -> str:
        value = self.value(item)
        return "" if value is None else self.qualify(item, self.show(value))


def _count(count: int) -> str:
    return f"{count:,}" if count else ""


def _at_least(item: Summary | OperationStats, figure: str) -> str:
    return units.at_least(figure, is_complete=item.usage_complete)


def _cost(stats: OperationStats, _: str) -> str:
    return units.cost(stats.cost_usd, stats.estimated_cost_usd, is_complete=stats.usage_complete)


def _outcome(outcome: str) -> str:
    return f"{GLYPHS[OUTCOME_ROLES[outcome]]} {outcome}"


RUN_COLUMNS: Sequence[Column[Summary]] = (
    Column("Run", lambda run: run.trace_id, role=lambda _: "muted", numeric=False),
    Column("Name", lambda run: run.name, numeric=False),
    Column(
        "Outcome", lambda run: run.outcome, _outcome, lambda run: OUTCOME_ROLES[run.outcome], numeric=False
    ),
    Column("Started", lambda run: run.started_at_ms, units.clock, lambda _: "muted", dispensable=4),
    Column("Wall", lambda run: run.wall_ms, units.duration),
    Column("Spans", lambda run: run.span_count, _count),
    Column(
        "Failed",
        lambda run: run.failed,
        _count,
        lambda run: "error" if run.failed > run.recovered else "recovered",
    ),
    Column("Open", lambda run: run.open, _count, lambda _: "open"),
    Column("Tokens", lambda run: run.tokens, units.compact, dispensable=1, qualify=_at_least),
    Column("Cost", lambda run: run.cost_usd, units.dollars, dispensable=3, qualify=_at_least),
)


def _context(stats: OperationStats, peak: str) -> str:
    return f"{sparkline(stats.context, 8)} {peak:>5}" if len(stats.context) > 1 else peak


STATS_COLUMNS: Sequence[Column[OperationStats]] = (
    Column("Operation", lambda stats: stats.label, numeric=False),
    Column(
        "Kind",
        lambda stats: stats.kind,
        role=lambda stats: kind_role(stats.kind),
        numeric=False,
        dispensable=6,
    ),
    Column("Model", lambda stats: stats.model, role=lambda _: "muted", numeric=False, dispensable=7),
    Column("Count", lambda stats: stats.count, _count),
    Column("Errors", lambda stats: stats.errors, _count, lambda _: "error"),
    Column("Retries", lambda stats: stats.retries, _count, lambda _: "recovered"),
    Column("p50", lambda stats: stats.p50_ms, units.duration, dispensable=4),
    Column("p95", lambda stats: stats.p95_ms, units.duration),
    Column("Total", lambda stats: stats.total_ms, units.duration, dispensable=1),
    Column("Self time sum", lambda stats: stats.self_ms, units.duration, lambda _: "bold"),
    Column("Tokens", lambda stats: stats.tokens, units.compact, qualify=_at_least),
    Column("Cached", lambda stats: stats.cached_tokens, units.compact, dispensable=3),
    Column(
        "Context",
        lambda stats: max(stats.context, default=None),
        units.compact,
        lambda _: "model",
        dispensable=5,
        qualify=_context,
    ),
    Column(
        "Cost",
        lambda stats: (stats.cost_usd or 0) + (stats.estimated_cost_usd or 0),
        dispensable=2,
        qualify=_cost,
    ),
)


class Layout(Generic[T]):
    """The columns that fit `width`, each as wide as `sample` needs. Without a width nothing is left out."""

    def __init__(
        self,
        columns: Sequence[Column[T]],
        sample: Sequence[T],
        width: int | None,
        former: "Layout[T] | None" = None,
    ) -> None:
        """No column needs less than in the `former` layout, so that scrolling does not shake the table."""
        self._needs: dict[Column[T], int] = {
            column: max(
                former._needs[column] if former else len(column.title),
                max((cells(clip(column.text(item), 64)) for item in sample), default=0),
            )
            for column in columns
        }
        self.widths = self._needs.copy()
        if width is None:
            return
        flexible = columns[:2]
        for column in sorted(columns, key=lambda column: -column.dispensable):
            slack = sum(max(self.widths.get(each, 0) - 16, 0) for each in flexible if not each.numeric)
            if column.dispensable and self._total() - slack > width:
                del self.widths[column]
        while self._total() > width:
            widest = max(
                (column for column in self.widths if not column.numeric), key=self.widths.__getitem__
            )
            if self.widths[widest] <= 8:
                break
            self.widths[widest] -= 1

    def header(self, sorted_by: Column[T] | None = None, mark: str = "") -> Line:
        line: Line = []
        for column, width in self.widths.items():
            title = pad(column.title, width, right=column.numeric)
            chosen = column is sorted_by
            if chosen and not column.numeric:
                title = (column.title + mark).ljust(width + 1)[: width + 1]
            else:
                title += mark if chosen else " "
            line.append((" " + title, "accent bold" if chosen else "muted"))
        return line

    def line(self, item: T) -> Line:
        return [(self.cell(column, column.text(item)), column.role(item)) for column in self.widths]

    def cell(self, column: Column[T], text: str) -> str:
        return f" {pad(text, self.widths[column], right=column.numeric)} "

    def column_at(self, cell: int) -> Column[T] | None:
        for column, width in self.widths.items():
            if (cell := cell - width - len(_GAP)) < 0:
                return column
        return None

    def _total(self) -> int:
        return sum(self.widths.values()) + len(_GAP) * len(self.widths)


def table_lines(columns: Sequence[Column[T]], items: Sequence[T], width: int | None) -> Iterator[Line]:
    """Column by column, so that each distinct text is measured and padded once."""
    texts = {column: list(map(column.text, items)) for column in columns}
    widest = [items[each.index(max(dict.fromkeys(each), key=cells))] for each in texts.values() if each]
    layout = Layout(columns, widest, width)
    yield layout.header()
    pieces = [
        zip(map(cache(partial(layout.cell, column)), texts[column]), map(column.role, items), strict=True)
        for column in layout.widths
    ]
    yield from map(list, zip(*pieces, strict=True))
