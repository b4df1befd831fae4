"""Arguments and options that several commands share."""

import inspect
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

from rts_arena.common.files import check_writable

AGENT_HELP = (
    "A built-in agent (such as random, hunter or gadt), a registered name, a .safetensors "
    "checkpoint, a bot (my_bot.py:MyBot), a combined agent's .yaml file or grpc://host:port."
)
SCENARIO_HELP = (
    "duel, skirmish, ffa, simple1v1, random1v1, full1v1, harvest, cartpole or a .yaml file."
)
PORT_RANGE = click.IntRange(0, 65535)


def get_parameter_default(function: Callable[..., Any], parameter_name: str) -> Any:
    """Return the default value of a parameter, so that an option need not repeat that value."""
    return inspect.signature(function).parameters[parameter_name].default


def parse_output_path(
    suffix: str, context: click.Context, option: click.Parameter, value: str | None
) -> Path | None:
    """Option callback that returns `value` as a writable path, which must end in `suffix`."""
    if value is None:
        return None
    if not value.lower().endswith(suffix):
        raise click.BadParameter(f"expected a file name that ends in {suffix}, got {value!r}.")
    check_writable(path := Path(value).expanduser())
    return path


def check_output_format(as_json: bool, as_csv: bool) -> None:
    """Raise `UsageError` if both `--json` and `--csv` were passed."""
    if as_json and as_csv:
        raise click.UsageError("--json and --csv are mutually exclusive.")


def arena_options[F: Callable[..., Any]](function: F) -> F:
    """Add `--arena` and `--token`, as the parameters `arena_address` and `token`."""
    return _arena_option(token_option(function))


_arena_option = click.option(
    "--arena", "arena_address", metavar="HOST:PORT", help="Use this server, not the local store."
)
token_option = click.option(
    "--token", metavar="TOKEN", help="Access token for the server. Default: $RTS_TOKEN."
)

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
csv_option = click.option("--csv", "as_csv", is_flag=True, help="Print the result as CSV.")
limit_option = click.option(
    "--limit", type=click.IntRange(1, 1000), default=20, metavar="N", help="Maximum row count."
)
gif_option = partial(
    click.option,
    "--gif",
    "gif_path",
    metavar="FILE",
    callback=partial(parse_output_path, ".gif"),
    help="Save the first game as a GIF.",
)
config_option = click.option(
    "--config", "config_path", metavar="YAML", help="Read settings from a file. Flags override it."
)

scenario_option = partial(
    click.option,
    "--scenario",
    "scenario_name",
    metavar="NAME",
    help=f"{SCENARIO_HELP} Default: the checkpoint's training scenario, or duel.",
)
map_option = click.option(
    "--map",
    "map_name",
    metavar="NAME|FILE",
    help="Replace the scenario's map with a built-in map, a text map or a Tiled JSON map.",
)
seed_option = partial(
    click.option, "--seed", metavar="N", help="Random seed. The same seed gives the same games."
)
opponent_option = click.option(
    "--opponent",
    metavar="AGENT",
    help="Agent for the other seats. Default: random, if the scenario has other seats.",
)
in_process_option = click.option(
    "--in-process", is_flag=True, help="Run the agents in this process without deadlines, to debug."
)
engine_option = click.option(
    "--engine",
    type=click.Choice(["arena", "deeprts"], case_sensitive=False),
    default="arena",
    help="Game engine. deeprts is the original DeepRTS, which must be installed separately.",
)
device_option = click.option(
    "--device",
    type=click.Choice(["cpu", "cuda", "auto"], case_sensitive=False),
    default="cpu",
    help="Torch device for checkpoints.",
)

workers_option = click.option(
    "--workers",
    "worker_count",
    type=int,
    metavar="N",
    help="Number of worker processes. Default: one per CPU core.",
)
ray_option = click.option(
    "--ray", "ray_address", metavar="HOST:PORT", help="Run the workers on this Ray cluster."
)

port_option = partial(
    click.option,
    "--port",
    type=PORT_RANGE,
    metavar="N",
    help="Port to listen on; 0 picks a free one.",
)
host_option = click.option(
    "--host",
    default="127.0.0.1",
    metavar="ADDRESS",
    help="Address to listen on. A non-loopback address implies --secure.",
)
secure_option = click.option("--secure", is_flag=True, help="Use TLS, and require an access token.")
cache_size_option = partial(
    click.option,
    "--megabytes",
    "cache_megabytes",
    type=click.FloatRange(min=1),
    metavar="N",
    help="Memory limit of the checkpoint cache, in MB.",
)
