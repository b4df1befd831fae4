"""Registers agents by name, checks their versions, and creates agents for registered versions."""

from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from rts_arena.agents.base import Agent
from rts_arena.agents.factory import SUBPROCESS, LaunchOptions, create_agent
from rts_arena.agents.remote.checkpoint_cache import DEFAULT_CACHE_MEGABYTES
from rts_arena.agents.remote.checkpoint_server import CheckpointServer
from rts_arena.agents.remote.client import RemoteAgent
from rts_arena.agents.spec import (
    BUILT_IN_NAMES,
    PORTABLE_KINDS,
    AgentSpec,
    CheckpointSpec,
    InboundSpec,
    parse_agent_spec,
)
from rts_arena.agents.time_control import Clock
from rts_arena.arena.inbound_agents import InboundLauncher, InboundRegistry
from rts_arena.common.errors import UserError, prefix_error
from rts_arena.game.scenarios import Scenario
from rts_arena.league.agent_resolution import get_agent_spec, is_registered_name
from rts_arena.league.store.agents import (
    ADMIN_OWNER,
    AgentIdentity,
    AgentVersion,
    get_agent,
    make_version_changed_error,
    register_agent,
)
from rts_arena.league.store.checkpoints import read_chunks, store_checkpoint
from rts_arena.league.store.database import Store
from rts_arena.rpc.address import redact_token


def is_portable(agent: AgentVersion) -> bool:
    """Return whether `agent` can run on any worker. See `AgentSpec.is_portable`."""
    return agent.kind in PORTABLE_KINDS


class AgentManager:
    """The agents of one store.

    Args:
        store: The store of registered agents and checkpoints.
        cache_megabytes: The cache size of the shared checkpoint server.
        inbound: The bots that are connected to the server, if this arena has a server.
        launch_options: How to run bot files.
    """

    def __init__(
        self,
        store: Store,
        cache_megabytes: float = DEFAULT_CACHE_MEGABYTES,
        inbound: InboundRegistry | None = None,
        launch_options: LaunchOptions = SUBPROCESS,
    ) -> None:
        self.store = store
        self._inbound = inbound
        self.checkpoint_server = CheckpointServer(store.checkpoint_directory, cache_megabytes)
        self._inspection_options = launch_options
        self._match_options = replace(
            launch_options,
            checkpoint_server=self.checkpoint_server,
            create_inbound_launcher=partial(InboundLauncher, inbound) if inbound else None,
        )

    def create_agent(self, agent: AgentVersion, scenario: Scenario, clock: Clock) -> Agent:
        """Create an instance of a registered `agent`. The caller must `close` it."""
        return create_agent(get_agent_spec(self.store, agent, scenario), self._match_options, clock)

    def inspect_agent(self, spec: AgentSpec, scenario: Scenario, clock: Clock) -> AgentIdentity:
        """Return the fingerprint and the interface that registering `spec` requires.

        A checkpoint is copied into the store. Any other agent is started for a handshake.
        """
        if isinstance(spec, CheckpointSpec):
            return store_checkpoint(self.store, read_chunks(spec.content))
        with closing(create_agent(spec, self._inspection_options, clock)) as agent:
            interface = scenario.resolve_interface(agent.interface(scenario))
            if isinstance(agent, RemoteAgent) and agent.fault:
                raise UserError(f"the handshake failed: {agent.fault}")
            return AgentIdentity(spec.kind, agent.version, spec.source, interface)

    def resolve_agent(
        self, name: str, scenario: Scenario, clock: Clock, trusted: bool
    ) -> AgentVersion:
        """Return the current version of `name`, after checking that it can play `scenario`.

        A built-in agent is registered on first use.

        Args:
            trusted: Whether `name` comes from this machine, and so may also be a file or an
                address. Such an agent is registered under `name`, with any token removed.
        """
        is_built_in = name.lower() in BUILT_IN_NAMES
        display_name = name.lower() if is_built_in else redact_token(name)
        if display_name.startswith("./") and Path(display_name).suffix:
            display_name = display_name.removeprefix("./")  # Shell completion adds this prefix.
        agent = None
        if not is_built_in and (is_registered_name(name) or not trusted):
            agent = get_agent(self.store, name)
        try:
            if agent:
                is_pinned = name.lower() != agent.name.lower()  # NAME@VERSION
                return self.refresh_version(agent, scenario, clock, pinned=is_pinned)
            spec = parse_agent_spec(name, scenario)
            identity = self.inspect_agent(spec, scenario, clock)
            agent = register_agent(self.store, display_name, identity, ADMIN_OWNER)
            spec.check_compatibility(scenario)
            return agent
        except UserError as error:
            if agent and error.source_name in (agent.name, agent.label):
                raise
            raise prefix_error(display_name, error) from error

    def refresh_version(
        self, agent: AgentVersion, scenario: Scenario, clock: Clock, pinned: bool = False
    ) -> AgentVersion:
        """Check that `agent` can play `scenario`, and return its current version.

        A file or a service that has changed is registered as a new version.

        Args:
            pinned: Whether the caller requires exactly this version, so that a change is an error.
        """
        spec = get_agent_spec(self.store, agent, scenario)
        if isinstance(spec, CheckpointSpec):
            spec.check_compatibility(scenario)
            return agent
        if isinstance(spec, InboundSpec):  # A changed bot registers its version when it connects.
            with closing(create_agent(spec, self._match_options, clock)) as inbound_agent:
                scenario.resolve_interface(inbound_agent.interface(scenario))
            return agent
        identity = self.inspect_agent(spec, scenario, clock)
        if identity.fingerprint == agent.fingerprint:
            return agent
        if pinned:
            raise make_version_changed_error(agent)
        return register_agent(self.store, agent.name, identity, agent.owner)

    def is_online(self, agent: AgentVersion) -> bool:
        """Return whether `agent` is an inbound bot that is currently connected."""
        return bool(self._inbound and self._inbound.is_online(agent))

    def is_available(self, agent: AgentVersion) -> bool:
        """Return whether the arena may schedule `agent` automatically, as in placement games."""
        return is_portable(agent) or self.is_online(agent)

    def close(self) -> None:
        self.checkpoint_server.close()
