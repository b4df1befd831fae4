"""`rts agent add`, `rts agent list` and `rts agent remove`."""

import click

from rts_arena.arena import open_arena
from rts_arena.cli import options
from rts_arena.cli.output import format_timestamp, print_json, print_result, print_table
from rts_arena.cli.tables import format_rating
from rts_arena.league.store.agents import AgentVersion

rating_scenario_option = options.scenario_option(
    help="Scenario for the agent's rating. Default: the checkpoint's training scenario, or duel."
)


@click.command()
@click.argument("name", help="Name to register.")
@click.argument("agent", help="A checkpoint, a bot file or grpc://host:port.")
@rating_scenario_option
@click.option(
    "--parent",
    metavar="NAME",
    help="The agent that AGENT was derived from. Default: the previous version of NAME.",
)
@click.option(
    "--rate",
    "run_placement",
    is_flag=True,
    help="Play placement games until the Elo interval is narrow. A server always does this.",
)
@options.arena_options
@options.json_option
def add_agent(
    name: str,
    agent: str,
    scenario_name: str | None,
    parent: str | None,
    run_placement: bool,
    arena_address: str | None,
    token: str | None,
    as_json: bool,
) -> None:
    """Register an agent, or a new version of a registered agent."""
    with open_arena(arena_address, token) as arena:
        version = arena.register(name, agent, scenario_name, parent or "")
        if not as_json:
            print_result(f"Registered {version.label}")
        rating = arena.run_placement(version) if run_placement else None
    if as_json:
        print_json(version.model_dump() | {"rating": rating and rating.model_dump()})
    elif rating:
        print_result(format_rating(rating))


@click.command()
@click.option("--retired", "include_retired", is_flag=True, help="Include retired versions.")
@options.arena_options
@options.json_option
def list_agents(
    include_retired: bool, arena_address: str | None, token: str | None, as_json: bool
) -> None:
    """List every version of the registered agents."""
    with open_arena(arena_address, token) as arena:
        versions = arena.agents(include_retired)
    if as_json:
        print_json({"agents": [version.model_dump() for version in versions]})
        return
    header = ["agent", "kind", "entrant", "parent", "interface", "registered", ""]
    print_table([header, *map(_build_agent_row, versions)], text_column_count=len(header))


def _build_agent_row(version: AgentVersion) -> list[str]:
    states = ["retired"] if version.retired else ["online"] if version.online else []
    is_excluded_from_leaderboards = version.struck
    states += ["struck"] if is_excluded_from_leaderboards else []
    return [
        version.label,
        version.kind,
        version.owner,
        version.parent,
        f"{version.observation or 'none'}/{version.actions}",
        format_timestamp(version.registered_at),
        " ".join(states),
    ]


@click.command()
@click.argument("name", help="NAME@3 for one version, or NAME for all versions.")
@options.arena_options
def remove_agent(name: str, arena_address: str | None, token: str | None) -> None:
    """Retire (unregister) an agent. Its games are kept, and `rts agent add` restores the agent."""
    with open_arena(arena_address, token) as arena:
        print_result(f"Retired {', '.join(version.label for version in arena.retire(name))}")
