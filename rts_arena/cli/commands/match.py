"""`rts match`."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import click

from rts_arena.arena import Clock, Plan, Sprt, Standing, play_match
from rts_arena.arena.sprt import SprtResult
from rts_arena.arena.tournaments.plan import DEFAULT_GAME_COUNT, compute_default_game_count
from rts_arena.cli import options
from rts_arena.cli.commands.tournament import format_report_heading, play_stored_tournament
from rts_arena.cli.gif_recorder import GifRecorder
from rts_arena.cli.output import format_count, print_json, print_result
from rts_arena.cli.progress import open_game_progress_bar
from rts_arena.cli.settings_options import RawSettings, add_settings_options
from rts_arena.cli.tables import print_faults, print_standings
from rts_arena.common.config import read_settings
from rts_arena.game import load_scenario
from rts_arena.game.scenarios import EngineName
from rts_arena.rpc.address import redact_token

DEFAULT_SPRT_GAME_LIMIT = 100_000

match_settings_options = add_settings_options(
    Plan, "raw_settings", ["concurrent", *Clock.model_fields]
)


@click.command()
@click.argument(
    "agents", nargs=-1, required=True, metavar="AGENT AGENT...", help=options.AGENT_HELP
)
@options.scenario_option(default=Plan.model_fields["scenario"].default, help=options.SCENARIO_HELP)
@options.map_option
@click.option(
    "--games",
    "game_count",
    type=int,
    metavar="N",
    help=f"Number of games. Default: {DEFAULT_GAME_COUNT}, rounded down to a multiple of the "
    f"number of agents, or up to {DEFAULT_SPRT_GAME_LIMIT:,} with --sprt.",
)
@options.seed_option(default=options.get_parameter_default(play_match, "seed"))
@match_settings_options
@options.gif_option()
@options.in_process_option
@options.engine_option
@click.option(
    "--sprt",
    "use_sprt",
    is_flag=True,
    help="Sequential probability ratio test: stop once it is known whether the first agent is "
    "stronger. --elo0, --elo1, --alpha and --beta imply --sprt.",
)
@add_settings_options(Sprt, "raw_sprt_settings")
@click.option(
    "--store",
    "store_games",
    is_flag=True,
    help="Store the games and their replays, and count them in the leaderboard.",
)
@click.option(
    "--name", metavar="NAME", help="Store the match under this name. If it exists, resume it."
)
@options.arena_options
@options.json_option
def run_match(
    agents: tuple[str, ...],
    scenario_name: str,
    map_name: str | None,
    game_count: int | None,
    seed: int,
    raw_settings: RawSettings,
    gif_path: Path | None,
    in_process: bool,
    engine: EngineName,
    use_sprt: bool,
    raw_sprt_settings: RawSettings,
    store_games: bool,
    name: str | None,
    arena_address: str | None,
    token: str | None,
    as_json: bool,
) -> None:
    """Play a match between agents. In each round, every agent plays every seat once."""
    if len(agents) < 2:
        raise click.UsageError(
            f"a match needs two or more agents, got {len(agents)}; use `rts eval` for one agent."
        )
    sprt = read_settings(Sprt, None, raw_sprt_settings) if use_sprt or raw_sprt_settings else None
    if sprt and game_count is None:
        game_count = DEFAULT_SPRT_GAME_LIMIT
    read_plan = partial(
        Plan.read,
        agents=agents,
        scenario=scenario_name,
        map=map_name,
        games=game_count,
        sprt=sprt,
        **raw_settings,
    )
    if not (store_games or name or arena_address):
        # Pass the seed separately, because `Plan` accepts only seeds that the store can hold.
        _play_unstored_match(read_plan(), seed, gif_path, in_process, engine, as_json)
        return
    if engine != "arena":
        raise click.UsageError(
            f"games with --engine {engine} cannot be stored, because they cannot be replayed."
        )
    if gif_path or in_process:
        raise click.UsageError(
            "a stored match does not support --in-process or --gif; use `rts replay` for a GIF."
        )
    plan = read_plan(name=name or "", seats=len(agents), seed=seed)
    report = play_stored_tournament(plan, arena_address, token)
    if as_json:
        print_json(report.model_dump())
    else:
        _print_match(format_report_heading(report), report.agents, report.sprt)


def open_match_progress_bar(
    agents: Sequence[str], game_count: int
) -> AbstractContextManager[Callable[[int], None]]:
    """Return a progress bar whose title names the agents, without directories or tokens."""
    title = " v ".join(Path(redact_token(agent)).name for agent in agents)
    return open_game_progress_bar(title, game_count)


def _play_unstored_match(
    plan: Plan,
    seed: int,
    gif_path: Path | None,
    in_process: bool,
    engine: EngineName,
    as_json: bool,
) -> None:
    scenario = load_scenario(plan.scenario, plan.map)
    game_count = plan.games or compute_default_game_count(len(plan.agents))
    recorder = GifRecorder(gif_path) if gif_path else None
    with open_match_progress_bar(plan.agents, game_count) as update_progress:
        result = play_match(
            plan.agents,
            scenario,
            games=game_count,
            seed=seed,
            concurrent=plan.concurrent,
            clock=plan.get_clock(),
            in_process=in_process,
            engine=engine,
            sprt=plan.sprt,
            on_progress=update_progress,
            on_frame=recorder.add_frame if recorder else None,
        )
    sprt_result = result.test.result if result.test else None
    if as_json:
        fields: dict[str, Any] = {
            "scenario": scenario.name,
            "seed": seed,
            "games": result.games,
            **({"sprt": sprt_result.model_dump()} if sprt_result else {}),
            "decisions_per_s": result.decisions_per_s,
            "agents": [asdict(standing) for standing in result.standings],
        }
        print_json(fields)
    else:
        heading = (
            f"{format_count(result.games, 'game')} of {scenario.name}, "
            f"{result.decisions_per_s:,.0f} decisions/s"
        )
        _print_match(heading, result.standings, sprt_result)
    if recorder:
        recorder.save_gif(plan.agents, scenario)


def _print_match(heading: str, standings: Sequence[Standing], sprt: SprtResult | None) -> None:
    print_result(heading)
    print_result()
    if standings:
        print_standings(standings, sprt)
        print_faults(standings)
