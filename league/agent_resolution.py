"""Resolves agent names, including registered ones, to `AgentSpec` values."""

import re
from dataclasses import replace
from pathlib import Path

from rts_arena.agents.factory import SUBPROCESS, create_verified_agent
from rts_arena.agents.spec import (
    BUILT_IN_NAMES,
    AgentSourceError,
    AgentSpec,
    CheckpointSpec,
    InboundSpec,
    find_training_scenario,
    get_default_scenario,
    parse_agent_spec,
)
from rts_arena.common.errors import UserError
from rts_arena.game.scenarios import Scenario, build_scenario, load_scenario
from rts_arena.league.store.agents import (
    AgentVersion,
    get_agent,
    get_checkpoint_path,
    get_stored_source,
)
from rts_arena.league.store.database import Store


def is_registered_name(name: str) -> bool:
    """Return whether `name` has the form NAME or NAME@VERSION and is not a built-in agent."""
    return bool(re.fullmatch(r"[\w-]+|.+@\d+", name)) and name.lower() not in BUILT_IN_NAMES


def get_checkpoint_spec(store: Store, agent: AgentVersion) -> CheckpointSpec:
    """Return the spec of a registered `agent` whose kind is "checkpoint"."""
    path = get_checkpoint_path(store, agent.fingerprint)
    return CheckpointSpec(path, name=agent.label, version=agent.fingerprint)


def get_agent_spec(store: Store, agent: AgentVersion, scenario: Scenario) -> AgentSpec:
    """Return the spec of a registered `agent`, with its label and its expected version.

    Raises:
        AgentSourceError: If the agent's file is missing or invalid.
        UserError: If `agent` is a human player.
    """
    match agent.kind:
        case "checkpoint":
            return get_checkpoint_spec(store, agent)
        case "connected":
            return InboundSpec(agent.id, name=agent.label, version=agent.fingerprint)
        case "person":
            raise UserError(
                f"{agent.name} is a human player, who plays only in the browser",
                source_name=agent.name,
            )
    source = get_stored_source(store, agent.id)
    try:
        spec = parse_agent_spec(source, scenario)
    except UserError as error:
        raise AgentSourceError(str(error), source_name=error.source_name) from error
    return replace(spec, name=agent.label, version=agent.fingerprint)


def find_registered_spec(name: str, scenario: Scenario) -> AgentSpec | None:
    """Look up `name` in the default store, or return None if it is not a registered name."""
    if not _refers_to_store(name):
        return None
    with Store() as store:
        return get_agent_spec(store, get_agent(store, name), scenario)


def resolve_agent_spec(name: str, scenario: Scenario, *, verify_version: bool = True) -> AgentSpec:
    """Return the spec for a built-in name, a registered name, a path or an address.

    The spec's `version` is None, so the version is not checked again when the agent is created.

    Args:
        verify_version: If `name` is NAME@VERSION of a bot file or a service, start the agent once
            to check that it still reports the registered version.

    Raises:
        VersionMismatchError: If that check fails.
    """
    if not (spec := find_registered_spec(name, scenario)):
        return parse_agent_spec(name, scenario)
    is_pinned = name.lower() != spec.name.rpartition("@")[0].lower()
    if verify_version and is_pinned and spec.kind in ("file", "address"):
        create_verified_agent(spec, scenario, SUBPROCESS).close()
    return replace(spec, name=name, version=None)


def resolve_default_scenario(*names: str) -> Scenario:
    """Return the training scenario of the first checkpoint among `names`, or else `duel`."""
    for name in names:
        if not _refers_to_store(name):
            if scenario := find_training_scenario(name):
                return scenario
            continue
        with Store() as store:
            if (agent := get_agent(store, name)).kind == "checkpoint":
                return build_scenario(get_checkpoint_spec(store, agent).read_header().scenario)
    return get_default_scenario()


def resolve_human_scenario(*opponent_names: str) -> Scenario:
    """Return the scenario for `rts play`.

    It is the full game (`skirmish` or `ffa`) if every opponent can play it. Otherwise it is the
    opponents' default scenario.
    """
    full_game = load_scenario("skirmish" if len(opponent_names) == 1 else "ffa")
    try:
        for name in opponent_names:
            resolve_agent_spec(name, full_game, verify_version=False).check_compatibility(full_game)
    except UserError:
        return resolve_default_scenario(*opponent_names)
    return full_game


def _refers_to_store(name: str) -> bool:
    """Return whether `name` refers to a registered agent. A file of that name has precedence."""
    return is_registered_name(name) and Store.exists() and not Path(name).is_file()
