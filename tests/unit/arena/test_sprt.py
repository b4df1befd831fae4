import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rts_arena.arena import Sprt
from rts_arena.arena.sprt import PAIR_SCORES, SequentialTest, compute_expected_score


def add_pairs(sprt, pair_scores):
    """Add the next pairs, as two games that each have the pair's mean score."""
    game_numbers = 2 * sprt.pair_count + np.arange(2 * len(pair_scores))
    sprt.add_results(game_numbers, np.repeat(pair_scores, 2))


def test_log_likelihood_ratio_equals_wald_formula_without_draws():
    sprt = SequentialTest(Sprt(elo0=0, elo1=400 * np.log10(1.5)))  # scores of 0.5 and 0.6
    add_pairs(sprt, [1.0, 1, 0, 1])
    assert sprt.llr == pytest.approx(3 * np.log(0.6 / 0.5) + np.log(0.4 / 0.5), abs=0.002)


@pytest.mark.slow
@pytest.mark.parametrize(
    "score_weights",
    [[1, 4, 6, 4, 1], [1, 0, 0, 0, 1], [1, 3, 20, 3, 1]],
    ids=["independent games", "correlated games", "mostly draws"],
)
@pytest.mark.parametrize(("elo", "wrong_verdict"), [(0, "stronger"), (40, "not stronger")])
def test_error_rate_matches_alpha_and_beta(elo, wrong_verdict, score_weights):
    probabilities, rng = np.divide(score_weights, sum(score_weights)), np.random.default_rng(0)
    offsets = PAIR_SCORES - 0.5
    variance = probabilities @ offsets**2
    probabilities *= 1 + offsets * (compute_expected_score(elo) - 0.5) / variance
    error_count = 0
    for _ in range(400):
        sprt = SequentialTest(Sprt(elo1=40, alpha=0.1, beta=0.1))
        while not sprt.is_decided:
            add_pairs(sprt, rng.choice(PAIR_SCORES, 300, p=probabilities))
        error_count += sprt.verdict == wrong_verdict
    assert 0.05 <= error_count / 400 <= 0.135


def test_add_results_waits_for_earlier_games():
    sprt = SequentialTest(Sprt())
    sprt.add_results(np.array([1, 2, 3]), np.ones(3))
    assert sprt.pair_count == 0
    sprt.add_results(np.array([0]), np.ones(1))
    assert sprt.pair_count == 2


def test_add_results_ignores_games_after_verdict():
    sprt = SequentialTest(Sprt(elo1=200))
    add_pairs(sprt, np.ones(50))
    result, pair_count = sprt.result, sprt.pair_count
    add_pairs(sprt, np.zeros(50))
    assert result.verdict == "stronger"
    assert sprt.result == result
    assert sprt.pair_count == pair_count
    assert pair_count < 50


@given(st.integers(0, 2**32), st.integers(1, 8))
def test_add_results_is_independent_of_completion_order(seed, batch_count):
    rng = np.random.default_rng(seed)
    points = rng.choice([0, 0.5, 1], 61, p=[0.2, 0.1, 0.7])
    in_order, shuffled = SequentialTest(Sprt(elo1=100)), SequentialTest(Sprt(elo1=100))
    in_order.add_results(np.arange(len(points)), points)
    for game_numbers in np.array_split(rng.permutation(len(points)), batch_count):
        shuffled.add_results(game_numbers, points[game_numbers])
    assert shuffled.pair_count == in_order.pair_count
    assert shuffled.verdict == in_order.verdict
    assert shuffled.llr == pytest.approx(in_order.llr)
