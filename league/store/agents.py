"""Registered agents and their versions.

A reference is `NAME`, which selects the latest version, or `NAME@3`, which selects version 3. The
latest version is the one that was registered most recently, so registering an old version again
makes it the latest. The `turn` column stores that registration order.

An agent's owner is the administrator or an entrant, which is a user who has an access token.
"""

import json
import re
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel

from rts_arena.agents import checkpoint
from rts_arena.agents.spec import BUILT_IN_NAMES
from rts_arena.common.errors import NameTakenError, UserError, make_unknown_name_error
from rts_arena.game.interface import Interface
from rts_arena.league.store.database import QueryParameters, Store

ADMIN_OWNER = ""
"""The value of an `owner` column for a row that the administrator owns."""

MAX_NAME_LENGTH = 64

type AgentKind = Literal["built-in", "checkpoint", "file", "address", "connected", "person"]
"""How an agent runs. The values are stored.

"file" is a bot file or a combined agent's YAML file. "address" is a gRPC service that the arena
connects to. "connected" is a bot that connects to the arena's server. "person" is a human player.
"""


class AgentVersion(BaseModel):
    """The public description of one version of a registered agent."""

    id: int
    name: str
    version: int
    kind: AgentKind
    fingerprint: str
    """A checkpoint's SHA-256, or the version string that the agent reports."""
    owner: str
    """The entrant's name, or "" for the administrator."""
    parent: str
    """The version that this version was derived from, as NAME@VERSION, or ""."""
    observation: str
    """The name of the observation type that the agent reads, such as "planes"."""
    actions: str
    """The name of the agent's action set, such as "macro"."""
    registered_at: float
    retired: bool
    """Whether it is soft-deleted: it is hidden and cannot play, but its games are still rated."""
    struck: bool
    """Whether its games are excluded from the leaderboards."""
    latest: bool
    """Whether it is the most recently registered version of its name."""
    online: bool = False
    """For the kind "connected", whether the bot currently has a connection to the server."""

    @property
    def label(self) -> str:
        return f"{self.name}@{self.version}"


class AgentIdentity(NamedTuple):
    """The properties that identify an agent independently of its name."""

    kind: AgentKind
    fingerprint: str
    source: str
    """A built-in agent's name, a file path or an address. Empty for the other kinds."""
    interface: Interface | None
    """The agent's observation type and action set, or None for a human player."""
    size_bytes: int = 0
    """The size of a checkpoint's file. It is 0 for the other kinds."""


HUMAN_IDENTITY = AgentIdentity("person", fingerprint="", source="", interface=None)


class StorageUsage(NamedTuple):
    version_count: int
    size_bytes: int


def make_version_changed_error(agent: AgentVersion) -> UserError:
    return UserError(
        f"{agent.label} has changed since it was registered, so that version cannot play",
        source_name=agent.label,
    )


def make_name_taken_error(name: str) -> NameTakenError:
    return NameTakenError(f"the name {name} is taken; choose another", value=name)


def validate_name(name: str, noun: str = "an agent", max_length: int = MAX_NAME_LENGTH) -> str:
    """Return `name` if its syntax is valid. `noun` describes the named object in the error."""
    if len(name) > max_length or not re.fullmatch(r"[^\W_][\w-]*", name):
        raise UserError(
            f"{name[:80]!r} is not a valid name for {noun}; use at most {max_length} letters, "
            "digits, - and _, starting with a letter or digit",
            value=name,
        )
    return name


def validate_agent_name(name: str) -> None:
    """Raise `UserError` if `name` is invalid or reserved for a built-in agent."""
    if validate_name(name).lower() in (*BUILT_IN_NAMES, "self"):
        raise UserError(f"{name} is a built-in agent; choose another name", value=name)


def check_name_available(store: Store, name: str, owner: str) -> None:
    """Raise `UserError` unless `owner` can register an agent called `name`."""
    validate_agent_name(name)
    _check_name_owner(store, name, owner)


def _check_name_owner(store: Store, name: str, owner: str) -> None:
    current_owner = store.fetch_value("SELECT owner FROM agents WHERE name = ? LIMIT 1", [name])
    if current_owner not in (None, owner):
        raise make_name_taken_error(name)


def register_agent(
    store: Store, name: str, identity: AgentIdentity, owner: str, parent: str = ""
) -> AgentVersion:
    """Register `identity` as the latest version of `name`, and return that version.

    If a version of `name` has the same kind and fingerprint, it is reused, and restored if it is
    retired. Otherwise a new version is added.

    Args:
        name: The agent's name. It is not validated, because it may be a path or an address.
        parent: A reference to the parent of a new version. Defaults to the latest version of
            `name`.

    Raises:
        NameTakenError: If `name` belongs to another owner.
    """
    with store.begin_write() as connection:
        _check_name_owner(store, name, owner)
        latest = _find_latest_version(store, name)
        if latest and latest.kind == "person" and identity.kind != "person":
            raise UserError(f"{name} is a human player; choose another name", value=name)
        version_count, registration_order = connection.execute(
            "SELECT count(*), ifnull(max(turn), 0) + 1 FROM agents WHERE name = ?", [name]
        ).fetchone()
        if agent_id := find_version_id(store, name, identity):
            connection.execute(
                "UPDATE agents SET source = ?, turn = ?, retired = 0 WHERE id = ?",
                [identity.source, registration_order, agent_id],
            )
            return get_agents_by_ids(store, [agent_id])[0]
        parent_version = get_agent(store, parent, include_retired=True) if parent else latest
        connection.execute(
            "INSERT INTO agents (name, version, kind, fingerprint, source, owner, parent,"
            " interface, bytes, registered_at, turn) VALUES (:name, :version, :kind, :fingerprint,"
            " :source, :owner, :parent_id, :interface, :size_bytes, :registered_at,"
            " :registration_order)",
            identity._asdict()
            | {
                # Names are case-insensitive, and all versions keep the case of version 1.
                "name": latest.name if latest else name,
                "version": version_count + 1,
                "owner": owner,
                "parent_id": parent_version.id if parent_version else None,
                "interface": identity.interface.model_dump_json() if identity.interface else "{}",
                "registered_at": time.time(),
                "registration_order": registration_order,
            },
        )
        return get_agent(store, name)


def find_version_id(store: Store, name: str, identity: AgentIdentity) -> int | None:
    """Return the id of the version of `name` that has `identity`, or None."""
    agent_id: int | None = store.fetch_value(
        "SELECT id FROM agents WHERE name = ? AND kind = ? AND fingerprint = ?",
        [name, identity.kind, identity.fingerprint],
    )
    return agent_id


def find_first_version_id(store: Store, name: str) -> int | None:
    agent_id: int | None = store.fetch_value("SELECT min(id) FROM agents WHERE name = ?", [name])
    return agent_id


def get_storage_usage(store: Store, owner: str) -> StorageUsage:
    """Return the totals over all of `owner`'s versions, including retired ones."""
    (row,) = store.fetch_rows(
        "SELECT count(*) AS version_count, ifnull(sum(bytes), 0) AS size_bytes"
        " FROM agents WHERE owner = ?",
        [owner],
    )
    return StorageUsage(**row)


def _select_agents(store: Store, condition: str, parameters: QueryParameters) -> list[AgentVersion]:
    rows = store.fetch_rows(
        "SELECT agent.id, agent.name, agent.version, agent.kind, agent.fingerprint, agent.owner,"
        " ifnull(parent.name || '@' || parent.version, '') AS parent,"
        " ifnull(json_extract(agent.interface, '$.observation'), '') AS observation,"
        " ifnull(json_extract(agent.interface, '$.actions'), '') AS actions,"
        " agent.registered_at, agent.retired, agent.struck,"
        " agent.turn = (SELECT max(turn) FROM agents WHERE name = agent.name) AS latest"
        " FROM agents agent LEFT JOIN agents parent ON parent.id = agent.parent"
        f" WHERE {condition}",
        parameters,
    )
    return [AgentVersion(**row) for row in rows]


def _find_latest_version(store: Store, name: str) -> AgentVersion | None:
    """Return the latest version of `name`, preferring versions that are not retired."""
    condition = "agent.name = ? ORDER BY agent.retired, agent.turn DESC LIMIT 1"
    return next(iter(_select_agents(store, condition, [name])), None)


def find_agent(store: Store, reference: str) -> AgentVersion | None:
    """Return the version that `reference` selects, even if it is retired, or None."""
    if match := re.fullmatch(r"(.+)@(\d{1,9})", reference):
        name, version = match[1], int(match[2])
        condition = "agent.name = ? AND agent.version = ?"
        return next(iter(_select_agents(store, condition, [name, version])), None)
    return _find_latest_version(store, reference)


def get_agent(store: Store, reference: str, include_retired: bool = False) -> AgentVersion:
    """Return the version that `reference` selects, or raise `UserError`."""
    if not (agent := find_agent(store, reference)):
        raise _make_unknown_agent_error(store, reference)
    if agent.retired and not include_retired:
        raise UserError(f"{reference} is retired; register it again to restore it", value=reference)
    return agent


def _make_unknown_agent_error(store: Store, reference: str) -> UserError:
    if reference.lower() in BUILT_IN_NAMES:
        return UserError(f"the built-in agent {reference} has no stored games", value=reference)
    name = reference.rpartition("@")[0]
    if max_version := store.fetch_value("SELECT max(version) FROM agents WHERE name = ?", [name]):
        return UserError(
            f"{reference[:100]} does not exist; the highest version is {max_version}",
            value=reference,
        )
    rows = store.fetch_rows(
        "SELECT DISTINCT name FROM agents WHERE NOT retired AND kind != 'person'"
    )
    known_names = dict.fromkeys([*BUILT_IN_NAMES, *(row["name"] for row in rows)])
    return make_unknown_name_error("agent", reference[:100], known_names)


def get_agents_by_ids(store: Store, agent_ids: Iterable[int]) -> list[AgentVersion]:
    """Return one version for each of `agent_ids`, in the same order."""
    agent_ids = list(agent_ids)
    condition = "agent.id IN (SELECT value FROM json_each(?))"
    agents = _select_agents(store, condition, [json.dumps(agent_ids)])
    agents_by_id = {agent.id: agent for agent in agents}
    return [agents_by_id[agent_id] for agent_id in agent_ids]


def list_agents(store: Store, include_retired: bool = False) -> list[AgentVersion]:
    """Return all versions, ordered by name and version."""
    condition = "? OR NOT agent.retired ORDER BY agent.name, agent.version"
    return _select_agents(store, condition, [include_retired])


def list_child_versions(store: Store, agent_id: int) -> list[AgentVersion]:
    """Return the versions whose parent is `agent_id`, including retired ones."""
    return _select_agents(store, "agent.parent = ? ORDER BY agent.name, agent.version", [agent_id])


def list_versions(store: Store, reference: str) -> list[AgentVersion]:
    """Return every version for `NAME`, or a single version for `NAME@3`, even if retired."""
    agent = get_agent(store, reference, include_retired=True)
    if reference.lower() != agent.name.lower():
        return [agent]
    return _select_agents(store, "agent.name = ? ORDER BY agent.version", [agent.name])


def get_display_names(agents: Sequence[AgentVersion]) -> list[str]:
    """Return each agent's name, with the suffix `@VERSION` where the name is ambiguous."""
    name_counts = Counter(agent.name for agent in agents)
    return [
        agent.name
        if name_counts[agent.name] == 1 and (agent.latest or agent.name in BUILT_IN_NAMES)
        else agent.label
        for agent in agents
    ]


def get_checkpoint_path(store: Store, fingerprint: str) -> Path:
    return store.checkpoint_directory / f"{fingerprint}{checkpoint.SUFFIX}"


def get_stored_source(store: Store, agent_id: int) -> str:
    """Return the agent's built-in name, path or address. Never display it: it may hold a token."""
    return str(store.fetch_value("SELECT source FROM agents WHERE id = ?", [agent_id]))


def retire_agent(store: Store, reference: str) -> list[AgentVersion]:
    """Retire every version for `NAME`, or a single version for `NAME@3`, and return them.

    The games of a retired version still count toward the other agents' ratings.
    """
    with store.begin_write() as connection:
        connection.executemany(
            "UPDATE agents SET retired = 1 WHERE id = ?",
            [[agent.id] for agent in list_versions(store, reference)],
        )
        return list_versions(store, reference)
