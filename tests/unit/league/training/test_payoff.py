import pytest
from hypothesis import given
from hypothesis import strategies as st

from rts_arena.league.training.payoff import compute_payoff
from tests.support.league_states import build_league_state

ROLES = ["start", "main", "main", "main"]
# Values of `PairResults.round_counts`, named for the first player's results.
ALL_WINS, ALL_LOSSES, ALL_DRAWS = [0, 0, 0, 0, 500], [500, 0, 0, 0, 0], [0, 0, 500, 0, 0]


@pytest.fixture(scope="module")
def cyclic_payoff():
    """Players 1 to 3 form a cycle, and only player 2 beats the initial policy."""
    cycle = {(2, 1): ALL_WINS, (3, 2): ALL_WINS, (3, 1): ALL_LOSSES}
    against_start = {(1, 0): ALL_DRAWS, (2, 0): ALL_WINS, (3, 0): ALL_DRAWS}
    return compute_payoff(build_league_state(ROLES, cycle | against_start))


def test_compute_payoff_gives_equal_probability_to_players_in_cycle(cyclic_payoff):
    assert cyclic_payoff.mixture == pytest.approx([0, 1 / 3, 1 / 3, 1 / 3], abs=0.02)


def test_compute_payoff_breaks_ranking_ties_by_elo(cyclic_payoff):
    assert cyclic_payoff.ranking[0] == 2
    assert cyclic_payoff.ranking[-1] == 0


def test_compute_payoff_anchors_initial_policy_at_zero(cyclic_payoff):
    assert cyclic_payoff.elo[0] == 0


def test_compute_payoff_does_not_rank_fixed_player():
    round_counts = {
        (1, 0): ALL_LOSSES,
        (2, 0): [100, 0, 400, 0, 0],
        (3, 0): ALL_LOSSES,
        (3, 2): ALL_WINS,
        (2, 1): ALL_WINS,
    }
    payoff = compute_payoff(build_league_state(["fixed", "start", "main", "main"], round_counts))
    assert payoff.mixture.argmax() == 0
    assert 0 not in payoff.ranking
    assert payoff.ranking[0] == 2


@given(st.lists(st.lists(st.integers(0, 50), min_size=5, max_size=5), min_size=6, max_size=6))
def test_compute_payoff_mixture_is_unexploitable(round_counts):
    pairs = [(first, second) for first in range(len(ROLES)) for second in range(first)]
    payoff = compute_payoff(build_league_state(ROLES, dict(zip(pairs, round_counts, strict=True))))
    assert payoff.scores + payoff.scores.T == pytest.approx(1)
    assert (payoff.scores_against_mixture[payoff.game_counts.any(axis=1)] <= 0.5 + 1e-6).all()
