"""The queue of agents that are waiting for placement games, which give them a first rating."""

from contextlib import AbstractContextManager
from typing import NamedTuple

from rts_arena.league.store.database import NO_TIMEOUT, Store


class QueuedPlacement(NamedTuple):
    agent_id: int
    scenario_id: int


def enqueue_placement(store: Store, agent_id: int, scenario_id: int) -> None:
    with store.begin_write() as connection:
        connection.execute(
            "INSERT OR IGNORE INTO placements (agent, scenario) VALUES (?, ?)",
            [agent_id, scenario_id],
        )


def dequeue_placement(store: Store, agent_id: int, scenario_id: int) -> None:
    with store.begin_write() as connection:
        connection.execute(
            "DELETE FROM placements WHERE agent = ? AND scenario = ?", [agent_id, scenario_id]
        )


def list_queued_placements(store: Store) -> list[QueuedPlacement]:
    """Return the queued placements, newest first."""
    rows = store.fetch_rows("SELECT agent, scenario FROM placements ORDER BY rowid DESC")
    return [QueuedPlacement(row["agent"], row["scenario"]) for row in rows]


def acquire_placement_lock(
    store: Store, agent_id: int, scenario_id: int
) -> AbstractContextManager[bool]:
    """Hold the lock for running a placement, blocking until it is free."""
    return store.acquire_lock(f"placement-{agent_id}-{scenario_id}", NO_TIMEOUT)
