"""`rts strike`."""

import click

from rts_arena.cli.output import print_result
from rts_arena.league.store.database import Store
from rts_arena.league.store.exclusions import exclude_agent, exclude_tournament


@click.command()
@click.argument("name", help="A tournament or, with --agent, an agent.")
@click.option(
    "--agent",
    "is_agent",
    is_flag=True,
    help="NAME is an agent: one version (NAME@3), or all its existing versions (NAME).",
)
@click.option("--undo", is_flag=True, help="Include the games again.")
def exclude_games(name: str, is_agent: bool, undo: bool) -> None:
    """Exclude a tournament's or an agent's games from the local leaderboards.

    The games stay in the store, and listings mark the tournament or agent as "struck".
    """
    set_excluded = exclude_agent if is_agent else exclude_tournament
    with Store() as store:
        set_excluded(store, name, excluded=not undo)
    if undo:
        print_result(f"{name} is no longer excluded from the leaderboards.")
    else:
        print_result(f"The games of {name} are excluded from the leaderboards.")
