"""`tracetui help`."""

import click

from tracetui.cli.main import COMMANDS, cli


@click.command("help")
@click.argument("name", metavar="[COMMAND]", required=False, type=click.Choice(COMMANDS))
def command(name: str | None) -> None:
    """Print this help, or a command's."""
    with cli.make_context("tracetui", [name, "--help"] if name else ["--help"], parent=None) as context:
        cli.invoke(context)
