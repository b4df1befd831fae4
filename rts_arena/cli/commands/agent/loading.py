"""Loads the agent that `rts agent serve` or `rts agent connect` runs."""

from dataclasses import replace

import click

from rts_arena.agents import Agent
from rts_arena.agents.factory import IN_PROCESS, create_agent
from rts_arena.agents.spec import AddressSpec
from rts_arena.game import Scenario, load_scenario
from rts_arena.league.agent_resolution import resolve_agent_spec, resolve_default_scenario


def load_local_agent(name: str, scenario_name: str | None, device: str) -> tuple[Agent, Scenario]:
    """Return the agent, loaded in this process, and the scenario that it was resolved for."""
    scenario = load_scenario(scenario_name or resolve_default_scenario(name))
    # Do not verify the version yet: for a registered address, that would connect to the service.
    spec = resolve_agent_spec(name, scenario, verify_version=False)
    if isinstance(spec, AddressSpec):
        raise click.UsageError(f"expected a local agent, but {spec.name} is a gRPC service.")
    launch_options = replace(IN_PROCESS, device=device)
    return create_agent(resolve_agent_spec(name, scenario), launch_options), scenario
