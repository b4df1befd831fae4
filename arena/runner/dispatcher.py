"""Decides which scheduled games start next, and opens the participants that they need."""

from collections.abc import Sequence

import numpy as np

from rts_arena.arena.runner.completion_queue import CompletionQueue
from rts_arena.arena.runner.participant import Participant
from rts_arena.arena.runner.schedule import Schedule
from rts_arena.game.engine.state import Indices
from rts_arena.game.envs.multi_agent import MultiAgentVectorEnv
from rts_arena.game.rules import NONE

MAX_OPEN_PARTICIPANTS = 32
"""Default limit on the participants that hold a process or a connection at one time."""

_PAIRINGS_PER_PARTICIPANT = 4
"""A participant's concurrent games are divided among up to this many pairings, so that one slow
opponent cannot use up the participant's `max_concurrent`."""
_MIN_BATCH_DIVISOR = 8
"""To amortize the cost of starting games, a batch is at least 1/8 of a pairing's game limit."""
_MAX_CANDIDATE_PAIRINGS = 512


class GameDispatcher:
    """Assigns pairings to free game indices, within the concurrency limits."""

    def __init__(
        self,
        env: MultiAgentVectorEnv,
        participants: Sequence[Participant],
        schedule: Schedule,
        completion_queue: CompletionQueue,
        *,
        max_concurrent: int,
        max_open_participants: int,
    ) -> None:
        self.open_participants: dict[int, Participant] = {}
        """By participant index."""
        self._env = env
        self._participants = participants
        self._schedule = schedule
        self._completion_queue = completion_queue
        self._max_concurrent = max_concurrent
        self._max_open_participants = max_open_participants
        max_pairing_count = int(np.bincount(schedule.pairings.ravel()).max())
        parallel_pairing_count = min(max_pairing_count, _PAIRINGS_PER_PARTICIPANT)
        self._max_games_per_pairing = max(max_concurrent // parallel_pairing_count, 1)

    def dispatch_games(self, running_pairings: Indices) -> list[tuple[int, Indices]]:
        """Return (pairing, game indices) for the games that can start now.

        Earlier pairings have priority. A pairing is skipped while any of its participants is not
        ready. Those participants are opened or reconnected, so that a later call can use them.

        Args:
            running_pairings: [games] the pairing at each game index, or NONE at a free index.
        """
        pairings, remaining_counts = self._schedule.pairings, self._schedule.remaining_counts
        free_indices = np.flatnonzero(running_pairings == NONE)
        active_pairings = running_pairings[running_pairings != NONE]
        # A participant's load is its number of running games.
        loads = np.bincount(pairings[active_pairings].ravel(), minlength=len(self._participants))
        running_counts = np.bincount(active_pairings, minlength=len(pairings))
        capacities = np.minimum(remaining_counts, self._max_games_per_pairing - running_counts)
        min_batch_size = max(self._max_games_per_pairing // _MIN_BATCH_DIVISOR, 1)
        min_counts = np.clip(remaining_counts, 1, min_batch_size)
        max_counts = np.minimum(capacities, self._max_concurrent - loads[pairings].max(axis=1))
        required = set(np.flatnonzero(loads).tolist())
        connecting = {
            index
            for index, participant in self.open_participants.items()
            if participant.is_busy and not participant.is_ready
        }
        assignments = []
        for pairing in np.flatnonzero(max_counts >= min_counts)[:_MAX_CANDIDATE_PAIRINGS].tolist():
            members = pairings[pairing].tolist()
            member_capacity = self._max_concurrent - loads[members].max()
            game_count = min(capacities[pairing], member_capacity, len(free_indices))
            if game_count < min_counts[pairing]:
                continue
            if connecting.isdisjoint(members) and self._prepare_participants(members, required):
                assignments.append((pairing, free_indices[:game_count]))
                free_indices = free_indices[game_count:]
                loads[members] += game_count
            required.update(self.open_participants.keys() & members)
        return assignments

    def _prepare_participants(self, members: list[int], required: set[int]) -> bool:
        """Start to open or reconnect a pairing's participants; return whether all are ready.

        Args:
            members: The indices of the pairing's participants.
            required: The indices of participants that must not be closed to stay within the limit.
        """
        unopened = [index for index in members if index not in self.open_participants]
        excess_count = len(self.open_participants) + len(unopened) - self._max_open_participants
        if excess_count > 0 and not self._evict_participants(excess_count, {*required, *members}):
            return False
        for index in members:
            participant = self.open_participants[index] = self._participants[index]
            if index in unopened:
                participant.open(self._env, self._completion_queue)
            elif not (
                participant.is_ready
                or participant.is_busy
                or (participant.binding.seats != NONE).any()
            ):
                participant.recover(self._completion_queue)
        return all(self.open_participants[index].is_ready for index in members)

    def _evict_participants(self, count: int, required: set[int]) -> bool:
        """Close `count` idle participants that are not required.

        Returns False, and closes no participant, if fewer than `count` are idle.
        """
        idle_indices = [
            index
            for index, participant in self.open_participants.items()
            if not participant.is_busy and index not in required
        ]
        if len(idle_indices) < count:
            return False
        for index in idle_indices[:count]:
            close_agent = self.open_participants.pop(index).release()
            self._completion_queue.submit(close_agent, lambda _: None, blocking=True)
        return True
