"""`rts eval`."""

from pathlib import Path

import click

from rts_arena.arena import Evaluation, Plan, evaluate_agent
from rts_arena.cli import options
from rts_arena.cli.commands.match import match_settings_options, open_match_progress_bar
from rts_arena.cli.gif_recorder import GifRecorder
from rts_arena.cli.output import format_count, print_json, print_result
from rts_arena.cli.settings_options import RawSettings
from rts_arena.cli.tables import print_faults
from rts_arena.game import load_scenario
from rts_arena.game.scenarios import EngineName
from rts_arena.league.agent_resolution import resolve_default_scenario


@click.command()
@click.argument("agent", help=options.AGENT_HELP)
@options.scenario_option()
@options.map_option
@click.option(
    "--episodes",
    "episode_count",
    default=options.get_parameter_default(evaluate_agent, "episodes"),
    metavar="N",
    help="Number of games.",
)
@options.seed_option(default=options.get_parameter_default(evaluate_agent, "seed"))
@options.opponent_option
@match_settings_options
@options.gif_option()
@options.in_process_option
@options.engine_option
@options.json_option
def run_evaluation(
    agent: str,
    scenario_name: str | None,
    map_name: str | None,
    episode_count: int,
    seed: int,
    opponent: str | None,
    raw_settings: RawSettings,
    gif_path: Path | None,
    in_process: bool,
    engine: EngineName,
    as_json: bool,
) -> None:
    """Evaluate one agent: its mean return, win rate and resources gathered per game."""
    plan = Plan.read(None, **raw_settings)
    scenario = load_scenario(scenario_name or resolve_default_scenario(agent), map_name)
    agents = [agent, *scenario.list_opponent_names(opponent)]
    recorder = GifRecorder(gif_path) if gif_path else None
    with open_match_progress_bar(agents, episode_count) as update_progress:
        evaluation = evaluate_agent(
            agent,
            scenario,
            episodes=episode_count,
            seed=seed,
            opponent=opponent,
            concurrent=plan.concurrent,
            clock=plan.get_clock(),
            in_process=in_process,
            engine=engine,
            on_progress=update_progress,
            on_frame=recorder.add_frame if recorder else None,
        )
    if as_json:
        print_json(evaluation.to_dict())
    else:
        _print_evaluation(evaluation)
    if recorder:
        recorder.save_gif(agents, scenario)


def _print_evaluation(evaluation: Evaluation) -> None:
    players = " against ".join(evaluation.match.names[:2])
    standard_error = "" if evaluation.stderr is None else f" +/- {evaluation.stderr:.2f}"
    print_result(
        f"{players}, {format_count(evaluation.episodes, 'episode')} of {evaluation.scenario}"
    )
    print_result()
    print_result(f"mean return  {evaluation.mean_return:.2f}{standard_error}")
    print_result(f"win rate     {evaluation.win_rate:.1%}")
    print_result(f"gathered     {evaluation.gathered:.1f}")
    print_faults(evaluation.match.standings)
