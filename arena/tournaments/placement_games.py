"""Placement games: a new agent plays similarly rated opponents until its rating converges."""

import itertools
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from rts_arena.agents.spec import BUILT_IN_NAMES, FULL_GAME_NAMES
from rts_arena.agents.time_control import Clock
from rts_arena.arena.agent_manager import AgentManager
from rts_arena.arena.authorization import ADMIN
from rts_arena.arena.game_observer import ObserverFactory
from rts_arena.arena.tournaments.plan import Plan
from rts_arena.arena.tournaments.runner import play_tournament
from rts_arena.arena.tournaments.submission import create_or_resume_tournament
from rts_arena.common.errors import UserError
from rts_arena.game.scenarios import Scenario
from rts_arena.league.leaderboard import Rating
from rts_arena.league.matchmaking import (
    get_ratings_by_agent_id,
    is_rating_converged,
    select_opponents,
)
from rts_arena.league.store.agents import AgentVersion, get_agents_by_ids
from rts_arena.league.store.database import Store
from rts_arena.league.store.placement_queue import acquire_placement_lock, dequeue_placement
from rts_arena.league.store.scenarios import get_scenario
from rts_arena.league.store.tournaments import find_tournament, get_tournament, list_entries

BASELINE_GAME_COUNT = 1000
GAMES_PER_STAGE = 192
MAX_STAGES = 12
"""Ends a placement that cannot converge, as when all of an agent's games are duplicates."""


def run_placement(
    agent_manager: AgentManager,
    agent_id: int,
    scenario_id: int,
    clock: Clock,
    should_stop: Callable[[], bool] = lambda: False,
    get_observers: Callable[[str], Sequence[ObserverFactory]] = lambda tournament_name: (),
) -> Rating | None:
    """Rate an agent in a scenario, and remove it from the placement queue.

    Each stage is a stored tournament, so an interrupted placement resumes. Returns None if
    `should_stop` interrupted the placement, or if the agent has no rated games.
    """
    store = agent_manager.store
    with acquire_placement_lock(store, agent_id, scenario_id):
        try:
            for name in _generate_stages(agent_manager, agent_id, scenario_id, clock):
                while not should_stop() and not play_tournament(
                    agent_manager,
                    name,
                    should_stop=should_stop,
                    observers=get_observers(name),
                    cancel_on_disconnect=True,
                ):
                    pass  # Another placement holds the lock of the baseline tournament.
                if should_stop():
                    return None
        except UserError:
            dequeue_placement(store, agent_id, scenario_id)
            raise
        dequeue_placement(store, agent_id, scenario_id)
    return get_ratings_by_agent_id(store, scenario_id).get(agent_id)


def _generate_stages(
    agent_manager: AgentManager, agent_id: int, scenario_id: int, clock: Clock
) -> Iterator[str]:
    """Yield the names of the tournaments to play. Each is created when its predecessor ends."""
    store = agent_manager.store
    scenario = get_scenario(store, scenario_id)

    # The built-in agents play each other first, which establishes the rating scale.
    baseline_name = f"placement.built-in.{scenario_id}"
    if not find_tournament(store, baseline_name):
        agents = list(_resolve_built_in_agents(agent_manager, scenario, clock))
        plan = Plan(name=baseline_name, format="round-robin", **clock.model_dump())
        _create_stage(store, plan, scenario, agents, BASELINE_GAME_COUNT)
    yield baseline_name

    for name in itertools.islice(_generate_stage_names(store, agent_id, scenario_id), MAX_STAGES):
        if not find_tournament(store, name):
            (agent,) = get_agents_by_ids(store, [agent_id])
            ratings = get_ratings_by_agent_id(store, scenario_id)
            opponents = select_opponents(
                store, ratings, agent_id, agent_manager.is_available, scenario.seats - 1
            )
            if agent.retired or is_rating_converged(ratings.get(agent_id)) or not opponents:
                return
            plan = Plan(name=name, format="gauntlet", **clock.model_dump())
            _create_stage(store, plan, scenario, [agent, *opponents], GAMES_PER_STAGE)
        yield name
        stage = get_tournament(store, name)
        agent_fault, *opponent_faults = (entry.fault for entry in list_entries(store, stage.id))
        # An opponent's fault cancels only the stage. Any other interruption ends the placement.
        if stage.state != "finished" and (agent_fault or not any(opponent_faults)):
            return


def _generate_stage_names(store: Store, agent_id: int, scenario_id: int) -> Iterator[str]:
    """Yield the names of the agent's stages that are open or do not exist yet."""
    for stage_number in itertools.count(1):
        name = f"placement.{agent_id}.{scenario_id}.{stage_number}"
        stage = find_tournament(store, name)
        if not stage or stage.state == "open":
            yield name


def _create_stage(
    store: Store, plan: Plan, scenario: Scenario, agents: list[AgentVersion], total_game_count: int
) -> None:
    """Store `plan` with `agents`, a random seed and about `total_game_count` games."""
    labels = [agent.label for agent in agents]
    plan = plan.model_copy(update={"agents": labels, "seed": secrets.randbits(63)})
    plan = plan.resolve_defaults(scenario.seats)
    round_count = max(total_game_count // (plan.count_pairings() * scenario.seats), 1)
    plan = plan.model_copy(update={"games": round_count * scenario.seats})
    with store.begin_write():
        if not find_tournament(store, plan.name):
            create_or_resume_tournament(store, plan, scenario, agents, ADMIN)


def _resolve_built_in_agents(
    agent_manager: AgentManager, scenario: Scenario, clock: Clock
) -> Iterator[AgentVersion]:
    for name in BUILT_IN_NAMES:
        if scenario.actions == "macro" or name not in FULL_GAME_NAMES:
            with suppress(UserError):  # A bundled checkpoint exists for only some scenarios.
                yield agent_manager.resolve_agent(name, scenario, clock, trusted=False)
