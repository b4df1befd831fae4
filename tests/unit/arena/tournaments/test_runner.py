from types import SimpleNamespace

from rts_arena.agents import Ending
from rts_arena.arena.tournaments.runner import RoundBuffer
from rts_arena.league.store.records import GameRecord


def build_buffer(*game_numbers):
    """Return a buffer with these games of one two-seat pairing."""
    round_buffer = RoundBuffer()
    round_buffer.add_games(
        GameRecord(
            pairing_index=0,
            game_number=number,
            seed=0,
            ending=Ending.DEFEAT,
            step_count=1,
            duration_s=0.0,
            final_state=b"",
            moves=b"",
            seats=[SimpleNamespace()] * 2,
        )
        for number in game_numbers
    )
    return round_buffer


def list_game_numbers(rounds):
    return [[game.game_number for game in games] for games in rounds]


def test_pop_rounds_returns_complete_rounds_in_order():
    assert list_game_numbers(build_buffer(5, 4, 2, 1, 0).pop_rounds()) == [[0, 1], [4, 5]]


def test_pop_rounds_retains_rounds_at_or_above_limit():
    round_buffer = build_buffer(0, 1, 2, 3)
    assert list_game_numbers(round_buffer.pop_rounds(round_limit=1)) == [[0, 1]]
    assert list_game_numbers(round_buffer.pop_rounds()) == [[2, 3]]
