"""Boards and their cached ratings.

A board is the set of games behind one leaderboard: all games of a scenario, or all games of a
tournament. It has the same id as that scenario or tournament.
"""

from typing import NamedTuple

from rts_arena.league.store.database import Store


class Board(NamedTuple):
    game_count: int
    revision: int
    """Incremented by every change to the board's pairing statistics."""


def create_board(store: Store) -> int:
    """Create an empty board and return its id."""
    with store.begin_write() as connection:
        board_id = connection.execute("INSERT INTO boards DEFAULT VALUES").lastrowid
    assert board_id is not None
    return board_id


def get_board(store: Store, board_id: int) -> Board:
    (row,) = store.fetch_rows(
        "SELECT games AS game_count, edition AS revision FROM boards WHERE id = ?", [board_id]
    )
    return Board(**row)


def record_board_change(store: Store, board_id: int, game_count_change: int) -> None:
    """Add `game_count_change` to the board's game count, and increment its revision."""
    with store.begin_write() as connection:
        connection.execute(
            "UPDATE boards SET games = games + ?, edition = edition + 1 WHERE id = ?",
            [game_count_change, board_id],
        )


def find_cached_ratings(store: Store, board_id: int, cache_key: str) -> bytes | None:
    ratings: bytes | None = store.fetch_value(
        "SELECT ratings FROM fits WHERE board = ? AND stamp = ?", [board_id, cache_key]
    )
    return ratings


def save_cached_ratings(store: Store, board_id: int, cache_key: str, ratings: bytes) -> None:
    """Replace the board's cached ratings."""
    with store.begin_write() as connection:
        connection.execute(
            "REPLACE INTO fits (board, stamp, ratings) VALUES (?, ?, ?)",
            [board_id, cache_key, ratings],
        )
