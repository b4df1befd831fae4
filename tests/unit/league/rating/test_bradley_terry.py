import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rts_arena.league.rating.bradley_terry import (
    ELO_PER_LOGIT,
    Z_95,
    PairingStatistics,
    fit_ratings,
)

# The `survival` values of two agents in one game, named for the first agent's result.
WIN, DRAW, LOSS = [1, 0], [0, 0], [0, 1]


def fit_rounds(*pairings):
    """Fit ratings with agent 0 as the anchor.

    Each pairing is (first agent id, second agent id, results of a round's two games, round count).
    """
    agents, survival = [], []
    for first, second, results, round_count in pairings:
        agents += [(first, second)] * round_count
        survival += [results] * round_count
    return fit_ratings(
        PairingStatistics.from_rounds(np.array(agents), np.array(survival)), anchor_id=0
    )


def test_fit_ratings_converts_75_percent_score_to_191_elo():
    anchor, other = fit_rounds((1, 0, [WIN, DRAW], 5000))
    assert anchor["elo"] == 0
    assert anchor["standard_error"] == 0
    assert other["elo"] == pytest.approx(400 * np.log10(3), abs=0.1)


def test_fit_ratings_gives_unbeaten_agent_finite_wide_interval():
    _, winner = fit_rounds((1, 0, [WIN, WIN], 50))
    # The prior adds one drawn game to the 100 wins.
    assert winner["elo"] == pytest.approx(400 * np.log10(100.5 / 0.5))
    assert 200 < winner["elo"] - Z_95 * winner["standard_error"] < 600


@pytest.mark.parametrize(
    ("round_count", "min_error", "max_error"), [(1, 100, np.inf), (100, 0, 10)]
)
def test_fit_ratings_narrows_interval_with_more_draws(round_count, min_error, max_error):
    _, rating = fit_rounds((1, 0, [DRAW, DRAW], round_count))
    assert rating["elo"] == pytest.approx(0, abs=1e-6)
    assert min_error < rating["standard_error"] < max_error


def test_fit_ratings_counts_correlated_games_once():
    _, correlated = fit_rounds((1, 0, [WIN, WIN], 200), (1, 0, [LOSS, LOSS], 200))
    all_results = itertools.product([WIN, LOSS], repeat=2)
    _, independent = fit_rounds(*((1, 0, results, 100) for results in all_results))
    assert correlated["standard_error"] / independent["standard_error"] == pytest.approx(
        2**0.5, rel=0.01
    )


def test_fit_ratings_centers_component_without_anchor():
    ratings = fit_rounds((1, 0, [WIN, DRAW], 9), (7, 5, [WIN, DRAW], 9))
    assert ratings["anchored"].tolist() == [True, True, False, False]
    assert ratings["elo"][2:] == pytest.approx(np.array([-0.5, 0.5]) * ratings["elo"][1])


def simulate_coverage(rng, agent_count, seat_count, round_count, elo_std, draw_rate, correlation):
    """Simulate a round robin, and return whether each 95% interval contains the true rating.

    `correlation` is the fraction of rounds in which all games have the same noise.
    """
    elo = np.append(0, rng.normal(0, elo_std, agent_count - 1))
    pairings = list(itertools.combinations(range(agent_count), seat_count))
    agents = np.repeat(pairings, round_count, axis=0)
    noise = rng.gumbel(size=(len(agents), seat_count, seat_count))
    is_correlated = rng.random(len(agents)) < correlation
    noise[is_correlated] = noise[is_correlated, :1]
    performance = elo[agents][:, None] / ELO_PER_LOGIT + noise
    survival = performance.argsort().argsort()
    if draw_rate:  # Draws replace wins and losses equally, so the expected score is unchanged.
        win_probability = 1 / (1 + 10 ** (np.diff(elo[agents]) / 400))
        quantile = 1 / (1 + np.exp(-np.diff(noise)[..., 0]))
        draw_margin = draw_rate * np.minimum(win_probability, 1 - win_probability)
        survival[abs(quantile - win_probability) < draw_margin] = 0
    ratings = fit_ratings(PairingStatistics.from_rounds(agents, survival), anchor_id=0)
    return (abs(ratings["elo"] - elo) <= Z_95 * ratings["standard_error"])[1:]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("agent_count", "seat_count", "round_count", "elo_std", "draw_rate", "correlation"),
    [
        (2, 2, 50, 200, 0, 0),
        (6, 2, 5, 200, 0, 0),
        (6, 2, 25, 300, 0.7, 0),
        (6, 2, 25, 300, 0.3, 1),
        (20, 2, 1, 200, 0, 0.5),
        (5, 3, 10, 200, 0, 0),
        (5, 4, 20, 200, 0, 0.5),
    ],
)
def test_fit_ratings_intervals_have_95_percent_coverage(
    agent_count, seat_count, round_count, elo_std, draw_rate, correlation
):
    rng = np.random.default_rng(2027)
    parameters = agent_count, seat_count, round_count, elo_std, draw_rate, correlation
    is_covered = [simulate_coverage(rng, *parameters) for _ in range(1500)]
    assert 0.93 <= np.mean(is_covered) <= 0.97


round_results_strategy = st.lists(st.sampled_from([WIN, DRAW, LOSS]), min_size=2, max_size=2)
pairing_strategy = st.tuples(
    st.integers(0, 2), st.integers(3, 6), round_results_strategy, st.integers(1, 3000)
)


@pytest.mark.slow
@given(st.lists(pairing_strategy, min_size=1, max_size=8), st.randoms())
def test_fit_ratings_is_finite_and_order_independent(pairings, random):
    expected = fit_rounds(*pairings)
    random.shuffle(pairings)
    ratings = fit_rounds(*pairings)
    for field in ("elo", "standard_error", "conditional_standard_error"):
        assert np.isfinite(expected[field]).all()
        assert ratings[field] == pytest.approx(expected[field], abs=0.01)
