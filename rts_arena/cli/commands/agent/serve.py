"""`rts agent serve`."""

from collections.abc import Sequence
from pathlib import Path

import click

from rts_arena.agents import Agent, checkpoint
from rts_arena.agents.remote.checkpoint_cache import DEFAULT_CACHE_MEGABYTES, CheckpointCache
from rts_arena.agents.remote.service import TOKEN_PURPOSE, serve_agent
from rts_arena.agents.spec import BUILT_IN_NAMES
from rts_arena.cli import options
from rts_arena.cli.commands.agent.loading import load_local_agent
from rts_arena.cli.output import format_count, print_notice, print_result
from rts_arena.cli.signals import create_stop_event, exit_on_event
from rts_arena.common.files import get_data_directory
from rts_arena.rpc.address import is_loopback
from rts_arena.rpc.tls import TlsCredentials

_SHUTDOWN_TIMEOUT_S = 1


@click.command()
@click.argument(
    "agents",
    nargs=-1,
    required=True,
    metavar="AGENT...",
    help="One agent of any kind, or any number of checkpoints and directories of checkpoints.",
)
@options.port_option(default=50051)
@options.host_option
@options.secure_option
@options.scenario_option(help="Selects among the bundled checkpoints of a learner such as gadt.")
@options.device_option
@options.cache_size_option(default=DEFAULT_CACHE_MEGABYTES)
def serve_agents(
    agents: tuple[str, ...],
    port: int,
    host: str,
    secure: bool,
    scenario_name: str | None,
    device: str,
    cache_megabytes: float,
) -> None:
    """Run an agent as a gRPC service. Runs until Ctrl-C.

    With several checkpoints, each is served at grpc://host:port/NAME, and is loaded on demand.
    """
    paths = [Path(name).expanduser() for name in agents]
    provider: Agent | CheckpointCache
    if len(agents) == 1 and (agents[0].lower() in BUILT_IN_NAMES or not paths[0].is_dir()):
        provider, _ = load_local_agent(agents[0], scenario_name, device)
        description, url_path = agents[0], ""
    else:
        _validate_checkpoints([path for path in paths if not path.is_dir()])
        provider = CheckpointCache(paths, cache_megabytes, device)
        description = format_count(len(provider.list_checkpoints()), "checkpoint")
        url_path = "/NAME"
    credentials = TlsCredentials(get_data_directory()) if secure or not is_loopback(host) else None
    server = serve_agent(provider, port, host, credentials)
    stop_event = create_stop_event()
    token_prefix = "TOKEN@" if credentials else ""
    print_result(f"Serving {description} at grpc://{token_prefix}{server.address}{url_path}")
    if credentials:
        print_notice(f"The token is in {credentials.get_token_file(TOKEN_PURPOSE)}")
    exit_on_event(stop_event, server.stop, _SHUTDOWN_TIMEOUT_S)


def _validate_checkpoints(paths: Sequence[Path]) -> None:
    for path in paths:
        if path.suffix != checkpoint.SUFFIX:
            raise click.UsageError(
                f"only {checkpoint.SUFFIX} checkpoints can share a service, got {path}; "
                "serve it separately."
            )
        checkpoint.read_header(path)
