"""Every key, in the one table that the keyboard, the help page and the command palette share."""

from collections.abc import Callable
from typing import NamedTuple

from tracetui.explorer import actions, copying, jumps
from tracetui.explorer.details import DetailsPane
from tracetui.explorer.explorer import Explorer
from tracetui.explorer.help import HelpPage
from tracetui.explorer.pager import Pager
from tracetui.explorer.pane import Pane
from tracetui.explorer.run import RunView

Act = Callable[[Explorer], object]
_ZOOM = 2
_PAN = 0.25


class Key(NamedTuple):
    names: str
    """As the terminal reports them, with spaces between."""
    does: str
    act: Act


def _in_focus(act: Callable[[Pane], object]) -> Act:
    return lambda explorer: explorer.focus is not None and act(explorer.focus)


def _on_run(act: Callable[[Explorer, RunView], object]) -> Act:
    """Such a key first brings the tree back."""

    def on_run(explorer: Explorer) -> None:
        explorer.open_page(None)
        explorer.lower_focus = None
        if explorer.run:
            act(explorer, explorer.run)

    return on_run


def _in_tree(act: Callable[[RunView], object]) -> Act:
    """Such a key does nothing elsewhere."""
    return lambda explorer: isinstance(explorer.focus, RunView) and act(explorer.focus)


def _to_match(direction: int) -> Act:
    in_tree = _on_run(lambda it, _: jumps.to_match(it, direction))
    return lambda it: it.page.go_to_match(direction) if isinstance(it.page, Pager) else in_tree(it)


def _on_span(act: Act) -> Act:
    """Such a key does nothing while a page hides the span."""
    return lambda it: (it.page is None or isinstance(it.page, DetailsPane)) and act(it)


def _fold_to(depth: int) -> Key:
    return Key(str(depth), f"fold to depth {depth}", _on_run(lambda _, run: run.tree.fold_to(depth)))


def _toggle_help(explorer: Explorer) -> None:
    sections = {title: [(key.names, key.does) for key in keys] for title, keys in SECTIONS.items()}
    explorer.open_page(None if isinstance(explorer.page, HelpPage) else HelpPage(explorer.work, sections))


SECTIONS: dict[str, list[Key]] = {
    "Jump": [
        Key("e", "next failure", _on_run(lambda it, _: jumps.to_next(it, "failure", 1))),
        Key("E", "previous failure", _on_run(lambda it, _: jumps.to_next(it, "failure", -1))),
        Key("r", "next attempt or fallback", _on_run(lambda it, _: jumps.to_attempt(it, 1))),
        Key("R", "previous attempt or fallback", _on_run(lambda it, _: jumps.to_attempt(it, -1))),
        Key("o", "next open span", _on_run(lambda it, _: jumps.to_next(it, "open span", 1))),
        Key("O", "previous open span", _on_run(lambda it, _: jumps.to_next(it, "open span", -1))),
    ],
    "Search": [
        Key("/", "search", actions.search),
        Key("n", "next match", _to_match(1)),
        Key("N", "previous match", _to_match(-1)),
        Key("F", "only matches and their ancestors", _on_run(lambda it, _: actions.toggle_filter(it))),
    ],
    "Time": [
        Key("+ =", "zoom in", _on_run(lambda _, run: run.zoom(_ZOOM))),
        Key("-", "zoom out", _on_run(lambda _, run: run.zoom(1 / _ZOOM))),
        Key("z", "fit the span", _on_run(actions.fit_span)),
        Key("Z", "fit the run", _on_run(lambda _, run: run.axis.fit_run())),
        Key("<", "pan to earlier", _on_run(lambda _, run: run.axis.pan(-_PAN))),
        Key(">", "pan to later", _on_run(lambda _, run: run.axis.pan(_PAN))),
        Key("c", "critical path", _on_run(lambda it, _: actions.toggle_critical_path(it))),
        Key("s", "statistics: most time, most tokens", actions.toggle_stats),
    ],
    "Runs": [
        Key("[", "previous run", _on_run(lambda it, run: actions.step_run(it, run, -1))),
        Key("]", "next run", _on_run(lambda it, run: actions.step_run(it, run, 1))),
        Key("t", "table of runs", actions.toggle_runs),
        Key("f", "follow the newest run", actions.follow),
        Key("m", "mark this run", _on_run(actions.mark)),
        Key("D", "compare with the marked run", _on_run(actions.compare_with_marked)),
    ],
    "Move": [
        Key("up k", "up", _in_focus(lambda pane: pane.move(-1))),
        Key("down j", "down", _in_focus(lambda pane: pane.move(1))),
        Key("pageup", "a page up", _in_focus(lambda pane: pane.page(-1))),
        Key("pagedown", "a page down", _in_focus(lambda pane: pane.page(1))),
        Key("g home", "to the top", _in_focus(lambda pane: pane.go_first())),
        Key("G end", "to the bottom, and keep to it", _in_focus(lambda pane: pane.go_last())),
    ],
    "Fold": [
        Key("left h", "fold, or go to the parent", _in_tree(lambda run: run.tree.collapse())),
        Key("right l", "unfold, or go to the child", _in_tree(lambda run: run.tree.expand())),
        Key("space", "fold or unfold", _in_tree(lambda run: run.tree.toggle())),
        *map(_fold_to, range(1, 10)),
        Key("0", "unfold all", _on_run(lambda _, run: run.tree.fold_to(None))),
    ],
    "Panes": [
        Key("enter", "details in full; open", actions.enter),
        Key("tab", "next pane", lambda it: actions.next_pane(it, 1)),
        Key("shift+tab", "previous pane", lambda it: actions.next_pane(it, -1)),
        Key("d", "diagnostics panel", actions.toggle_panel),
        Key("y", "copy the span as JSON", _on_span(copying.copy_span)),
        Key("Y", "copy the subtree as text", _on_span(copying.copy_subtree)),
        Key("?", "help", _toggle_help),
        Key("escape", "close, cancel or go back", actions.go_back),
        Key("q ctrl+c ctrl+q", "quit", actions.leave),
    ],
}
_BY_NAME = {name: key for keys in SECTIONS.values() for key in keys for name in key.names.split()}


def press(explorer: Explorer, name: str) -> None:
    def act(explorer: Explorer) -> None:
        if explorer.is_asking_to_quit:
            explorer.is_asking_to_quit, explorer.wants_exit = False, name in ("y", "Y", "q", "ctrl+c")
        elif explorer.prompt and name not in ("ctrl+c", "ctrl+q"):
            explorer.prompt.press(name)
            explorer.prompt = None if explorer.prompt.is_done else explorer.prompt
        elif (explorer.focus is None or not explorer.focus.press(name)) and name in _BY_NAME:
            _BY_NAME[name].act(explorer)

    perform(explorer, act)


def perform(explorer: Explorer, act: Act) -> None:
    """Whatever a person does stops the explorer from turning to newer runs, and drops what was put off."""
    explorer.is_following &= explorer.run is None
    explorer.deferred, explorer.notice = None, []
    explorer.refresh()
    act(explorer)
    explorer.refresh()
