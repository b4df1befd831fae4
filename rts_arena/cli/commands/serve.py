"""`rts serve`."""

import click

from rts_arena.arena import Clock
from rts_arena.arena.server import ArenaServer
from rts_arena.cli import options
from rts_arena.cli.output import print_notice, print_result
from rts_arena.cli.settings_options import RawSettings, add_settings_options
from rts_arena.cli.signals import create_stop_event, exit_on_event
from rts_arena.common.config import read_settings

_SHUTDOWN_TIMEOUT_S = 5


@click.command()
@options.port_option(default=50050, help="gRPC port; 0 picks a free one.")
@click.option(
    "--web-port",
    type=options.PORT_RANGE,
    default=8050,
    metavar="N",
    help="HTTP port for browsers; 0 picks a free one.",
)
@options.host_option
@options.secure_option
@add_settings_options(Clock, "raw_clock_settings")
@options.cache_size_option(default=options.get_parameter_default(ArenaServer, "megabytes"))
def serve_arena(
    port: int,
    web_port: int,
    host: str,
    secure: bool,
    raw_clock_settings: RawSettings,
    cache_megabytes: float,
) -> None:
    """Serve the local store to gRPC clients and browsers. Runs until Ctrl-C."""
    clock = read_settings(Clock, None, raw_clock_settings)
    stop_event = create_stop_event()
    server = ArenaServer(
        port, host, web_port=web_port, secure=secure, clock=clock, megabytes=cache_megabytes
    )
    print_result(f"Serving {server.arena.store.home} at {server.address}")
    print_result(f"Play and watch at {server.url}")
    if server.secure:
        print_notice(
            f"The administrator token is in {server.token_file}. "
            "Create tokens for entrants with `rts token issue NAME`."
        )
    exit_on_event(stop_event, server.close, _SHUTDOWN_TIMEOUT_S)
