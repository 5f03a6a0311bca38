"""The `tracetui` command: finds the subcommand, and turns failures into a sentence and an exit status."""

import gc
import os
import sys
from importlib import import_module
from typing import TYPE_CHECKING, NoReturn

import click

from tracetui.errors import TracetuiError

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

# Each is the `command` of the module of that name in this package, imported only when it is run.
COMMANDS = (
    "explore",
    "list",
    "show",
    "stats",
    "check",
    "learn",
    "diff",
    "export",
    "record",
    "demo",
    "completion",
    "help",
)
ERROR = 2
_INTERRUPTED = 130


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"tracetui.cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        is_bare = not args and not ctx.resilient_parsing and _has_pipe_or_terminal()
        names_no_command = args and args[0] not in (*COMMANDS, "-h", "--help", "--version")
        if names_no_command and not ctx.resilient_parsing:
            _refuse_a_slip(args[0])
        if names_no_command or is_bare:
            args = ["explore", *args]
        return super().parse_args(ctx, args)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> "list[CompletionItem]":
        """The first argument may also be a file, or an option of the explorer."""
        from click.shell_completion import CompletionItem

        from tracetui.cli.explore import command as explore

        words = super().shell_complete(ctx, incomplete)
        if not incomplete.startswith("-"):
            return [*words, CompletionItem(incomplete, type="file")]
        return words + explore.shell_complete(click.Context(explore, help_option_names=[]), incomplete)


def _has_pipe_or_terminal() -> bool:
    from tracetui.cli.explore import has_terminal

    return sys.stdin is not None and (not sys.stdin.isatty() or has_terminal())


def _refuse_a_slip(word: str) -> None:
    """The explorer would wait for a file of that name."""
    if word.isalpha() and not os.path.lexists(word):
        from difflib import get_close_matches

        for meant in get_close_matches(word.lower(), COMMANDS, 1, 0.75):
            raise TracetuiError(
                f"{word} is no command or file. Did you mean `tracetui {meant}`? "
                f"To wait for a file, write ./{word}."
            )


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(package_name="tracetui")
def cli() -> None:
    """Explore the traces of AI agents, and check them in CI.

    `tracetui FILE...` opens the explorer and follows the files as they grow. `tracetui` alone
    lists the traces here, and this project's sessions of Claude Code, Codex and Gemini CLI.
    """


def run(args: list[str]) -> int:
    """Run a command line and return its exit status."""
    from tracetui.cli.output import warn

    if sys.stdout is None:
        warn("Standard output is closed, so there is nowhere to print the result.")
        return ERROR
    try:
        try:
            with cli.make_context("tracetui", list(args)) as context:
                cli.invoke(context)
        finally:
            sys.stdout.flush()
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except TracetuiError as error:
        warn(str(error))
        return ERROR
    except (KeyboardInterrupt, click.Abort):
        return _INTERRUPTED
    except BrokenPipeError:
        return 0
    except OSError as error:
        warn(f"Cannot write {error.filename or 'the output'}: {error.strerror}.")
        return ERROR
    except MemoryError:
        warn("Out of memory; try a smaller file, or `export --split` on a machine with more.")
        return ERROR
    return 0


def main() -> NoReturn:
    if "_TRACETUI_COMPLETE" in os.environ:
        cli(prog_name="tracetui")
    # A forest has no garbage in it, and looking for some costs a tenth of the load.
    gc.set_threshold(50_000, 50, 1000)
    status = run(sys.argv[1:])
    sys.stderr.flush()
    # Freeing a million spans one by one takes a second, and the system does it at once.
    os._exit(status)
