"""The agents that can be chosen as opponents in a live game."""

from contextlib import suppress
from typing import Literal, NamedTuple

from rts_arena.agents.spec import BUILT_IN_NAMES, AddressSpec, ScriptedSpec, parse_agent_spec
from rts_arena.arena.agent_manager import AgentManager
from rts_arena.common.errors import UserError
from rts_arena.game.scenarios import Scenario
from rts_arena.league.agent_resolution import get_agent_spec
from rts_arena.league.matchmaking import get_ratings_by_agent_id
from rts_arena.league.store.agents import AgentVersion, list_agents
from rts_arena.league.store.scenarios import find_scenario_id

type OpponentGroup = Literal["Scripts", "Trained", "Remote", "Registered"]


class Opponent(NamedTuple):
    name: str
    group: OpponentGroup
    elo: float | None
    """The rating in the scenario, or None if no games connect the agent to `random` (0 Elo)."""


def list_opponents(agent_manager: AgentManager, scenario: Scenario) -> list[Opponent]:
    """Return the built-in agents and the latest registered versions that can play `scenario`."""
    store = agent_manager.store
    scenario_id = find_scenario_id(store, scenario)
    ratings = get_ratings_by_agent_id(store, scenario_id) if scenario_id else {}
    agents_by_name = {
        agent.name: agent
        for agent in list_agents(store)
        if agent.latest or agent.name in BUILT_IN_NAMES
    }
    opponents = []
    for name in dict.fromkeys([*BUILT_IN_NAMES, *agents_by_name]):
        agent = agents_by_name.get(name)
        rating = ratings.get(agent.id) if agent else None
        with suppress(UserError):
            if agent is None or name in BUILT_IN_NAMES:
                group = _classify_built_in_agent(name, scenario)
            else:
                group = _classify_registered_agent(agent_manager, agent, scenario)
            opponents.append(
                Opponent(name, group, rating.elo if rating and rating.anchored else None)
            )
    return opponents


def _classify_built_in_agent(name: str, scenario: Scenario) -> OpponentGroup:
    """Return the agent's group. Raise `UserError` if it cannot play `scenario`."""
    spec = parse_agent_spec(name, scenario)
    spec.check_compatibility(scenario)
    return "Scripts" if isinstance(spec, ScriptedSpec) else "Trained"


def _classify_registered_agent(
    agent_manager: AgentManager, agent: AgentVersion, scenario: Scenario
) -> OpponentGroup:
    """Return the group of `agent`. Raise `UserError` if it is offline or cannot play `scenario`."""
    if agent.kind == "connected":  # The agent was registered by `rts agent connect`.
        if not agent_manager.is_online(agent):
            raise UserError(f"{agent.label} is not connected")
        return "Remote"
    spec = get_agent_spec(agent_manager.store, agent, scenario)
    spec.check_compatibility(scenario)
    return "Remote" if isinstance(spec, AddressSpec) else "Registered"
