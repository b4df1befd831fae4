"""Stored tournaments and their entries. A stored match is a tournament with one pairing.

A fault is an agent's timeout, disconnect or illegal reply. An agent with repeated faults is
withdrawn, and forfeits its remaining games in that tournament. The arena creates internal
tournaments to store live games and placement games.
"""

import time
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Literal, NamedTuple

from rts_arena.common.errors import UserError, make_unknown_name_error
from rts_arena.league.store.agents import AgentVersion, get_agents_by_ids
from rts_arena.league.store.database import LOCK_TIMEOUT_S, QueryParameters, Store
from rts_arena.league.store.leaderboards import create_board

_MAX_SUGGESTED_NAMES = 200
# Only an internal tournament's name contains a dot.
_IS_INTERNAL = "name LIKE '%.%'"

type TournamentState = Literal["open", "finished", "cancelled", "failed"]
"""An "open" tournament has games left to play. In the other states it is closed."""


class Tournament(NamedTuple):
    id: int
    """The id of both the tournament and its board (see `leaderboards`)."""
    name: str
    owner: str
    scenario_id: int
    plan_json: str
    """The tournament's configuration: a serialized `Plan`."""
    planned_game_count: int
    served: bool
    """Whether a server runs its games. If not, the process that submitted it runs them."""
    state: TournamentState
    error: str
    decision_count: int
    duration_s: float
    created_at: float
    excluded: bool
    """Whether its games are excluded from the scenario's leaderboard."""
    game_count: int


class TournamentEntry(NamedTuple):
    """One agent's participation in a tournament."""

    agent_id: int
    fault: str | None = None
    """The description of its first fault."""
    withdrawn: bool = False


class AgentFault(NamedTuple):
    """An agent's first fault in one tournament."""

    tournament_name: str
    fault: str
    forfeit_count: int
    withdrawn: bool


class ForfeitSummary(NamedTuple):
    forfeit_count: int = 0
    withdrawn: bool = False
    """Whether the agent was withdrawn from its latest tournament."""


def _select_tournaments(
    store: Store, clauses: str, parameters: QueryParameters = ()
) -> list[Tournament]:
    rows = store.fetch_rows(
        "SELECT id, name, owner, scenario AS scenario_id, plan AS plan_json,"
        " planned AS planned_game_count, served, state, error, decisions AS decision_count,"
        " seconds AS duration_s, created_at, struck AS excluded, games AS game_count"
        f" FROM tournaments JOIN boards USING (id) {clauses}",
        parameters,
    )
    return [Tournament(**row) for row in rows]


def find_tournament(store: Store, name: str) -> Tournament | None:
    return next(iter(_select_tournaments(store, "WHERE name = ?", [name])), None)


def get_tournament(store: Store, name: str) -> Tournament:
    """Return the tournament called `name`, or raise `UserError`."""
    if tournament := find_tournament(store, name):
        return tournament
    recent = _select_tournaments(store, "ORDER BY id DESC LIMIT ?", [_MAX_SUGGESTED_NAMES])
    if not recent:
        raise UserError("there are no tournaments yet; start one with `rts tournament`", value=name)
    raise make_unknown_name_error("tournament", name[:100], (other.name for other in recent))


def list_tournaments(store: Store, limit: int, include_internal: bool = True) -> list[Tournament]:
    """Return at most `limit` tournaments, in three groups: open, closed, and closed internal.

    Each group is ordered newest first. `include_internal=False` omits the last group.
    """
    return _select_tournaments(
        store,
        f"WHERE ? OR state = 'open' OR NOT {_IS_INTERNAL}"
        f" ORDER BY state = 'open' DESC, {_IS_INTERNAL}, id DESC LIMIT ?",
        [include_internal, limit],
    )


def list_queued_tournaments(store: Store) -> list[Tournament]:
    """Return the unfinished tournaments that were submitted to a server, oldest first."""
    return _select_tournaments(store, "WHERE state = 'open' AND served ORDER BY id")


def list_entered_scenario_ids(store: Store, agent_id: int) -> list[int]:
    """Return the ids of the scenarios of all tournaments that the agent was entered in."""
    rows = store.fetch_rows(
        "SELECT DISTINCT scenario FROM tournaments"
        " WHERE id IN (SELECT tournament FROM entries WHERE agent = ?)",
        [agent_id],
    )
    return [row["scenario"] for row in rows]


def create_tournament(
    store: Store, name: str, owner: str, scenario_id: int, agent_ids: Sequence[int]
) -> Tournament:
    """Create a tournament with no plan and no games.

    Its state is "finished", so that nothing runs it until `open_tournament` sets its plan.
    """
    with store.begin_write() as connection:
        tournament_id = create_board(store)
        connection.execute(
            "INSERT INTO tournaments (id, name, owner, scenario, plan, planned, served, state,"
            " created_at) VALUES (?, ?, ?, ?, '', 0, 0, 'finished', ?)",
            [tournament_id, name, owner, scenario_id, time.time()],
        )
        connection.executemany(
            "INSERT INTO entries (tournament, position, agent) VALUES (?, ?, ?)",
            [(tournament_id, position, agent_id) for position, agent_id in enumerate(agent_ids)],
        )
        return get_tournament(store, name)


def open_tournament(
    store: Store, tournament_id: int, plan_json: str, planned_game_count: int, served: bool
) -> None:
    """Set the tournament's plan, set its state to `open` and clear its error."""
    with store.begin_write() as connection:
        connection.execute(
            "UPDATE tournaments SET plan = ?, planned = ?, served = ?, state = 'open', error = ''"
            " WHERE id = ?",
            [plan_json, planned_game_count, served, tournament_id],
        )


def close_tournament(
    store: Store, tournament_id: int, state: TournamentState, error: str = ""
) -> None:
    """Set the final `state` of an open tournament. A closed tournament is not changed."""
    with store.begin_write() as connection:
        connection.execute(
            "UPDATE tournaments SET state = ?, error = ? WHERE id = ? AND state = 'open'",
            [state, error, tournament_id],
        )


def add_tournament_progress(
    store: Store, tournament_id: int, decision_count: int, duration_s: float
) -> None:
    """Add to the totals from which the tournament's throughput is computed."""
    with store.begin_write() as connection:
        connection.execute(
            "UPDATE tournaments SET decisions = decisions + ?, seconds = seconds + ? WHERE id = ?",
            [decision_count, duration_s, tournament_id],
        )


def acquire_tournament_lock(
    store: Store, tournament_id: int, timeout_s: float = LOCK_TIMEOUT_S
) -> AbstractContextManager[bool]:
    """Try to hold the lock for playing the tournament, and yield whether it was acquired."""
    return store.acquire_lock(f"tournament-{tournament_id}", timeout_s)


def is_tournament_running(store: Store, tournament_id: int) -> bool:
    """Return whether any thread or process is playing the tournament."""
    with acquire_tournament_lock(store, tournament_id, timeout_s=0) as lock_acquired:
        return not lock_acquired


def list_entries(store: Store, tournament_id: int) -> list[TournamentEntry]:
    """Return the tournament's entries, in the order of its plan."""
    rows = store.fetch_rows(
        "SELECT agent, fault, withdrawn FROM entries WHERE tournament = ? ORDER BY position",
        [tournament_id],
    )
    return [TournamentEntry(row["agent"], row["fault"], bool(row["withdrawn"])) for row in rows]


def get_tournament_agents(store: Store, tournament_id: int) -> list[AgentVersion]:
    """Return the tournament's agents, in the order of its plan."""
    entries = list_entries(store, tournament_id)
    return get_agents_by_ids(store, (entry.agent_id for entry in entries))


def record_fault(
    store: Store, tournament_id: int, position: int, fault: str, withdrawn: bool
) -> None:
    """Record a fault of the plan's agent at index `position`. Keep only the first description."""
    with store.begin_write() as connection:
        connection.execute(
            "UPDATE entries SET fault = ifnull(fault, ?), withdrawn = max(withdrawn, ?)"
            " WHERE tournament = ? AND position = ?",
            [fault, withdrawn, tournament_id, position],
        )


def list_agent_faults(store: Store, agent_id: int, limit: int) -> list[AgentFault]:
    """Return the agent's first fault in each of at most `limit` tournaments, newest first."""
    rows = store.fetch_rows(
        "SELECT name, fault, forfeits, withdrawn FROM entries JOIN tournaments ON id = tournament"
        " WHERE agent = ? AND fault IS NOT NULL ORDER BY id DESC LIMIT ?",
        [agent_id, limit],
    )
    return [
        AgentFault(row["name"], row["fault"], row["forfeits"], bool(row["withdrawn"]))
        for row in rows
    ]


def summarize_forfeits(store: Store, board_id: int) -> dict[int, ForfeitSummary]:
    """Return the forfeits on a board by agent id, for the agents that have ever had a fault."""
    # With max(id), SQLite takes `withdrawn` from the row of the latest tournament.
    rows = store.fetch_rows(
        "SELECT agent, sum(forfeits) AS forfeit_count, withdrawn, max(id)"
        " FROM entries JOIN tournaments ON id = tournament WHERE ? IN (id, scenario)"
        " AND agent IN (SELECT agent FROM entries WHERE fault IS NOT NULL) GROUP BY agent",
        [board_id],
    )
    return {
        row["agent"]: ForfeitSummary(row["forfeit_count"], bool(row["withdrawn"])) for row in rows
    }
