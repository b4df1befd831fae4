"""Creating a stored tournament from a plan, or resuming the tournament of the same name."""

import secrets
from concurrent.futures import ThreadPoolExecutor

from rts_arena.arena.agent_manager import AgentManager
from rts_arena.arena.authorization import Principal, QuotaEnforcer
from rts_arena.arena.replay import validate_step_limit
from rts_arena.arena.tournaments.plan import Plan
from rts_arena.common.errors import UserError, attribute_errors_to
from rts_arena.game.scenarios import Scenario
from rts_arena.league.agent_resolution import is_registered_name
from rts_arena.league.store import tournaments
from rts_arena.league.store.agents import (
    ADMIN_OWNER,
    AgentVersion,
    make_name_taken_error,
    validate_name,
)
from rts_arena.league.store.database import Store
from rts_arena.league.store.scenarios import get_or_create_scenario
from rts_arena.league.store.tournaments import Tournament
from rts_arena.rpc.address import redact_token

_MAX_CONCURRENT_HANDSHAKES = 4
# Fields that may change when a tournament is resumed, or that are compared separately by id.
_UNCOMPARED_FIELDS = {"name", "agents", "scenario", "map", "games", "concurrent", "start_up_ms"}


def submit_tournament(
    agent_manager: AgentManager,
    plan: Plan,
    scenario: Scenario,
    principal: Principal,
    quota_enforcer: QuotaEnforcer | None = None,
) -> Tournament:
    """Resolve and check the agents of `plan`, then create or resume its tournament.

    Args:
        quota_enforcer: If given, the tournament is queued for the server's scheduler, subject to
            the queue quotas. Such a plan comes from the network, so its agents must be built-in or
            registered names. Otherwise the caller plays the games, and the plan may also name
            files and addresses.
    """
    store, is_queued = agent_manager.store, quota_enforcer is not None
    plan = plan.resolve_defaults(scenario.seats)
    scenario = scenario.for_agent_count(plan.seats or 2)
    validate_step_limit(scenario.max_steps)
    prefix = "match" if plan.count_pairings() == 1 else "tournament"
    with attribute_errors_to("name"):
        name = validate_name(plan.name or f"{prefix}-{secrets.token_hex(4)}", "a tournament")
    existing_tournament = tournaments.find_tournament(store, name)
    references = _pin_versions(store, plan.agents, existing_tournament)
    plan = plan.model_copy(update={"name": name, "agents": list(map(redact_token, plan.agents))})

    def check_queue() -> None:
        if quota_enforcer:
            resumed_id = existing_tournament.id if existing_tournament else None
            quota_enforcer.check_queue(principal, plan.total_game_count, resumed_id)

    def resolve_agent(reference: str) -> AgentVersion:
        with attribute_errors_to("agents", reference):
            return agent_manager.resolve_agent(
                reference, scenario, plan.get_clock(), trusted=not is_queued
            )

    check_queue()
    with ThreadPoolExecutor(_MAX_CONCURRENT_HANDSHAKES) as executor:
        agents = list(executor.map(resolve_agent, references))
    with store.begin_write():
        check_queue()  # Other tournaments may have been queued during the handshakes.
        return create_or_resume_tournament(store, plan, scenario, agents, principal, is_queued)


def _pin_versions(store: Store, references: list[str], tournament: Tournament | None) -> list[str]:
    """When resuming `tournament`, replace each registered name by its original version."""
    redacted_references = list(map(redact_token, references))
    if not tournament or Plan.from_tournament(tournament).agents != redacted_references:
        return references
    agents = tournaments.get_tournament_agents(store, tournament.id)
    return [
        agent.label if is_registered_name(reference) else reference
        for reference, agent in zip(references, agents, strict=True)
    ]


def create_or_resume_tournament(
    store: Store,
    plan: Plan,
    scenario: Scenario,
    agents: list[AgentVersion],
    principal: Principal,
    is_queued: bool = False,
) -> Tournament:
    """Open the tournament `plan.name`, unless all games of `plan` have been played already.

    Args:
        plan: A plan with a name and resolved defaults.
        agents: The versions of `plan.agents`, already checked against `scenario`.
        is_queued: Whether the server's scheduler plays the tournament.
    """
    agent_ids = [agent.id for agent in agents]
    if len(set(agent_ids)) < len(agent_ids):
        duplicate = next(agent for agent in agents if agent_ids.count(agent.id) > 1)
        raise UserError(
            f"{duplicate.name} is listed twice; the agents of a stored game must be different",
            "agents",
            value=duplicate.name,
        )
    with store.begin_write():
        scenario_id = get_or_create_scenario(store, scenario)
        if tournament := tournaments.find_tournament(store, plan.name):
            if not principal.can_manage(tournament.owner):
                raise make_name_taken_error(plan.name)
            plan = _validate_resumed_plan(store, tournament, plan, scenario_id, agent_ids)
            is_extended = plan.total_game_count > tournament.planned_game_count
            if tournament.state == "finished" and not is_extended:
                return tournament
        else:
            tournament = tournaments.create_tournament(
                store, plan.name, principal.to_owner(), scenario_id, agent_ids
            )
        tournaments.open_tournament(
            store, tournament.id, plan.model_dump_json(), plan.total_game_count, is_queued
        )
        return tournaments.get_tournament(store, plan.name)


def _validate_resumed_plan(
    store: Store, tournament: Tournament, plan: Plan, scenario_id: int, agent_ids: list[int]
) -> Plan:
    """Return the plan to resume `tournament` with. `plan` may only add games to the stored plan."""
    stored_plan = Plan.from_tournament(tournament)
    if tournament.owner != ADMIN_OWNER:  # The server generated the seed of an entrant's plan.
        plan = plan.model_copy(update={"seed": stored_plan.seed})
    changes = [
        field
        for field, value in plan
        if field not in _UNCOMPARED_FIELDS and value != getattr(stored_plan, field)
    ]
    if scenario_id != tournament.scenario_id:
        changes.append("scenario")
    if plan.total_game_count < tournament.planned_game_count:
        changes.append("number of games")
    if agent_ids != [entry.agent_id for entry in tournaments.list_entries(store, tournament.id)]:
        changes = ["agents or their versions"]
    if changes:
        raise UserError(
            f"{tournament.name} was started with other settings ({', '.join(changes)}); "
            "use the original settings to resume it, or choose another name",
            value=tournament.name,
        )
    if (
        tournament.state == "open"
        and plan.total_game_count > tournament.planned_game_count
        and tournaments.is_tournament_running(store, tournament.id)
    ):
        raise UserError(
            f"{tournament.name} is running; add games after it has ended", value=tournament.name
        )
    return plan
