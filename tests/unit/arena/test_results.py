import numpy as np
import pytest

from rts_arena.arena.results import compute_points, compute_round_means, compute_score_interval
from rts_arena.game import Outcome


def test_compute_points_scores_each_outcome():
    outcomes = np.array([Outcome.WON, Outcome.LOST, Outcome.OUT_OF_TIME])
    assert compute_points(outcomes).tolist() == [1, 0, 0.5]


def test_compute_round_means_includes_partial_round():
    assert compute_round_means(np.array([1.0, 0, 1, 1, 0.5]), 2).tolist() == [0.5, 1, 0.5]


@pytest.mark.parametrize("round_count", [10, 500])
@pytest.mark.parametrize("is_correlated", [False, True])
@pytest.mark.parametrize("true_score", [0.5, 0.8, 0.98])
def test_compute_score_interval_covers_true_score(true_score, is_correlated, round_count):
    """`is_correlated` is the worst case: both games of a round have the same result."""
    samples = np.random.default_rng(0).random((1000, round_count, 1 if is_correlated else 2))
    matches = np.broadcast_to(samples < true_score, (1000, round_count, 2)).reshape(1000, -1)
    lows, highs = np.array([compute_score_interval(wins.astype(float), 2) for wins in matches]).T
    coverage = ((lows <= true_score) & (true_score <= highs)).mean()
    assert 0.93 <= coverage <= (0.985 if round_count == 500 else 1)


def test_compute_score_interval_has_width_for_unbeaten_agent():
    low, high = compute_score_interval(np.ones(20), 2)
    assert 0.6 < low < 0.8
    assert high == 1
