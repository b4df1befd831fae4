"""Plays and stores the missing games of a tournament. It is safe to interrupt at any time."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from functools import partial
from typing import NamedTuple

import numpy as np

from rts_arena.agents.spec import AgentSpec
from rts_arena.arena.agent_manager import AgentManager, is_portable
from rts_arena.arena.game_observer import ObserverFactory
from rts_arena.arena.runner.loop import run_games
from rts_arena.arena.runner.participant import Participant
from rts_arena.arena.runner.schedule import Schedule
from rts_arena.arena.runner.state import GameResults
from rts_arena.arena.tournaments.plan import Plan
from rts_arena.arena.tournaments.report import load_sequential_test
from rts_arena.arena.tournaments.shards import generate_shards
from rts_arena.common.errors import UserError
from rts_arena.league.agent_resolution import get_agent_spec
from rts_arena.league.store.games import insert_rounds, list_stored_rounds
from rts_arena.league.store.records import GameRecord
from rts_arena.league.store.scenarios import get_scenario
from rts_arena.league.store.tournaments import (
    Tournament,
    acquire_tournament_lock,
    add_tournament_progress,
    close_tournament,
    get_tournament,
    get_tournament_agents,
    record_fault,
)
from rts_arena.workers.pool import WorkerPool

SAVE_INTERVAL_S = 0.25


def play_tournament(
    agent_manager: AgentManager,
    name: str,
    *,
    on_saved: Callable[[Tournament], object] = lambda tournament: None,
    should_stop: Callable[[], bool] = lambda: False,
    observers: Sequence[ObserverFactory] = (),
    cancel_on_disconnect: bool = False,
    worker_pool: WorkerPool | None = None,
) -> bool:
    """Play the missing games of the stored tournament `name`, if it is open.

    Args:
        agent_manager: Creates the agents, and provides the store.
        name: The name of the tournament.
        on_saved: Called with the updated tournament after each periodic save.
        should_stop: Polled regularly. If it returns true, the tournament is left open.
        observers: Observers of the games that run in this process.
        cancel_on_disconnect: Whether a failed connection cancels the tournament, without storing
            the games that the agent would forfeit.
        worker_pool: The workers, if any, for the games between built-in agents and checkpoints.

    Returns:
        False if another thread or process is already playing the tournament.

    Raises:
        UserError: If the games cannot be played. The tournament's state becomes "failed".
    """
    store = agent_manager.store
    with acquire_tournament_lock(store, get_tournament(store, name).id) as lock_acquired:
        tournament = get_tournament(store, name)
        if lock_acquired and tournament.state == "open":
            try:
                runner = TournamentRunner(agent_manager, tournament, on_saved)
                if not worker_pool or runner.distribute_games(worker_pool):
                    runner.play_remaining_games(observers, should_stop, cancel_on_disconnect)
            except UserError as error:
                if not should_stop():
                    close_tournament(store, tournament.id, "failed", str(error))
                    raise
        return lock_acquired


class _RoundKey(NamedTuple):
    pairing_index: int
    round_number: int


class RoundBuffer:
    """Holds finished games until their round is complete, because only whole rounds are stored."""

    def __init__(self) -> None:
        self._games: dict[_RoundKey, list[GameRecord]] = defaultdict(list)
        self._complete_keys: list[_RoundKey] = []

    def add_games(self, games: Iterable[GameRecord]) -> None:
        for game in games:
            round_size = len(game.seats)
            key = _RoundKey(game.pairing_index, game.game_number // round_size)
            self._games[key].append(game)
            if len(self._games[key]) == round_size:
                self._complete_keys.append(key)

    def pop_rounds(self, round_limit: float = math.inf) -> list[list[GameRecord]]:
        """Remove and return the complete rounds numbered below `round_limit`, in schedule order."""
        keys = sorted(self._complete_keys)
        self._complete_keys = [key for key in keys if key.round_number >= round_limit]
        return [sorted(self._games.pop(key)) for key in keys if key.round_number < round_limit]


class TournamentRunner:
    """The implementation of `play_tournament`. The caller holds the tournament's lock."""

    def __init__(
        self,
        agent_manager: AgentManager,
        tournament: Tournament,
        on_saved: Callable[[Tournament], object],
    ) -> None:
        store = self._store = agent_manager.store
        self._tournament, self._on_saved = tournament, on_saved
        plan = self._plan = Plan.from_tournament(tournament)
        scenario = self._scenario = get_scenario(store, tournament.scenario_id)
        self._agents = get_tournament_agents(store, tournament.id)
        self._agent_ids = np.array([agent.id for agent in self._agents])
        self._participants = [
            Participant(
                agent.name,
                partial(agent_manager.create_agent, agent, scenario, plan.get_clock()),
                agent.fingerprint,
            )
            for agent in self._agents
        ]
        self._schedule = Schedule(plan.build_pairings(), plan.games or 0, plan.seed)
        self._schedule.skip_rounds(list_stored_rounds(store, tournament, scenario.seats))
        self._sprt = load_sequential_test(store, tournament, plan)
        self._untested_batches: list[GameResults] = []
        """Finished games that have not been added to the sequential test yet."""
        self._round_buffer = RoundBuffer()
        self._saved_faults: dict[int, bool] = {}
        """Whether each participant with a fault was withdrawn at the last write, by index."""
        self._unsaved_decision_count = 0
        self._last_save_time_s = self._last_write_time_s = time.perf_counter()
        self._is_cancelled = False

    def distribute_games(self, worker_pool: WorkerPool) -> bool:
        """Play the games between built-in agents and checkpoints on `worker_pool`, if worthwhile.

        Other agents have a time bank and a fault history, which one game loop must track over all
        their games. Returns False if the tournament has been cancelled.
        """
        schedule, scenario = self._schedule, self._scenario
        portable_mask = np.array([is_portable(agent) for agent in self._agents])
        pairings = np.flatnonzero(portable_mask[schedule.pairings].all(axis=1))
        max_step_count = schedule.remaining_counts[pairings].sum() * scenario.max_steps
        if self._sprt or not worker_pool.should_parallelize(max_step_count):
            return True

        def get_spec(index: int) -> AgentSpec:
            return get_agent_spec(self._store, self._agents[index], scenario).embed_checkpoint()

        shards = generate_shards(
            self._plan, scenario, schedule, pairings, self._agent_ids, get_spec
        )
        for _, games in worker_pool.run_tasks(shards):
            self._add_games(games)
            if not self._save_and_notify():
                return False
        return True

    def play_remaining_games(
        self,
        observers: Sequence[ObserverFactory],
        should_stop: Callable[[], bool],
        cancel_on_disconnect: bool,
    ) -> None:
        """Play the rest of the schedule in this process, and close the tournament."""
        batches = run_games(
            self._scenario,
            self._participants,
            self._schedule,
            max_concurrent=self._plan.concurrent,
            observers=observers,
            record_replays=True,
        )
        with closing(batches):
            for batch in batches:
                # During shutdown the agents' processes may exit too, which is not their fault.
                if should_stop() or (cancel_on_disconnect and self._cancel_if_disconnected()):
                    return
                if len(batch):
                    self._add_games(batch.to_records(self._agent_ids))
                    if self._sprt:
                        self._untested_batches.append(batch)
                if time.perf_counter() - self._last_save_time_s > SAVE_INTERVAL_S:
                    if not self._save_and_notify():
                        return
                    if self._sprt and self._sprt.is_decided:
                        break
            self._save_progress()
            if not self._is_cancelled:
                close_tournament(self._store, self._tournament.id, "finished")

    def _cancel_if_disconnected(self) -> bool:
        for participant in self._participants:
            if participant.connection_failed:
                self._save_progress()
                reason = f"the connection to {participant.name} failed"
                close_tournament(self._store, self._tournament.id, "cancelled", reason)
                return True
        return False

    def _add_games(self, games: list[GameRecord]) -> None:
        self._round_buffer.add_games(games)
        self._unsaved_decision_count += sum(
            seat.step_count for game in games for seat in game.seats
        )

    def _pop_rounds(self) -> list[list[GameRecord]]:
        """Return the rounds to store. With a sequential test, only counted rounds are stored."""
        if not self._sprt:
            return self._round_buffer.pop_rounds()
        if self._untested_batches:
            results = GameResults.concatenate(self._untested_batches)
            self._untested_batches.clear()
            self._sprt.add_results(results.game_numbers, results.points[:, 0])
        return self._round_buffer.pop_rounds(self._sprt.pair_count)

    def _save_and_notify(self) -> bool:
        """Save, call `on_saved`, and return whether the tournament is still open."""
        self._save_progress()
        tournament = get_tournament(self._store, self._tournament.name)
        self._on_saved(tournament)
        return tournament.state == "open" and not self._is_cancelled

    def _save_progress(self) -> None:
        """Write the complete rounds and any new faults in one transaction."""
        store, tournament = self._store, self._tournament
        rounds, now_s = self._pop_rounds(), time.perf_counter()
        faults = {
            index: participant.is_withdrawn
            for index, participant in enumerate(self._participants)
            if participant.first_fault
        }
        new_faults = faults.items() - self._saved_faults.items()
        if rounds or new_faults:
            with store.begin_write():
                # A cancellation reports the final game count, so no games may be added after it.
                self._is_cancelled = get_tournament(store, tournament.name).state != "open"
                if rounds and not self._is_cancelled:
                    insert_rounds(store, tournament, rounds)
                for index, is_withdrawn in new_faults:
                    description = self._participants[index].first_fault or ""
                    record_fault(store, tournament.id, index, description, is_withdrawn)
                add_tournament_progress(
                    store,
                    tournament.id,
                    self._unsaved_decision_count,
                    now_s - self._last_write_time_s,
                )
            self._saved_faults = faults
            self._unsaved_decision_count = 0
            self._last_write_time_s = now_s
        self._last_save_time_s = time.perf_counter()
