"""Per-pairing statistics of each board, updated incrementally so that ratings read no games.

A board is the set of games behind one leaderboard, and a pairing is a set of agents that play each
other. All statistics are integers, so they do not depend on the order in which games are stored.

One row of the `tallies` table holds a pairing's sorted agent ids in `agents`, and the remaining
fields of `PairingStatistics` flattened into one array in `tally`. The `marks` table holds the
deduplication keys of the rounds that have been counted.
"""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rts_arena.league.rating.bradley_terry import PairingStatistics
from rts_arena.league.store.database import Store, iterate_tuples
from rts_arena.league.store.leaderboards import record_board_change
from rts_arena.league.store.records import Round

_STORED_DTYPE = np.dtype("<i8")
_DISTINCT_ROUND_COUNT_COLUMN = 1


class _RoundSample(NamedTuple):
    """The parts of a round that affect ratings."""

    agent_ids: list[int]
    ranks: list[list[int]]
    """Shape [games, agents], in the order of `agent_ids`."""
    trajectory_key: bytes
    """Equal for rounds with the same agents, actions and final states."""
    seed: int

    @property
    def seeded_trajectory_key(self) -> bytes:
        return _compute_deduplication_key(self.trajectory_key, self.seed)


def _compute_deduplication_key(*parts: object) -> bytes:
    data = b"".join(part if isinstance(part, bytes) else str(part).encode() for part in parts)
    return hashlib.blake2b(data, digest_size=12).digest()


def _build_sample(games: Round, tournament_id: int) -> _RoundSample:
    agent_ids = sorted(seat.agent_id for seat in games[0].seats)
    disconnected_ids = sorted(
        {seat.agent_id for game in games for seat in game.seats if seat.connection_failed}
    )
    if disconnected_ids:
        # One connection failure can forfeit thousands of games, so they all count as one round.
        ranks = [[1 + (agent_id in disconnected_ids) for agent_id in agent_ids]] * len(agent_ids)
        key = _compute_deduplication_key(tournament_id, agent_ids, disconnected_ids)
        return _RoundSample(agent_ids, ranks, key, seed=0)
    game_keys = sorted(
        _compute_deduplication_key(
            [seat.agent_id for seat in game.seats], game.final_state, game.moves
        )
        for game in games
    )
    # A `SeatRecord` sorts by its agent id first, so the ranks are in the order of `agent_ids`.
    ranks = [[seat.rank for seat in sorted(game.seats)] for game in games]
    # A live game is stored alone, so repeat its ranks to fill a round. The confidence intervals
    # use the variance between rounds, so the repetition does not narrow them.
    ranks *= len(agent_ids) // len(games)
    return _RoundSample(agent_ids, ranks, _compute_deduplication_key(*game_keys), games[0].seed)


def add_rounds(store: Store, board_id: int, tournament_id: int, rounds: Sequence[Round]) -> None:
    """Add `rounds` of a tournament to the statistics of a board.

    A round with the trajectory and the seed of an earlier round is a duplicate and is skipped. A
    round with the same trajectory but another seed is counted, but not as a distinct round.
    """
    if not rounds:
        return
    samples = [_build_sample(games, tournament_id) for games in rounds]
    agent_ids = np.array([sample.agent_ids for sample in samples], _STORED_DTYPE)
    ranks = np.array([sample.ranks for sample in samples], _STORED_DTYPE)
    statistics = PairingStatistics.from_rounds(agent_ids, survival=-ranks)._replace(
        game_counts=np.array(list(map(len, rounds)))
    )
    rows = np.column_stack([field.reshape(len(rounds), -1) for field in statistics[1:]])
    totals_by_pairing: dict[bytes, NDArray[np.int64]] = {}
    with store.begin_write() as connection:

        def insert_key_if_new(deduplication_key: bytes) -> bool:
            query = "INSERT OR IGNORE INTO marks (board, mark) VALUES (?, ?)"
            return connection.execute(query, [board_id, deduplication_key]).rowcount == 1

        for pairing, row, sample in zip(map(bytes, agent_ids), rows, samples, strict=True):
            if insert_key_if_new(sample.seeded_trajectory_key):
                row[_DISTINCT_ROUND_COUNT_COLUMN] = insert_key_if_new(sample.trajectory_key)
                previous = totals_by_pairing.get(pairing)
                totals_by_pairing[pairing] = row if previous is None else previous + row
        for pairing, totals in totals_by_pairing.items():
            stored = store.fetch_value(
                "SELECT tally FROM tallies WHERE board = ? AND agents = ?", [board_id, pairing]
            )
            updated = totals + np.frombuffer(stored, _STORED_DTYPE) if stored else totals
            connection.execute(
                "REPLACE INTO tallies (board, agents, tally) VALUES (?, ?, ?)",
                [board_id, pairing, updated.astype(_STORED_DTYPE).tobytes()],
            )
        record_board_change(store, board_id, sum(map(len, rounds)))


def remove_rounds(store: Store, board_id: int, tournament_id: int, rounds: Sequence[Round]) -> None:
    """Remove `rounds` from a board.

    This deletes all statistics of their pairings, so the caller must remove every round of those
    pairings.
    """
    samples = [_build_sample(games, tournament_id) for games in rounds]
    keys = {
        key for sample in samples for key in (sample.trajectory_key, sample.seeded_trajectory_key)
    }
    pairings = {np.array(sample.agent_ids, _STORED_DTYPE).tobytes() for sample in samples}
    with store.begin_write() as connection:
        connection.executemany(
            "DELETE FROM marks WHERE board = ? AND mark = ?",
            [(board_id, key) for key in sorted(keys)],
        )
        connection.executemany(
            "DELETE FROM tallies WHERE board = ? AND agents = ?",
            [(board_id, pairing) for pairing in sorted(pairings)],
        )
        record_board_change(store, board_id, -sum(map(len, rounds)))


def read_statistics(store: Store, board_id: int) -> PairingStatistics | None:
    """Return the statistics of all pairings on a board, or None if it has no games."""
    with store.begin_read() as connection:
        query = "SELECT CAST(agents || tally AS BLOB) FROM tallies WHERE board = ?"
        blobs = [blob for (blob,) in iterate_tuples(connection, query, [board_id])]
        if not blobs:
            return None
        query = "SELECT length(agents) FROM tallies WHERE board = ? LIMIT 1"
        seat_count = store.fetch_value(query, [board_id]) // _STORED_DTYPE.itemsize
    table = np.frombuffer(b"".join(blobs), _STORED_DTYPE).reshape(len(blobs), -1)
    # The columns are the fields of `PairingStatistics`, flattened in their declaration order.
    matrices = table[:, seat_count + 2 : -1].reshape(-1, 2, seat_count, seat_count)
    half_points, half_point_products = matrices.swapaxes(0, 1)
    round_counts, distinct_round_counts, game_counts = table[:, [seat_count, seat_count + 1, -1]].T
    return PairingStatistics(
        table[:, :seat_count],
        round_counts,
        distinct_round_counts,
        half_points,
        half_point_products,
        game_counts,
    )
