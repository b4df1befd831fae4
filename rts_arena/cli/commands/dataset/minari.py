"""`rts dataset export` and `rts dataset import`."""

import click

from rts_arena.cli import options
from rts_arena.cli.commands.dataset.info import dataset_argument, print_dataset_summary
from rts_arena.cli.output import print_result
from rts_arena.trainers.data.minari_io import export_to_minari, import_from_minari

_minari_id_argument = click.argument(
    "minari_id", metavar="ID", help="A Minari dataset id, such as rts/harvest-v0."
)


@click.command()
@dataset_argument
@_minari_id_argument
def export_dataset(dataset_path: str, minari_id: str) -> None:
    """Copy a dataset into Minari's local storage."""
    export_to_minari(dataset_path, minari_id)
    print_result(f"Exported {minari_id}")


@click.command()
@_minari_id_argument
@dataset_argument
@options.json_option
def import_dataset(minari_id: str, dataset_path: str, as_json: bool) -> None:
    """Copy a dataset from Minari's local storage to a .npz file."""
    import_from_minari(minari_id, dataset_path)
    print_dataset_summary(dataset_path, as_json)
