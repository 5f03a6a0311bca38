"""`tracetui FILE...`."""

import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

import click

from tracetui.cli.selection import files_argument, inputs_named, run_options, span_option, where_option
from tracetui.errors import TracetuiError

if TYPE_CHECKING:
    from tracetui.analysis.query import Query
    from tracetui.model.assembler import PendingLimits
    from tracetui.view.child_process import ChildProcess
    from tracetui.view.palette import Scheme

_THEMES = ("dark", "light", "terminal")
_WARM_UP_SECONDS = 0.03


@click.command("explore")
@files_argument
@run_options
@span_option
@where_option
@click.option(
    "--contract",
    type=click.Path(readable=False),
    metavar="FILE",
    help="Show what breaks this contract in the panel.",
)
@click.option("--theme", type=click.Choice(_THEMES), help="Colours; also $TRACETUI_THEME.")
@click.option(
    "--pending-ttl",
    type=click.FloatRange(0),
    default=300,
    show_default=True,
    metavar="SECONDS",
    help="How long an end that arrives live waits for its start.",
)
@click.option(
    "--pending-limit",
    type=click.IntRange(0),
    default=100_000,
    show_default=True,
    metavar="N",
    help="How many such ends wait at once.",
)
@click.pass_context
def command(
    context: click.Context,
    files: tuple[str, ...],
    trace_id: str | None,
    last: bool,
    span_id: str | None,
    where: "Query | None",
    contract: str | None,
    theme: str | None,
    pending_ttl: float,
    pending_limit: int,
) -> None:
    """Explore the files and follow them (the default command)."""
    if not has_terminal():
        from tracetui.cli import output, show

        if contract is not None:
            output.warn("--contract is for the explorer; without a terminal, use `tracetui check`.")
        context.invoke(show.command, files=files, trace_id=trace_id, last=last, span_id=span_id, where=where)
        return
    from tracetui.model.assembler import PendingLimits

    limits = PendingLimits(pending_ttl, pending_limit)
    open_explorer(
        inputs_named(files),
        contract=contract,
        trace_id=trace_id,
        span_id=span_id,
        where=where,
        last=last,
        theme=theme,
        limits=limits,
    )


def has_terminal() -> bool:
    # Textual draws on standard error.
    return sys.stdout.isatty() and sys.stderr.isatty() and os.environ.get("TERM") != "dumb"


def open_explorer(
    names: Sequence[str],
    *,
    child: "ChildProcess | None" = None,
    title: str | None = None,
    contract: str | None = None,
    trace_id: str | None = None,
    span_id: str | None = None,
    where: "Query | None" = None,
    last: bool = False,
    theme: str | None = None,
    limits: "PendingLimits | None" = None,
) -> None:
    """Returns when the person quits, or the process is asked to end."""
    from tracetui.tui import workarounds
    from tracetui.tui.app import ExplorerApp
    from tracetui.view.state.explorer_state import ExplorerState
    from tracetui.view.state.feed import Feed

    rules = None
    if contract is not None:
        from tracetui.contracts.loading import load_contract

        rules = load_contract(contract)
    if "-" in names and os.isatty(0):
        raise TracetuiError("Standard input is the keyboard; pipe a trace in, or name a file.")
    feed = Feed(names, limits, workarounds.free_the_keyboard())
    state = ExplorerState(
        feed,
        title=title,
        contract=rules,
        child=child,
        trace_id=trace_id,
        span_id=span_id,
        where=where,
        last=last,
    )
    state.warm_up(_WARM_UP_SECONDS)
    if not state.refusal:
        workarounds.share_the_interpreter()
        app = ExplorerApp(state, _scheme(theme))
        app.run()
        if app.return_code:
            raise click.exceptions.Exit(app.return_code)
    if state.refusal:
        raise TracetuiError(state.refusal)


def _scheme(theme: str | None) -> "Scheme":
    if os.environ.get("NO_COLOR"):
        return "mono"
    # Textual would take an empty one for a yes, and turn every colour into a grey.
    os.environ.pop("NO_COLOR", None)
    theme = theme or os.environ.get("TRACETUI_THEME")
    if theme in _THEMES:
        return cast("Scheme", theme)
    from rich.console import Console

    # Rounded to sixteen colours, the shades of the other themes run together.
    if Console(stderr=True).color_system in ("standard", "windows"):
        return "terminal"
    return "light" if os.environ.get("COLORFGBG", "").rpartition(";")[2] in ("7", "15") else "dark"
