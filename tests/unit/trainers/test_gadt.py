import numpy as np
import pytest

from rts_arena.trainers.gadt import merge_into_pool, select_best_overall, select_best_per_group
from rts_arena.trainers.sequence_training import TrajectoryBatch

RETURNS = np.array([90.0, 99, 95, -5, -9, -1])


def build_two_step_games(returns):
    """Return games with these `returns`. The arrays that selection ignores hold the same values."""
    values, step_indices = np.repeat(returns, 2), np.tile([0, 1], len(returns))
    return TrajectoryBatch(values, values, values, step_indices, values, values)


def test_select_best_per_group_returns_one_index_per_group():
    assert select_best_per_group(RETURNS, group_size=3).tolist() == [1, 5]


def test_select_best_per_group_skips_tied_group():
    assert select_best_per_group(np.array([3.0, 3, 0, 1]), group_size=2).tolist() == [3]


def test_select_best_overall_ignores_groups():
    assert select_best_overall(RETURNS, count=2).tolist() == [1, 2]


@pytest.mark.parametrize(
    ("new_returns", "expected_returns"), [([9, 0], [5, 4, 3, 9]), ([2, 0], [5, 4, 3])]
)
def test_merge_into_pool_shrinks_only_if_no_new_game_is_selected(new_returns, expected_returns):
    pool, pool_size = merge_into_pool(
        build_two_step_games([5, 2, 4, 3]), build_two_step_games(new_returns), pool_size=4
    )
    assert pool.episode_returns.tolist() == expected_returns
    assert pool.step_count == 2 * len(expected_returns)
    assert pool_size == len(expected_returns)
