"""`rts record`."""

from pathlib import Path

import click

from rts_arena.cli import options
from rts_arena.cli.commands.dataset.info import print_dataset_summary
from rts_arena.cli.progress import open_game_progress_bar
from rts_arena.game import load_scenario
from rts_arena.game.interface import ActionSetName
from rts_arena.league.agent_resolution import resolve_default_scenario
from rts_arena.trainers.data.human_games import are_human_players, export_human_games
from rts_arena.trainers.data.record import record_dataset
from rts_arena.workers.pool import WorkerPool


def _parse_weights(text: str) -> list[float]:
    try:
        return [float(weight) for weight in text.split(",")]
    except ValueError as error:
        raise click.BadParameter(
            f"expected comma-separated numbers, such as 3,1, got {text!r}."
        ) from error


@click.command()
@click.argument("agents", nargs=-1, required=True, metavar="AGENT...", help=options.AGENT_HELP)
@options.scenario_option()
@options.map_option
@click.option(
    "--games",
    "game_count",
    default=options.get_parameter_default(record_dataset, "game_count"),
    metavar="N",
    help="Total number of games, over all agents.",
)
@click.option(
    "--weights",
    type=_parse_weights,
    metavar="W,W...",
    help="Relative number of games for each agent. Default: equal.",
)
@click.option(
    "--out", "output_path", metavar="FILE", help="Output dataset. Default: datasets/SCENARIO.npz."
)
@options.seed_option(default=options.get_parameter_default(record_dataset, "seed"))
@options.opponent_option
@click.option(
    "--observation",
    metavar="NAME",
    help="Observation to record: planes, overview, classic or units. Default: the observation that "
    "`rts train dt` uses.",
)
@click.option(
    "--actions",
    "action_set",
    type=click.Choice(["macro", "full", "orders"]),
    help="For a human player, export the games with this action set. Default: the action "
    "set of the latest game.",
)
@options.workers_option
@options.ray_option
@options.json_option
def record_games(
    agents: tuple[str, ...],
    scenario_name: str | None,
    map_name: str | None,
    game_count: int,
    weights: list[float] | None,
    output_path: str | None,
    seed: int,
    opponent: str | None,
    observation: str | None,
    action_set: ActionSetName | None,
    worker_count: int | None,
    ray_address: str | None,
    as_json: bool,
) -> None:
    """Record games of one or more agents as a dataset for offline learning.

    If the names are those of human players, export their stored games instead.
    """
    if are_human_players(agents):
        output_path = output_path or _get_default_path(agents[0])
        scenario_filter = load_scenario(scenario_name, map_name) if scenario_name else None
        export_human_games(
            agents, output_path, scenario_filter, actions=action_set, observation=observation
        )
    elif action_set:
        raise click.UsageError(
            "--actions applies only to human players; an agent is recorded with its own action set."
        )
    else:
        scenario = load_scenario(scenario_name or resolve_default_scenario(*agents), map_name)
        output_path = output_path or _get_default_path(scenario.name)
        with (
            open_game_progress_bar(f"recording {scenario.name}", game_count) as update_progress,
            WorkerPool(worker_count, ray_address) as worker_pool,
        ):
            record_dataset(
                agents,
                output_path,
                scenario,
                game_count=game_count,
                weights=weights,
                seed=seed,
                opponent=opponent,
                observation=observation,
                worker_pool=worker_pool,
                on_progress=update_progress,
            )
    print_dataset_summary(output_path, as_json)


def _get_default_path(stem: str) -> str:
    return str(Path("datasets", f"{stem}.npz"))
