"""`rts league train`."""

import click

from rts_arena.cli import options
from rts_arena.cli.commands.league.status import open_league_progress, print_league_status
from rts_arena.cli.output import print_notice
from rts_arena.cli.settings_options import RawSettings, add_settings_options
from rts_arena.cli.signals import EXIT_INTERRUPTED, format_resume_notice, handle_stop_signals
from rts_arena.league.training.state import get_league_directory
from rts_arena.trainers.league.settings import LeagueSettings
from rts_arena.trainers.league.train import train_league


@click.command()
@options.config_option
@options.workers_option
@options.ray_option
@options.json_option
@add_settings_options(LeagueSettings, "raw_settings")
def run_league(
    config_path: str | None,
    worker_count: int | None,
    ray_address: str | None,
    as_json: bool,
    raw_settings: RawSettings,
) -> None:
    """Train a league of main agents and exploiters, and register its snapshots.

    To resume an interrupted league, run the same command.
    """
    with handle_stop_signals() as stop_on_signal, open_league_progress() as update_progress:
        state = train_league(
            config=config_path,
            workers=worker_count,
            ray=ray_address,
            on_start=stop_on_signal,
            on_progress=update_progress,
            **raw_settings,
        )
    if not state.champion:
        print_notice(format_resume_notice(state.progress))
        raise click.exceptions.Exit(EXIT_INTERRUPTED)
    print_league_status(state, as_json, get_league_directory(state.name) / "report.png")
