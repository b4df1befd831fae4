import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from rts_arena.arena.runner.schedule import Schedule, assign_seats


@given(st.integers(1, 6), st.integers(0, 1000))
def test_assign_seats_gives_every_seat_once_per_round(seat_count, round_number):
    seats = assign_seats(round_number * seat_count + np.arange(seat_count), seat_count)
    expected = [list(range(seat_count))] * seat_count
    assert np.sort(seats, axis=1).tolist() == expected
    assert np.sort(seats.T, axis=1).tolist() == expected


@given(st.integers(2, 4), st.sets(st.integers(0, 9)), st.randoms(use_true_random=True))
def test_take_games_returns_each_missing_game_once(seat_count, stored_rounds, random):
    schedule, taken_numbers = Schedule([range(seat_count)], 10 * seat_count, seed=0), []
    schedule.skip_rounds((0, round_number) for round_number in sorted(stored_rounds))
    while remaining_count := int(schedule.remaining_counts[0]):
        taken_numbers += schedule.take_games(0, random.randint(1, remaining_count)).tolist()
        if random.random() < 0.3 and len(taken_numbers) % 2:
            schedule.requeue_game(0, taken_numbers.pop(0))
    all_numbers = range(10 * seat_count)
    expected = [number for number in all_numbers if number // seat_count not in stored_rounds]
    assert sorted(taken_numbers) == expected


def test_derive_seeds_is_constant_within_round():
    seeds = Schedule([[0, 1]], game_count=4, seed=7).derive_seeds(0, np.arange(4))
    assert seeds[0] == seeds[1]
    assert seeds[2] == seeds[3]
    assert seeds[0] != seeds[2]


def test_derive_seeds_differs_between_pairings():
    schedule = Schedule([[0, 1], [0, 2]], game_count=2, seed=7)
    assert schedule.derive_seeds(0, np.arange(1)) != schedule.derive_seeds(1, np.arange(1))


def test_derive_seeds_can_use_seed_directly():
    schedule = Schedule([[0, 1]], game_count=1, seed=7, use_seed_directly=True)
    assert schedule.derive_seeds(0, np.arange(1)).tolist() == [7]
