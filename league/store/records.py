"""The stored form of a finished game."""

from collections.abc import Sequence
from typing import NamedTuple


class SeatRecord(NamedTuple):
    """The result of one seat (player slot) in a stored game."""

    agent_id: int
    outcome: int
    """An `Outcome` value."""
    rank: int
    """The finishing position, from 1. Seats that were eliminated together have the same rank."""
    forfeit: int
    """The `Ending` that caused a forfeit, or 0."""
    connection_failed: bool
    """Whether the forfeit came from a fault that forfeited all of the agent's running games."""
    step_count: int
    decision_time_s: float


class GameRecord(NamedTuple):
    """A finished game."""

    pairing_index: int
    """The index, within the tournament, of the set of agents that played."""
    game_number: int
    """The index of the game within its pairing."""
    seed: int
    ending: int
    """An `Ending` value."""
    step_count: int
    duration_s: float
    final_state: bytes
    """A hash of the final game state, which verifies a replay."""
    moves: bytes
    """The actions of all seats, encoded as in a replay file."""
    seats: Sequence[SeatRecord]


type Round = Sequence[GameRecord]
"""Games of one pairing with the same seed, in which each agent plays each seat once."""
