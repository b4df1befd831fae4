import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from rts_arena.agents.time_control import Clock, TimeBank

CLOCK = Clock(deadline_ms=1000, bank_ms=2000)
FIRST_GAME, BOTH_GAMES = np.array([0]), np.array([0, 1])


def test_get_response_timeout_s_sums_deadlines_and_one_bank():
    assert CLOCK.get_response_timeout_s(3) == 5


def test_charge_time_accumulates_overtime_per_game():
    bank = TimeBank(CLOCK, game_count=2)
    assert bank.charge_time(BOTH_GAMES, np.array([2.5, 1.5])).tolist() == [False, False]
    assert bank.charge_time(BOTH_GAMES, np.array([2.0, 2.0])).tolist() == [True, False]


def test_reset_games_refills_only_selected_games():
    bank = TimeBank(CLOCK, game_count=2)
    bank.charge_time(BOTH_GAMES, np.array([9.0, 9.0]))
    bank.reset_games(FIRST_GAME)
    assert bank.charge_time(BOTH_GAMES, np.zeros(2)).tolist() == [False, True]


# Multiples of 250 ms are exact in floating-point seconds.
@given(st.lists(st.sampled_from(range(0, 3001, 250)), max_size=10))
def test_charge_time_matches_total_overtime(durations_ms):
    bank, overtime_ms = TimeBank(CLOCK, game_count=1), 0
    for duration_ms in durations_ms:
        overtime_ms += max(duration_ms - CLOCK.deadline_ms, 0)
        (is_exhausted,) = bank.charge_time(FIRST_GAME, np.array([duration_ms / 1000]))
        assert is_exhausted == (overtime_ms > CLOCK.bank_ms)
