"""Splits a tournament's games into shards, each of which is a task for a `WorkerPool`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from rts_arena.agents.factory import WORKER
from rts_arena.agents.spec import AgentSpec
from rts_arena.arena.runner.loop import run_games
from rts_arena.arena.runner.participant import Participant
from rts_arena.arena.runner.schedule import Schedule
from rts_arena.arena.runner.state import GameResults
from rts_arena.arena.tournaments.plan import Plan
from rts_arena.game.engine.state import Indices
from rts_arena.game.scenarios import Scenario
from rts_arena.league.store.records import GameRecord

# Shard sizes do not depend on the worker count. A network's floating-point rounding depends on its
# batch, so fixed sizes make the games identical on every pool.
_TARGET_SHARD_COUNT = 16
_MIN_GAMES_PER_SHARD = 256
_MAX_GAMES_PER_SHARD = 2048
_MAX_PAIRINGS_PER_SHARD = 32


@dataclass(frozen=True)
class TournamentShard:
    """A picklable task that plays the games of `schedule` and returns their records."""

    scenario: Scenario
    schedule: Schedule
    agent_specs: list[AgentSpec]
    agent_ids: Indices
    """The store's id for each of `agent_specs`."""
    max_concurrent: int

    def __call__(self) -> list[GameRecord]:
        batches = run_games(
            self.scenario,
            [Participant.from_spec(spec, WORKER) for spec in self.agent_specs],
            self.schedule,
            max_concurrent=self.max_concurrent,
            record_replays=True,
            synchronous=True,
        )
        return GameResults.concatenate(batches).to_records(self.agent_ids)


def generate_shards(
    plan: Plan,
    scenario: Scenario,
    schedule: Schedule,
    pairings: Indices,
    agent_ids: Indices,
    get_spec: Callable[[int], AgentSpec],
) -> Iterator[TournamentShard]:
    """Move the remaining games of `pairings` from `schedule` into shards, one shard at a time.

    `agent_ids` and `get_spec` map a participant index to its id in the store and to its spec.
    """
    target_size = plan.total_game_count // _TARGET_SHARD_COUNT
    shard_size = min(max(target_size, _MIN_GAMES_PER_SHARD), _MAX_GAMES_PER_SHARD)
    shard_size -= shard_size % scenario.seats
    pending_pairings = pairings[schedule.remaining_counts[pairings] > 0]
    while len(pending_pairings):
        candidates = pending_pairings[:_MAX_PAIRINGS_PER_SHARD]
        cumulative_counts = schedule.remaining_counts[candidates].cumsum().clip(max=shard_size)
        game_counts = np.diff(cumulative_counts, prepend=0)
        shard_schedule, participant_indices = schedule.split_games(
            candidates[game_counts > 0], game_counts[game_counts > 0]
        )
        yield TournamentShard(
            scenario,
            shard_schedule,
            list(map(get_spec, participant_indices)),
            agent_ids[participant_indices],
            plan.concurrent,
        )
        exhausted_count = (schedule.remaining_counts[candidates] == 0).sum()
        pending_pairings = pending_pairings[exhausted_count:]
