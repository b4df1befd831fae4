"""`rts agent new`."""

import shlex
from pathlib import Path

import click

from rts_arena.agents.bot_loader import write_bot_template
from rts_arena.cli.output import print_result

_DEFAULT_FILE_NAME = "my_bot.py"


@click.command()
@click.argument(
    "file_name",
    default=_DEFAULT_FILE_NAME,
    metavar="[FILE]",
    help=f"The file to create. Default: {_DEFAULT_FILE_NAME}.",
)
def create_bot_file(file_name: str) -> None:
    """Create a working bot from a template."""
    bot_path = Path(file_name).expanduser()
    write_bot_template(bot_path)
    match_command = shlex.join(["rts", "match", str(bot_path), "random"])
    print_result(f"Wrote {bot_path}. Try it: {match_command}")
