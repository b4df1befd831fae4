"""The payoff matrix of a league's frozen players, with their ratings, Nash mixture and ranking."""

from typing import NamedTuple

import numpy as np

from rts_arena.league.rating.bradley_terry import (
    ELO_PER_LOGIT,
    FloatArray,
    PairingStatistics,
    fit_ratings,
    sum_pairwise,
)
from rts_arena.league.rating.nash import compute_nash_mixture
from rts_arena.league.training.state import LeagueState, PairResults

PRIOR_GAME_COUNT = 8
"""Each pair's score is shrunk toward the score that Elo predicts, with this weight in games."""

_TIE_TOLERANCE = 1e-6
_ROUND_HALF_POINTS = np.arange(5)  # A player scores 0 to 4 half-points in a two-game round.


class Payoff(NamedTuple):
    """Statistics of the evaluation games. Each axis indexes `LeagueState.players`."""

    game_counts: FloatArray
    """[players, players]."""
    points: FloatArray
    """[players, players]: the row player's total points against the column player."""
    scores: FloatArray
    """[players, players]: points per game, shrunk toward the Elo prediction."""
    elo: FloatArray
    """[players], with the initial policy at 0."""
    elo_standard_errors: FloatArray
    """[players]."""
    mixture: FloatArray
    """[players]: the probabilities of the Nash mixture."""
    scores_against_mixture: FloatArray
    """[players]."""
    ranking: list[int]
    """Player indices by descending score against the mixture, without the role "fixed"."""


def _to_pairing_statistics(pair_results: list[PairResults]) -> PairingStatistics:
    pentanomial_counts = np.array([pair.round_counts for pair in pair_results])  # [pairs, 5]
    round_counts = pentanomial_counts.sum(axis=1)
    side_half_points = np.stack([_ROUND_HALF_POINTS, _ROUND_HALF_POINTS[::-1]])  # [2 players, 5]
    total_half_points = pentanomial_counts @ side_half_points.T  # [pairs, 2 players]
    return PairingStatistics(
        agents=np.array([(pair.first_index, pair.second_index) for pair in pair_results]),
        round_counts=round_counts,
        distinct_round_counts=round_counts,
        half_points=total_half_points[:, :, None] * (1 - np.eye(2, dtype=np.int64)),
        half_point_products=np.einsum(
            "pr,ar,br->pab", pentanomial_counts, side_half_points, side_half_points
        ),
        game_counts=2 * round_counts,
    )


def compute_payoff(state: LeagueState) -> Payoff:
    """Fit ratings and the Nash mixture to `state.pair_results`."""
    player_count = len(state.players)
    points = np.zeros((player_count, player_count))
    elo, standard_errors, mixture = np.zeros((3, player_count))
    if pair_results := [pair for pair in state.pair_results if any(pair.round_counts)]:
        statistics = _to_pairing_statistics(pair_results)
        points = sum_pairwise(statistics.agents, statistics.half_points / 2, player_count)
        ratings = fit_ratings(statistics, state.get_start_index())
        elo[ratings["agent"]] = ratings["elo"]
        standard_errors[ratings["agent"]] = ratings["standard_error"]
    game_counts = points + points.T
    expected_scores = 0.5 + 0.5 * np.tanh((elo[:, None] - elo) / ELO_PER_LOGIT / 2)
    scores = (points + PRIOR_GAME_COUNT * expected_scores) / (game_counts + PRIOR_GAME_COUNT)
    rated_indices = np.flatnonzero(game_counts.any(axis=1))
    if len(rated_indices):
        mixture[rated_indices] = compute_nash_mixture(scores[np.ix_(rated_indices, rated_indices)])
    scores_against_mixture = scores @ mixture
    # Every player in the mixture's support scores exactly 0.5 against it, so Elo breaks the tie.
    score_deficits = np.round((0.5 - scores_against_mixture) / _TIE_TOLERANCE)
    ranking = sorted(
        (index for index in rated_indices.tolist() if state.players[index].role != "fixed"),
        key=lambda index: (score_deficits[index], -elo[index]),
    )
    return Payoff(
        game_counts, points, scores, elo, standard_errors, mixture, scores_against_mixture, ranking
    )
