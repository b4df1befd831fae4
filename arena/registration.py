"""Adding agent versions to the store, within their owners' quotas."""

from rts_arena.agents import checkpoint
from rts_arena.agents.spec import AgentSpec, get_default_scenario, parse_agent_spec
from rts_arena.arena.authorization import Principal, QuotaEnforcer
from rts_arena.arena.replay import MAX_STEPS
from rts_arena.common.errors import UserError
from rts_arena.game.scenarios import Scenario, build_scenario, load_scenario
from rts_arena.league.agent_resolution import get_agent_spec, is_registered_name
from rts_arena.league.store import agents, scenarios
from rts_arena.league.store.agents import AgentIdentity, AgentVersion
from rts_arena.league.store.database import Store
from rts_arena.league.store.placement_queue import enqueue_placement
from rts_arena.league.store.tokens import find_entrant_by_name


def resolve_rating_scenario(
    requested: Scenario | None, header: checkpoint.Header | None
) -> Scenario:
    """Return the scenario to rate an agent in.

    Args:
        requested: Defaults to the training scenario of a checkpoint, and otherwise to duel.
        header: The agent's header, if it is a checkpoint.

    Raises:
        UserError: If the checkpoint cannot play `requested`.
    """
    if header and not requested:
        return build_scenario(header.scenario)
    scenario = requested or load_scenario("duel")
    if header:
        header.io_spec.check_compatibility(scenario)
    return scenario.ensure_two_seats()


class AgentRegistry:
    """Registers agents and human players on behalf of a principal."""

    def __init__(self, store: Store, quota_enforcer: QuotaEnforcer) -> None:
        self._store = store
        self._quota_enforcer = quota_enforcer

    def resolve_source(
        self, agent: str | AgentSpec, scenario: Scenario | None
    ) -> tuple[AgentSpec, Scenario]:
        """Return the spec of `agent`, which may be a file, and the scenario for its handshake."""
        if isinstance(agent, AgentSpec):
            return agent, scenario or get_default_scenario()
        if is_registered_name(agent):
            scenario = scenario or get_default_scenario()
            version = agents.get_agent(self._store, agent, include_retired=True)
            return get_agent_spec(self._store, version, scenario), scenario
        scenario = scenario or get_default_scenario(agent)
        return parse_agent_spec(agent, scenario), scenario

    def register_agent(
        self,
        principal: Principal,
        name: str,
        identity: AgentIdentity,
        scenario: Scenario | None,
        parent: str = "",
    ) -> AgentVersion:
        """Register `identity` under `name`, and queue its placement games in `scenario`."""
        store, header = self._store, None
        if identity.kind == "checkpoint":
            header = checkpoint.read_header(agents.get_checkpoint_path(store, identity.fingerprint))
        scenario = resolve_rating_scenario(scenario, header)
        with store.begin_write():
            agent = self._add_version(principal, name, identity, parent)
            can_be_rated = scenario.seats > 1 and scenario.max_steps <= MAX_STEPS
            # An entrant must not add a scenario by embedding it in a checkpoint's header.
            if can_be_rated and (
                principal.is_admin or scenarios.is_known_scenario(store, scenario)
            ):
                enqueue_placement(
                    store, agent.id, scenarios.get_or_create_scenario(store, scenario)
                )
            return agent

    def register_human(self, principal: Principal, name: str) -> AgentVersion:
        """Register a human player. If `name` is an entrant's name, that entrant owns the player."""
        store = self._store
        with store.begin_write():
            existing_agent = agents.find_agent(store, agents.validate_name(name, "a human player"))
            if existing_agent and existing_agent.kind != "person":
                raise UserError(f"{name} is an agent's name; play under another name", value=name)
            entrant = find_entrant_by_name(store, name)
            owner = Principal.from_owner(entrant) if entrant else principal
            return self._add_version(owner, name, agents.HUMAN_IDENTITY)

    def _add_version(
        self, owner: Principal, name: str, identity: AgentIdentity, parent: str = ""
    ) -> AgentVersion:
        """Must be called in a write transaction, so that the checks and the insert are atomic."""
        agents.check_name_available(self._store, name, owner.to_owner())
        if agents.find_version_id(self._store, name, identity) is None:
            self._quota_enforcer.check_storage(owner, identity.size_bytes)
        return agents.register_agent(self._store, name, identity, owner.to_owner(), parent)
