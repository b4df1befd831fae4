"""`rts dataset info`."""

from pathlib import Path

import click

from rts_arena.cli import options
from rts_arena.cli.output import format_count, print_json, print_result, print_table
from rts_arena.trainers.data.dataset import Dataset

dataset_argument = click.argument("dataset_path", metavar="FILE", help="A .npz dataset.")


@click.command()
@dataset_argument
@options.json_option
def show_dataset(dataset_path: str, as_json: bool) -> None:
    """Show a dataset's scenario and size, and the mean return of each agent in it."""
    print_dataset_summary(dataset_path, as_json)


def print_dataset_summary(dataset_path: str, as_json: bool) -> None:
    """Print the output of `rts dataset info`."""
    with Dataset(Path(dataset_path).expanduser()) as dataset:
        header, games, size_bytes = dataset.header, dataset.games, dataset.path.stat().st_size
    step_count = int(games["steps"].sum())
    agents = [
        {"name": name, "games": len(returns), "mean_return": float(returns.mean())}
        for agent_index, name in enumerate(header.agents)
        if len(returns := games["return"][games["agent"] == agent_index])
    ]
    if as_json:
        print_json(
            {
                "dataset": dataset_path,
                "scenario": dataset.scenario.name,
                "games": len(games),
                "steps": step_count,
                "bytes": size_bytes,
                "observation": header.observation,
                "actions": header.actions,
                "agents": agents,
            }
        )
        return
    print_result(
        f"{dataset_path}: {format_count(len(games), 'game')} of {dataset.scenario.name}, "
        f"{step_count:,} steps, {size_bytes / 1e6:.1f} MB"
    )
    print_result(f"observation {header.observation}, actions {header.actions}")
    print_result()
    rows = [
        [str(agent["name"]), str(agent["games"]), f"{agent['mean_return']:.2f}"] for agent in agents
    ]
    print_table([["agent", "games", "mean return"], *rows])
