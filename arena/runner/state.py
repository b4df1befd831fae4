"""The game loop's mutable state, and the immutable results that it yields."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rts_arena.agents.base import Ending
from rts_arena.arena.replay import ReplayData
from rts_arena.arena.results import compute_points
from rts_arena.arena.runner.schedule import Schedule, assign_seats
from rts_arena.game.engine.state import Indices
from rts_arena.game.layouts import Outcome
from rts_arena.game.rules import NONE
from rts_arena.game.seeds import Seeds
from rts_arena.league.store.records import GameRecord, SeatRecord

SEAT_RESULT_DTYPE = np.dtype(
    [
        ("outcomes", np.int8),
        ("ranks", np.int8),
        ("endings", np.int8),
        ("forfeited", np.bool_),
        ("connection_failed", np.bool_),
        ("gathered", np.int32),
        ("seat_step_counts", np.int32),
        ("returns", np.float64),
        ("decision_times_s", np.float64),
    ]
)
"""The result of one seat in one game. Each field is a column of `GameResults`."""


def compute_ranks(outcomes: NDArray[np.int8], seats: Indices) -> NDArray[np.int8]:
    """Return the rank [games], from 1, of `seats` [games], which stopped playing in this step.

    `outcomes` [games, seats] holds the current `Outcome` of every seat. A seat that has lost ranks
    behind all surviving seats, and at best second. Any other seat ranks first.
    """
    has_lost = outcomes == Outcome.LOST
    survivor_counts = np.maximum((~has_lost).sum(axis=1), 1)
    return np.array(1 + has_lost[np.arange(len(seats)), seats] * survivor_counts, np.int8)


@dataclass(frozen=True, eq=False)
class GameResults:
    """The results of a batch of finished games, as read-only columns.

    Participants are in the order of the pairing, not of the seats.
    """

    pairing_indices: Indices
    """[games] index in the original schedule."""
    game_numbers: Indices
    """[games] number among the games of its pairing."""
    seeds: Seeds
    """[games]"""
    step_counts: NDArray[np.int64]
    """[games]"""
    start_times_s: NDArray[np.float64]
    """[games] values of `time.perf_counter`."""
    durations_s: NDArray[np.float64]
    """[games]"""
    participant_indices: Indices
    """[games, participants] index in the `participants` argument of `run_games`."""
    seats: Indices
    """[games, participants]"""
    outcomes: NDArray[np.int8]
    """[games, participants] of `Outcome`."""
    ranks: NDArray[np.int8]
    """[games, participants]; see `compute_ranks`."""
    endings: NDArray[np.int8]
    """[games, participants] of `Ending`."""
    forfeited: NDArray[np.bool_]
    """[games, participants]"""
    connection_failed: NDArray[np.bool_]
    """[games, participants] whether one fault forfeited all of the agent's running games."""
    gathered: NDArray[np.int32]
    """[games, participants] resources harvested."""
    seat_step_counts: NDArray[np.int32]
    """[games, participants] steps until the game ended for the participant."""
    returns: NDArray[np.float64]
    """[games, participants] sum of the scenario's reward."""
    decision_times_s: NDArray[np.float64]
    """[games, participants] total time that the agent took to choose its actions."""
    replays: tuple[ReplayData, ...] = ()
    """One per game if replays are recorded, and otherwise empty."""

    def __post_init__(self) -> None:
        for column in vars(self).values():
            if isinstance(column, np.ndarray):
                column.setflags(write=False)

    def __len__(self) -> int:
        return len(self.game_numbers)

    @property
    def points(self) -> NDArray[np.float64]:
        """[games, participants] 1 for a win, 0.5 for a draw and 0 for a loss."""
        return compute_points(self.outcomes)

    @classmethod
    def concatenate(cls, batches: Iterable[Self]) -> Self:
        """Join the games of `batches`. At least one batch must have a game."""
        nonempty_batches = list(filter(len, batches))
        columns: dict[str, Any] = {
            field.name: np.concatenate([getattr(batch, field.name) for batch in nonempty_batches])
            for field in fields(cls)
            if field.name != "replays"
        }
        replays = tuple(replay for batch in nonempty_batches for replay in batch.replays)
        return cls(**columns, replays=replays)

    def to_records(self, agent_ids: Indices) -> list[GameRecord]:
        """Convert games with replays to store records. `agent_ids` has one id per participant."""
        seat_order = np.arange(len(self))[:, None], self.seats.argsort(axis=1)
        forfeit_causes = self.endings * self.forfeited
        seat_columns = (
            agent_ids[self.participant_indices],
            self.outcomes,
            self.ranks,
            forfeit_causes,
            self.connection_failed,
            self.seat_step_counts,
            self.decision_times_s,
        )
        seat_values = zip(*(column[seat_order].tolist() for column in seat_columns), strict=True)
        seat_records = [list(map(SeatRecord, *game, strict=True)) for game in seat_values]
        # The ending of a game is that of the seats that played its last step.
        played_last_step = self.seat_step_counts == self.step_counts[:, None]
        endings = (self.endings * played_last_step).max(axis=1, initial=Ending.DEFEAT)
        game_columns = (
            self.pairing_indices.tolist(),
            self.game_numbers.tolist(),
            self.seeds.tolist(),
            endings.tolist(),
            self.step_counts.tolist(),
            self.durations_s.tolist(),
            [replay.final_state for replay in self.replays],
            [replay.moves for replay in self.replays],
            seat_records,
        )
        return list(map(GameRecord._make, zip(*game_columns, strict=True)))


class RunnerState:
    """The running games. Arrays have shape [games] or [games, seats]. Private to `GameRunner`."""

    def __init__(self, schedule: Schedule, game_count: int) -> None:
        self._schedule = schedule
        self._seat_count = schedule.pairings.shape[1]
        shape = game_count, self._seat_count
        self.pairings = np.full(game_count, NONE)
        """Index in `schedule.pairings`, or NONE where no game is running."""
        self.game_numbers = np.full(game_count, NONE)
        self.seeds = np.zeros(game_count, np.uint64)
        self.start_times_s = np.zeros(game_count)
        self.pending_response_counts = np.full(game_count, NONE)
        """Agents that have not responded in the current step, or NONE between steps."""
        self.deciding_faults = np.zeros(game_count, np.int8)
        """The `Ending` of the forfeit that ended the game in the current step, or NO_FAULT."""
        self.participant_indices = np.zeros(shape, np.int64)
        self.is_playing = np.zeros(shape, np.bool_)
        self.faults = np.zeros(shape, np.int8)
        """The `Ending` by which the seat forfeits in the current step, NO_FAULT or VOID."""
        self.seat_results = np.zeros(shape, SEAT_RESULT_DTYPE)

    def start_games(
        self, game_indices: Indices, pairing: int, game_numbers: Indices, seeds: Seeds
    ) -> Indices:
        """Initialize games of `pairing`; return its participants' seats [games, seats]."""
        seats = assign_seats(game_numbers, self._seat_count)
        self.pairings[game_indices] = pairing
        self.game_numbers[game_indices] = game_numbers
        self.seeds[game_indices] = seeds
        self.start_times_s[game_indices] = time.perf_counter()
        self.participant_indices[game_indices[:, None], seats] = self._schedule.pairings[pairing]
        self.is_playing[game_indices] = True
        self.seat_results[game_indices] = 0
        return seats

    def pop_results(
        self, game_indices: Indices, step_counts: NDArray[np.int64], replays: tuple[ReplayData, ...]
    ) -> GameResults:
        """Return the results of the finished games at `game_indices`, and free those indices."""
        pairings = self.pairings[game_indices]
        self.pairings[game_indices] = NONE
        game_numbers = self.game_numbers[game_indices]
        start_times_s = self.start_times_s[game_indices]
        seats = assign_seats(game_numbers, self._seat_count)
        seat_results = self.seat_results[game_indices[:, None], seats]
        return GameResults(
            pairing_indices=self._schedule.pairing_indices[pairings],
            game_numbers=game_numbers,
            seeds=self.seeds[game_indices],
            step_counts=step_counts,
            start_times_s=start_times_s,
            durations_s=time.perf_counter() - start_times_s,
            participant_indices=self._schedule.pairings[pairings],
            seats=seats,
            replays=replays,
            **{name: seat_results[name] for name in SEAT_RESULT_DTYPE.names or ()},
        )
