"""The `tracetui` command: finds the subcommand, and turns failures into a sentence and an exit status."""

import gc
import os
import sys
from importlib import import_module
from typing import NoReturn

import click

from tracetui.errors import TracetuiError

# Each is the `command` of the module of that name in this package, imported only when it is run.
COMMANDS = ("explore", "list", "show", "stats", "check", "learn", "diff", "export", "record", "demo")
ERROR = 2
_INTERRUPTED = 130


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"tracetui.cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        is_piped = not args and sys.stdin is not None and not sys.stdin.isatty()
        names_no_command = args and args[0] not in (*COMMANDS, "-h", "--help", "--version")
        if (is_piped or names_no_command) and not ctx.resilient_parsing:
            args = ["explore", *args]
        return super().parse_args(ctx, args)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(package_name="tracetui")
def cli() -> None:
    """Explore the traces of AI agents, and check them in CI.

    `tracetui FILE...` opens the explorer and follows the files as they grow.
    """


def run(args: list[str]) -> int:
    """Run a command line and return its exit status."""
    from tracetui.cli.output import warn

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
