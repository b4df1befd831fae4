"""`rts agent connect`."""

import re
import threading
from pathlib import Path

import click

from rts_arena.arena import ArenaClient
from rts_arena.arena.grpc.bot_connector import connect_bot
from rts_arena.arena.grpc.codec import encode_scenario
from rts_arena.cli import options
from rts_arena.cli.commands.agent.loading import load_local_agent
from rts_arena.cli.commands.agent.registry import rating_scenario_option
from rts_arena.cli.output import print_result
from rts_arena.cli.signals import create_stop_event, exit_on_event
from rts_arena.league.store.agents import AgentVersion

_SHUTDOWN_TIMEOUT_S = 1


@click.command()
@click.argument("arena_address", metavar="ARENA", help="The server, as host:port.")
@click.argument("agent_source", metavar="AGENT", help="A bot file or a checkpoint.")
@click.option("--name", metavar="NAME", help="Name to register. Default: the file name's stem.")
@rating_scenario_option
@options.token_option
@options.device_option
def connect_agent(
    arena_address: str,
    agent_source: str,
    name: str | None,
    scenario_name: str | None,
    token: str | None,
    device: str,
) -> None:
    """Register a local agent with an arena server, and play its games there. Runs until Ctrl-C.

    The connection is outbound, so it works from behind a firewall or NAT.
    """
    client = ArenaClient(arena_address, token)
    agent, scenario = load_local_agent(agent_source, scenario_name, device)
    scenario_message = encode_scenario(scenario_name or scenario.name)
    interface = agent.interface(scenario.ensure_two_seats())
    name = name or re.sub(r"[^\w-]", "-", Path(agent_source.partition(".py:")[0]).stem)

    def print_registration(version: AgentVersion) -> None:
        print_result(f"Playing at {client.server_address} as {version.label}")

    stop_event = create_stop_event()
    threading.Thread(
        target=exit_on_event, args=(stop_event, client.close, _SHUTDOWN_TIMEOUT_S), daemon=True
    ).start()
    connect_bot(client, name, agent, interface, scenario_message, print_registration, stop_event)
